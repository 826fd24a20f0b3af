//! Paths on the server. They are bytes, in whatever encoding it uses.

use percent_encoding::percent_decode_str;
use url::Url;

use crate::model::{Code, Failure, Result};

/// A server hangs up on a request that is too long for it, and the session's other files would fail too.
pub const LONGEST: usize = 16 * 1024;

/// Absolute, or below `/~/` relative, which a server takes from the user's home.
pub fn of_url(url: &Url) -> Result<Vec<u8>> {
    let invalid = |message| Err(Failure::new(Code::InvalidItem, message));
    let path = match url.path().trim_end_matches('/') {
        "" => "/",
        "/~" => ".",
        path => path.strip_prefix("/~/").map_or(path, |rest| rest.trim_start_matches('/')),
    };
    let path: Vec<u8> = percent_decode_str(path).collect();
    if path.contains(&0) {
        return invalid("A path cannot hold a NUL character");
    }
    if path.len() > LONGEST {
        return invalid("The path is longer than 16 KiB");
    }
    Ok(path)
}

pub fn join(folder: &[u8], name: &[u8]) -> Vec<u8> {
    [folder.strip_suffix(b"/").unwrap_or(folder), name].join(&b'/')
}
