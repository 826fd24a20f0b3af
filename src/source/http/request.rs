//! What is sent, and to whom credentials may go.

use http::header::{self, HeaderMap, HeaderName, HeaderValue};
use http::{Method, Uri};
use url::{Position, Url};

use super::challenge::{self, Challenge};
use super::client::{Client, Options};
use crate::model::{Code, Failure, Result};
use crate::net::Login;
use crate::source::{Endpoint, Request};

const USER_AGENT: &str = concat!("pooled-download/", env!("CARGO_PKG_VERSION"));

/// Whether one of the user's headers only describes the client or what it wants, and so may go to any host.
pub fn is_public(name: &HeaderName) -> bool {
    const FAMILIES: [&str; 3] = ["accept", "sec-ch-", "sec-fetch-"];
    const OTHERS: [&str; 11] = [
        "cache-control",
        "connection",
        "dnt",
        "from",
        "origin",
        "pragma",
        "priority",
        "referer",
        "te",
        "upgrade-insecure-requests",
        "user-agent",
    ];
    OTHERS.contains(&name.as_str()) || FAMILIES.iter().any(|family| name.as_str().starts_with(family))
}

/// The headers that all of a session's requests start from.
pub struct BaseHeaders {
    listed: HeaderMap,
    /// For a host that the secrets are not for, such as one that a redirect has led to.
    redirected: HeaderMap,
}

impl BaseHeaders {
    pub fn new(options: &Options, Endpoint { host, port, .. }: &Endpoint) -> Result<Self> {
        let authority = port.map_or_else(|| host.clone(), |port| format!("{host}:{port}"));
        let mut listed = HeaderMap::from_iter([
            (header::HOST, HeaderValue::try_from(authority).map_err(unsendable)?),
            (header::USER_AGENT, HeaderValue::from_static(USER_AGENT)),
            (header::ACCEPT, HeaderValue::from_static("*/*")),
            (header::ACCEPT_ENCODING, HeaderValue::from_static("identity")),
        ]);
        let mut redirected = listed.clone();
        listed.extend(authorization(&options.dialer.login(host, Login::default(), false)));
        listed.extend(options.headers.clone());
        redirected.extend(options.dialer.netrc_login(host, None).map(authorization).unwrap_or_default());
        redirected.extend(public_part(&options.headers));
        Ok(Self { listed, redirected })
    }
}

pub fn public_part(headers: &HeaderMap) -> HeaderMap {
    let public = headers.iter().filter(|(name, _)| is_public(name));
    public.map(|(name, value)| (name.clone(), value.clone())).collect()
}

/// A map, since extending by one replaces a header where extending by a pair adds a second.
fn authorization(login: &Login) -> HeaderMap {
    login.to_basic().map(|value| (header::AUTHORIZATION, value)).into_iter().collect()
}

fn unsendable(error: impl std::error::Error + 'static) -> Failure {
    Failure::caused_by(Code::InvalidItem, "The URL cannot be sent", &error)
}

/// A request that can be written out more than once, and for either version of HTTP.
pub struct Outgoing<'a> {
    pub client: &'a Client,
    pub base: &'a BaseHeaders,
    pub method: Method,
    pub request: Request<'a>,
    pub from_hook: Option<&'a HeaderMap>,
    pub asked_password: Option<&'a str>,
    pub offers_compression: bool,
    pub challenge: &'a Challenge,
}

impl Outgoing<'_> {
    pub fn to_http1<B: Default>(&self) -> Result<http::Request<B>> {
        Ok(self.assemble(self.path().parse().map_err(unsendable)?, self.headers()))
    }

    /// For a proxy, which is given the whole URL.
    pub fn to_proxy<B: Default>(&self, credentials: Option<&HeaderValue>) -> Result<http::Request<B>> {
        let mut headers = self.headers();
        if let Some(credentials) = credentials {
            headers.insert(header::PROXY_AUTHORIZATION, credentials.clone());
        }
        let uri = format!("http://{}{}", &self.request.url[Position::BeforeHost..Position::AfterPort], self.path());
        Ok(self.assemble(uri.parse().map_err(unsendable)?, headers))
    }

    pub fn to_http2(&self) -> Result<http::Request<()>> {
        let mut headers = self.headers();
        let host = headers.remove(header::HOST);
        let authority = host.as_ref().map_or(&[][..], HeaderValue::as_bytes);
        let uri = Uri::builder().scheme("https").authority(authority).path_and_query(self.path()).build();
        // HTTP/2 forbids these (RFC 9113, 8.2.2), and they come along with headers copied from a browser.
        for name in ["connection", "keep-alive", "proxy-connection", "te"] {
            headers.remove(name);
        }
        Ok(self.assemble(uri.map_err(unsendable)?, headers))
    }

    fn assemble<B: Default>(&self, uri: Uri, headers: HeaderMap) -> http::Request<B> {
        let mut request = http::Request::default();
        (*request.method_mut(), *request.uri_mut(), *request.headers_mut()) = (self.method.clone(), uri, headers);
        request
    }

    fn path(&self) -> &str {
        &self.request.url[Position::BeforePath..Position::AfterQuery]
    }

    pub fn has_login(&self) -> bool {
        challenge::has_login(&self.headers_for_basic())
    }

    fn headers(&self) -> HeaderMap {
        let mut headers = self.headers_for_basic();
        self.challenge.answer(&mut headers, &self.method, self.path());
        headers
    }

    fn headers_for_basic(&self) -> HeaderMap {
        let Request { url, has_left_origin, part, .. } = self.request;
        let mut headers = if has_left_origin { &self.base.redirected } else { &self.base.listed }.clone();
        if self.offers_compression {
            headers.insert(header::ACCEPT_ENCODING, HeaderValue::from_static("gzip, br, zstd"));
        }
        if let Some(Login { user, password }) = login_in_url(self.client, self.request) {
            let password = password.or_else(|| self.asked_password.map(Into::into));
            headers.extend(authorization(&Login { user, password }));
        }
        if let Some(from_hook) = self.from_hook {
            headers.extend(from_hook.clone());
        }
        self.client.cookies.add_to(&mut headers, url);
        if let Some(part) = part
            && let Some(Ok(validator)) = part.of.validator.as_deref().map(HeaderValue::try_from)
        {
            let end = part.end.filter(|end| Some(*end) != part.of.length);
            let last = end.map(|end| end.saturating_sub(1).to_string()).unwrap_or_default();
            headers.extend(format!("bytes={}-{last}", part.start).try_into().map(|range| (header::RANGE, range)));
            // A file without a length may have been begun compressed, under a tag that is always weak and so meets
            // no condition. The answer's version is compared in any case.
            headers.extend(part.of.length.map(|_| (header::IF_RANGE, validator)));
        }
        headers
    }
}

/// The login that the URL names, or else the listed URL, with its gaps filled.
pub fn login_in_url(client: &Client, Request { url, item, has_left_origin, .. }: Request<'_>) -> Option<Login> {
    if has_left_origin {
        // It is this URL's own, so it was meant for this host.
        return Login::of_url(url);
    }
    let listed = item.location.url();
    let login = Login::of_url(url)
        .or_else(|| Login::of_url(listed?).filter(|_| listed.map(Url::origin) == Some(url.origin())))?;
    let Options { dialer, headers, .. } = &*client.options;
    (!headers.contains_key(header::AUTHORIZATION))
        .then(|| dialer.login(url.host_str().unwrap_or_default(), login, false))
}
