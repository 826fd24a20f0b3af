//! Which proxy, if any, the environment names for a server.

use hyper_util::client::proxy::matcher::Matcher;
use percent_encoding::percent_decode_str;
use serde::Deserialize;
use url::Url;

use super::login::Login;
use super::tcp::Address;
use crate::model::Result;

/// The variables' values. Empty is unset.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Variables {
    http: String,
    https: String,
    all: String,
    no: String,
}

pub struct Proxy {
    pub(super) scheme: String,
    host: String,
    port: u16,
    pub login: Login,
}

impl Proxy {
    fn parse(text: &str) -> Option<Self> {
        let (scheme, rest) = text.split_once("://").unwrap_or(("http", text));
        // A URL parser would refuse or misread what people leave unescaped here, such as the \ of DOMAIN\user.
        let (login, place) = rest.rsplit_once('@').map_or((None, rest), |(login, place)| (Some(login), place));
        let mut parts = login.into_iter().flat_map(|login| login.splitn(2, ':'));
        let mut decode_next = || parts.next().map(|part| percent_decode_str(part).collect());
        let url = Url::parse(&format!("{scheme}://{place}")).ok()?;
        Some(Self {
            scheme: url.scheme().to_owned(),
            host: url.host_str()?.to_owned(),
            port: url.port_or_known_default().unwrap_or(1080),
            login: Login { user: decode_next(), password: decode_next() },
        })
    }

    pub(super) fn address(&self) -> Address<'_> {
        Address::new(&self.host, self.port)
    }

    pub fn speaks_http(&self) -> bool {
        matches!(self.scheme.as_str(), "http" | "https")
    }
}

pub struct Proxies {
    http: Option<Proxy>,
    https: Option<Proxy>,
    all: Option<Proxy>,
    /// Intercepts whatever NO_PROXY does not name. Its own proxy is never used.
    not_exempt: Matcher,
}

impl Proxies {
    pub fn new(variables: Variables) -> std::result::Result<Self, String> {
        // The message leaves the value out, since it may hold a password.
        let parse = |name: &str, text: &str| match text.trim() {
            "" => Ok(None),
            text => Proxy::parse(text).map(Some).ok_or_else(|| format!("Expected {name} to be the URL of a proxy")),
        };
        Ok(Self {
            http: parse("HTTP_PROXY", &variables.http)?,
            https: parse("HTTPS_PROXY", &variables.https)?,
            all: parse("ALL_PROXY", &variables.all)?,
            not_exempt: Matcher::builder().http("proxy.invalid").no(variables.no).build_lossy(),
        })
    }

    pub fn find(&self, scheme: &str, server: Address<'_>) -> Result<Option<&Proxy>> {
        let of_scheme = match scheme {
            "http" => self.http.as_ref(),
            "https" => self.https.as_ref(),
            _ => None,
        };
        let Some(proxy) = of_scheme.or(self.all.as_ref()) else { return Ok(None) };
        Ok(self.not_exempt.intercept(&server.to_uri()?).map(|_| proxy))
    }
}
