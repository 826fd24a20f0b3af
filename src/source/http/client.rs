//! What the sessions of one run share.

use std::collections::HashMap;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};

use http::HeaderMap;
use http::header::ACCEPT_ENCODING;
use parking_lot::Mutex;
use rustls::ClientConfig;
use serde::Deserialize;
use url::Url;

use super::challenge::Challenge;
use super::cookies::CookieJar;
use super::health::Http2Health;
use super::hook::AnswerCache;
use super::user_headers;
use crate::model::Result;
use crate::net::{self, Dialer, Questions};
use crate::source::compression::Compression;
use crate::source::{Endpoint, HeadersHook, Hooks};

/// What `lib/sources/http.js` makes of the options.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Settings {
    network: net::Settings,
    headers: Vec<(String, String)>,
    hook_takes_url: bool,
    http2: bool,
    compress: Option<bool>,
    cookies: String,
}

pub struct Options {
    pub dialer: Dialer,
    pub headers: HeaderMap,
    /// A function that cannot see the URL cannot keep its secrets from a redirect's target.
    pub hook_takes_url: bool,
    pub http2: bool,
    compress: Option<bool>,
    cookies: CookieJar,
}

/// A login goes with each request, so URLs with different ones share sockets.
pub fn endpoint_of(url: &Url) -> Endpoint {
    let (scheme, host) = (url.scheme().to_owned(), url.host_str().unwrap_or_default().to_owned());
    Endpoint { scheme, host, port: url.port(), user: None, password: None, is_foreign: false }
}

/// What the run has learnt of a server.
pub struct Origin {
    pub compression: Arc<Compression>,
    pub is_object_store: AtomicBool,
    pub http2: Arc<Http2Health>,
    pub hook_answers: AnswerCache,
    /// The form of login that it last asked for.
    pub challenge: Mutex<Arc<Challenge>>,
}

pub struct Client {
    pub options: Arc<Options>,
    pub hook: Option<Arc<dyn HeadersHook>>,
    pub questions: Arc<Questions>,
    pub cookies: CookieJar,
    origins: Mutex<HashMap<Endpoint, Arc<Origin>>>,
    /// Without and with HTTP/2. Each holds the tickets by which later sockets resume a TLS session.
    tls: [OnceLock<Result<Arc<ClientConfig>>>; 2],
}

impl Client {
    pub fn new(json: &str) -> std::result::Result<Self, String> {
        let settings: Settings = serde_json::from_str(json).map_err(|error| error.to_string())?;
        let headers = user_headers::parse(&settings.headers).map_err(|reason| format!("`headers` {reason}"))?;
        let options = Options {
            dialer: Dialer::new(settings.network)?,
            compress: if headers.contains_key(ACCEPT_ENCODING) { Some(false) } else { settings.compress },
            headers,
            hook_takes_url: settings.hook_takes_url,
            http2: settings.http2,
            cookies: CookieJar::parse(&settings.cookies)?,
        };
        Ok(Self::with(options.into(), None, Arc::default()))
    }

    pub fn for_new_pool(&self, hooks: &Hooks) -> Self {
        Self::with(self.options.clone(), hooks.headers.clone(), hooks.questions.clone())
    }

    fn with(options: Arc<Options>, hook: Option<Arc<dyn HeadersHook>>, questions: Arc<Questions>) -> Self {
        Self {
            cookies: options.cookies.clone(),
            options,
            hook,
            questions,
            origins: Mutex::default(),
            tls: Default::default(),
        }
    }

    pub fn origin(&self, endpoint: &Endpoint) -> Arc<Origin> {
        let new = || {
            let (http2, hook_answers, is_object_store) = Default::default();
            let (compression, challenge) =
                (Compression::new(self.options.compress), Mutex::new(Challenge::Basic.into()));
            Origin { compression, is_object_store, http2, hook_answers, challenge }.into()
        };
        self.origins.lock().entry(endpoint.clone()).or_insert_with(new).clone()
    }

    pub fn forget(&self, endpoint: &Endpoint) {
        self.origins.lock().remove(endpoint);
    }

    pub fn tls_config(&self, offers_http2: bool) -> Result<Arc<ClientConfig>> {
        let build = || {
            let mut config = self.options.dialer.tls_config()?;
            config.alpn_protocols =
                offers_http2.then(|| b"h2".into()).into_iter().chain([b"http/1.1".into()]).collect();
            Ok(config.into())
        };
        self.tls[usize::from(offers_http2)].get_or_init(build).clone()
    }
}
