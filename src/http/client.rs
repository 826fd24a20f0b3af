//! What the connections of one `http()` share.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use hyper::HeaderMap;
use hyper::header::{self, HeaderName, HeaderValue};
use hyper_util::client::proxy::matcher::Matcher;

use super::dial::Dialer;
use super::shelf::Shelves;
use super::tls::Trust;

/// These decide which bytes come back and how a socket is reused, so they are the client's own.
const RESERVED_HEADERS: [HeaderName; 6] = [
    header::RANGE,
    header::IF_RANGE,
    header::CONTENT_LENGTH,
    header::TRANSFER_ENCODING,
    header::UPGRADE,
    header::EXPECT,
];

pub struct Settings {
    pub headers: Vec<(String, String)>,
    pub ca: Option<String>,
    pub extra_ca_file: Option<String>,
    pub connect_timeout: Duration,
    pub stall_timeout: Duration,
    pub http_proxy: String,
    pub https_proxy: String,
    pub no_proxy: String,
}

pub struct Client {
    pub(super) dialer: Arc<Dialer>,
    pub(super) user_headers: HeaderMap,
    pub(super) shelves: Shelves,
    /// The bytes of files received so far.
    pub received: AtomicU64,
    /// The bytes that the responses under way have announced and not yet sent.
    pub awaited: AtomicU64,
}

impl Client {
    pub fn new(settings: Settings) -> Result<Self, String> {
        let proxies = Matcher::builder().http(settings.http_proxy).https(settings.https_proxy).no(settings.no_proxy);
        let dialer = Dialer {
            // The message leaves the value out, since it may hold a password.
            proxies: proxies.build_strict().map_err(|_| "Expected HTTP_PROXY and HTTPS_PROXY to be proxy URLs")?,
            trust: Trust::new(settings.ca.as_deref(), settings.extra_ca_file)?,
            connect_timeout: settings.connect_timeout,
            stall_timeout: settings.stall_timeout,
        };
        Ok(Self::without_sockets(Arc::new(dialer), parse_headers(&settings.headers)?))
    }

    /// The same settings, with sockets and byte counts of its own.
    pub fn fork(&self) -> Self {
        Self::without_sockets(self.dialer.clone(), self.user_headers.clone())
    }

    fn without_sockets(dialer: Arc<Dialer>, user_headers: HeaderMap) -> Self {
        Self { dialer, user_headers, shelves: Shelves::default(), received: 0.into(), awaited: 0.into() }
    }
}

fn parse_headers(pairs: &[(String, String)]) -> Result<HeaderMap, String> {
    const MOST_HEADERS: usize = 1000;
    if pairs.len() > MOST_HEADERS {
        return Err(format!("Expected `headers` to hold at most {MOST_HEADERS} headers, got {}", pairs.len()));
    }
    let mut headers = HeaderMap::new();
    for (name, value) in pairs {
        let parsed =
            HeaderName::try_from(name).map_err(|_| format!("Expected a header name in `headers`, got {name:?}"))?;
        if RESERVED_HEADERS.contains(&parsed) {
            return Err(format!("`headers` cannot set {name}, which the client manages"));
        }
        let value = HeaderValue::try_from(value.trim())
            .map_err(|_| format!("The value of {name} in `headers` has a line break or another control character"))?;
        headers.append(parsed, value);
    }
    Ok(headers)
}
