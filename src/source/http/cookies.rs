//! The cookies of a run (RFC 6265), starting with those of a cookies.txt.

use std::cmp::Reverse;
use std::collections::VecDeque;
use std::time::{Duration, SystemTime};

use cookie_store::{Cookie, CookieDomain, CookieStore, RawCookie, StoreAction};
use http::header::{self, HeaderMap, HeaderValue};
use parking_lot::RwLock;
use url::Url;

// What servers can make us hold: the least that RFC 6265, 6.1 asks for.
const LONGEST_COOKIE: usize = 4096 + 1024;
const MOST_FOR_A_DOMAIN: usize = 50;
const MOST_COOKIES: usize = 3000;

#[derive(Default)]
pub struct CookieJar(RwLock<Option<Cookies>>);

#[derive(Clone, Default)]
struct Cookies {
    store: CookieStore,
    /// The domain, path and name of those that servers have set, oldest first.
    received: VecDeque<[String; 3]>,
}

impl Clone for CookieJar {
    fn clone(&self) -> Self {
        Self(self.0.read().clone().into())
    }
}

impl CookieJar {
    /// The Netscape format, as curl, wget and browsers' extensions write it.
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut cookies: Option<Cookies> = None;
        for (index, line) in text.lines().enumerate() {
            let line = line.trim_start();
            let line = line.strip_prefix("#HttpOnly_").unwrap_or(line);
            if line.is_empty() || line.starts_with('#') {
                continue;
            }
            add_line(&mut cookies.get_or_insert_default().store, line).ok_or_else(|| {
                format!("`cookies` is not a cookies.txt: line {} lacks the 7 tab-separated fields", index + 1)
            })?;
        }
        Ok(Self(cookies.into()))
    }

    /// Adds to any `Cookie` header that the user gave.
    pub fn add_to(&self, headers: &mut HeaderMap, url: &Url) {
        let cookies = self.0.read();
        let mut matches = cookies.as_ref().map(|cookies| cookies.store.matches(url)).unwrap_or_default();
        if matches.is_empty() {
            return;
        }
        matches.sort_by_key(|&cookie| (Reverse(cookie.path.len()), cookie.name()));
        let given = headers.get_all(header::COOKIE).iter().map(|value| value.as_bytes().to_vec());
        let stored = matches.iter().map(|cookie| format!("{}={}", cookie.name(), cookie.value()).into_bytes());
        if let Ok(value) = HeaderValue::try_from(given.chain(stored).collect::<Vec<_>>().join(&b"; "[..])) {
            headers.insert(header::COOKIE, value);
        }
    }

    pub fn take_from(&self, headers: &HeaderMap, url: &Url) {
        for value in headers.get_all(header::SET_COOKIE) {
            if value.len() <= LONGEST_COOKIE
                && let Some(cookie) = parse_set_cookie(value, url)
            {
                self.0.write().get_or_insert_default().insert(cookie, url);
            }
        }
    }
}

impl Cookies {
    fn insert(&mut self, cookie: Cookie<'static>, url: &Url) {
        let key = [String::from(&cookie.domain), String::from(&cookie.path), cookie.name().to_owned()];
        if !matches!(self.store.insert(cookie, url), Ok(StoreAction::Inserted)) {
            return;
        }
        let mut of_domain = self.received.iter().enumerate().filter(|(_, [domain, ..])| *domain == key[0]);
        let evicted = match of_domain.next() {
            Some((oldest, _)) if 1 + of_domain.count() >= MOST_FOR_A_DOMAIN => Some(oldest),
            _ => (self.received.len() >= MOST_COOKIES).then_some(0),
        };
        if let Some([domain, path, name]) = evicted.and_then(|index| self.received.remove(index)) {
            self.store.remove(&domain, &path, &name);
        }
        self.received.push_back(key);
    }
}

fn parse_set_cookie(value: &HeaderValue, url: &Url) -> Option<Cookie<'static>> {
    let mut cookie = RawCookie::parse(str::from_utf8(value.as_bytes()).ok()?).ok()?;
    // No host speaks for all of a public suffix, such as co.uk, however it spells that.
    if let CookieDomain::Suffix(domain) = CookieDomain::try_from(&cookie).ok()?
        && psl::suffix_str(&domain) == Some(&domain)
    {
        url.host_str().filter(|host| *host == domain)?;
        cookie.unset_domain();
    }
    Cookie::try_from_raw_cookie(&cookie, url).ok().map(Cookie::into_owned)
}

/// `None` if the line is not a cookie. One that has expired, or is for no usable host, is passed over.
fn add_line(store: &mut CookieStore, line: &str) -> Option<()> {
    let mut fields = line.splitn(7, '\t');
    let [domain, has_subdomains, path, is_secure, expires, name] = std::array::from_fn(|_| fields.next());
    let (name, value) = (name?, fields.next().unwrap_or_default());
    let expires: f64 = if expires?.is_empty() { 0.0 } else { expires?.parse().ok()? };
    if HeaderValue::from_bytes(format!("{name}{value}").as_bytes()).is_err() {
        return Some(());
    }
    let Ok(url) = Url::parse(&format!("https://{}/", domain?.trim_start_matches('.'))) else { return Some(()) };
    let mut cookie = RawCookie::new(name, value);
    cookie.set_path(path?);
    cookie.set_secure(is_secure?.eq_ignore_ascii_case("TRUE"));
    if has_subdomains?.eq_ignore_ascii_case("TRUE") {
        cookie.set_domain(url.host_str()?);
    }
    // Zero is a session's cookie, and a date past 2106 is as good as none.
    if (1.0..f64::from(u32::MAX)).contains(&expires) {
        cookie.set_expires(Some((SystemTime::UNIX_EPOCH + Duration::from_secs(expires as u64)).into()));
    }
    let _expired = store.insert_raw(&cookie, &url);
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_spelling_of_a_public_suffix_is_a_domain() {
        let url = Url::parse("https://www.example.co.uk/").unwrap();
        let is_taken = |domain| {
            parse_set_cookie(&format!("a=1; Domain={domain}").into_bytes().try_into().unwrap(), &url).is_some()
        };
        assert!(is_taken(".Example.co.uk"));
        for domain in ["co.uk", ".CO.uk", ". co.uk", "\u{ff43}o.uk", "c\u{ad}o.uk"] {
            assert!(!is_taken(domain), "{domain}");
        }
    }
}
