//! Jump hosts, as `ProxyJump` and `ssh -J` name them.

use percent_encoding::percent_decode_str;

use super::config_syntax::is_plain_host;

#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub struct Hop {
    pub user: Option<String>,
    pub host: String,
    pub port: Option<u16>,
}

pub const FORM: &str = "[user@]host[:port], with commas between several";

/// Nearest first, and empty for `none`. `fill` is given each part once it is cut out, so it can add no hop.
pub fn parse_list(list: &str, fill: &mut dyn FnMut(&str) -> Option<String>) -> Option<Vec<Hop>> {
    if list.trim().eq_ignore_ascii_case("none") {
        return Some(Vec::new());
    }
    list.split(',').map(|hop| parse(hop.trim(), fill)).collect()
}

fn parse(text: &str, fill: &mut dyn FnMut(&str) -> Option<String>) -> Option<Hop> {
    let uri = text.strip_prefix("ssh://").map(|rest| rest.trim_end_matches('/'));
    let text = uri.unwrap_or(text);
    let (user, address) = text.rsplit_once('@').map_or((None, text), |(user, address)| (Some(user), address));
    let (host, port) = match address.strip_prefix('[') {
        Some(rest) => rest.split_once(']')?,
        None => address.split_at(address.find(':').unwrap_or(address.len())),
    };
    let port = match port {
        "" => None,
        port => Some(fill(port.strip_prefix(':')?)?.parse().ok().filter(|&port| port > 0)?),
    };
    let user = match user {
        None => None,
        Some(user) if uri.is_some() => Some(percent_decode_str(user).decode_utf8().ok()?.into_owned()),
        Some(user) => Some(fill(user)?),
    };
    // What follows a colon would be a password, which messages would show as a part of the name.
    let is_user = user.as_ref().is_none_or(|user| !user.is_empty() && !user.contains(':'));
    let host = fill(host).filter(|host| is_user && is_plain_host(host))?;
    Some(Hop { user, host, port })
}
