//! HTTP/1.1 and HTTP/2.

mod body;
mod client;
mod coding;
mod content;
mod cookies;
mod decoder;
mod disposition;
mod extension;
mod health;
mod hook;
mod html;
mod http1;
mod http2;
mod multiplexer;
mod request;
mod response;
mod session;
mod transport;
mod user_headers;
mod version;

use std::sync::Arc;

use async_trait::async_trait;
use url::Url;

use super::{Endpoint, HeadersHook, Session, Source};
use crate::model::{Result, Traits};
use client::Client;
pub use content::length_if_whole;
pub use html::refuse_page;
use session::HttpSession;

pub fn source(settings: &str) -> std::result::Result<Arc<dyn Source>, String> {
    Ok(Arc::new(HttpSource(Client::new(settings)?.into())))
}

struct HttpSource(Arc<Client>);

#[async_trait]
impl Source for HttpSource {
    fn for_new_run(&self, hook: Option<&Arc<dyn HeadersHook>>) -> Arc<dyn Source> {
        Arc::new(Self(self.0.for_new_run(hook.cloned()).into()))
    }

    fn endpoint(&self, url: &Url) -> Result<Endpoint> {
        Ok(client::endpoint_of(url))
    }

    fn traits(&self) -> Traits {
        Traits { logs_in: false, opens_together: true, refuses_requests: true }
    }

    async fn open(&self, endpoint: &Endpoint) -> Result<Arc<dyn Session>> {
        Ok(Arc::new(HttpSession::open(self.0.clone(), endpoint).await?))
    }
}
