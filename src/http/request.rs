//! What is sent, and to whom credentials may go.

use base64::Engine;
use bytes::Bytes;
use http_body_util::Empty;
use hyper::header::{self, HeaderValue};
use hyper::{HeaderMap, Method, Request};
use percent_encoding::percent_decode_str;
use url::{Position, Url};

use super::socket::Route;
use crate::failure::{Code, Failure, Result};

const USER_AGENT: &str = concat!("pooled-download/", env!("CARGO_PKG_VERSION"));

pub struct Ask<'a> {
    pub method: Method,
    pub listed: &'a Url,
    /// The first byte wanted, and the version that it must be of.
    pub rest: Option<(u64, HeaderValue)>,
    /// Where the last redirect led, and its status.
    pub redirected: Option<(Url, u16)>,
    /// Stays set if a redirect leads back, since a stranger then chose the path.
    pub has_left_origin: bool,
}

impl<'a> Ask<'a> {
    pub fn new(method: Method, listed: &'a Url) -> Self {
        Self { method, listed, rest: None, redirected: None, has_left_origin: false }
    }

    pub fn url(&self) -> &Url {
        self.redirected.as_ref().map_or(self.listed, |(url, _)| url)
    }

    pub fn to_request(&self, route: &Route, user_headers: &HeaderMap) -> Result<Request<Empty<Bytes>>> {
        self.build(route, user_headers)
            .map_err(|error| Failure::caused_by(Code::InvalidItem, "The URL cannot be sent", &error))
    }

    fn build(&self, route: &Route, user_headers: &HeaderMap) -> hyper::http::Result<Request<Empty<Bytes>>> {
        let url = self.url();
        let (host, path) =
            (&url[Position::BeforeHost..Position::AfterPort], &url[Position::BeforePath..Position::AfterQuery]);
        let mut headers = HeaderMap::with_capacity(4);
        headers.insert(header::HOST, host.try_into()?);
        headers.insert(header::USER_AGENT, const { HeaderValue::from_static(USER_AGENT) });
        headers.insert(header::ACCEPT, const { HeaderValue::from_static("*/*") });
        // Without this a server may compress, and the saved bytes would not be its file.
        headers.insert(header::ACCEPT_ENCODING, const { HeaderValue::from_static("identity") });
        if let Some((from, validator)) = &self.rest {
            headers.insert(header::RANGE, format!("bytes={from}-").try_into()?);
            headers.insert(header::IF_RANGE, validator.clone());
        }
        if !self.has_left_origin {
            if let Some(credentials) = basic_credentials(self.listed) {
                headers.insert(header::AUTHORIZATION, credentials.try_into()?);
            }
            headers.extend(user_headers.clone());
        }
        let uri = match route {
            Route::Direct => path.parse()?,
            Route::Proxy(credentials) => {
                headers.extend(credentials.clone().map(|value| (header::PROXY_AUTHORIZATION, value)));
                format!("http://{host}{path}").parse()?
            }
        };
        let mut request = Request::new(Empty::new());
        (*request.method_mut(), *request.uri_mut(), *request.headers_mut()) = (self.method.clone(), uri, headers);
        Ok(request)
    }
}

fn basic_credentials(url: &Url) -> Option<String> {
    if url.username().is_empty() && url.password().is_none() {
        return None;
    }
    let pair = format!("{}:{}", url.username(), url.password().unwrap_or_default());
    let decoded: Vec<u8> = percent_decode_str(&pair).collect();
    Some(format!("Basic {}", base64::engine::general_purpose::STANDARD.encode(decoded)))
}
