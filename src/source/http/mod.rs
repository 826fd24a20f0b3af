//! HTTP/1.1 and HTTP/2.

mod asked_password;
mod body;
mod challenge;
mod client;
mod coding;
mod content;
mod cookies;
mod decoder;
mod digest;
mod disposition;
mod extension;
mod health;
mod hook;
mod html;
mod http1;
mod http2;
mod index;
mod multiplexer;
mod request;
mod response;
mod session;
mod transport;
mod user_headers;
mod version;
mod wait;

use std::sync::Arc;

use async_trait::async_trait;
use url::Url;

use super::secrets::{Secret, Secrets};
use super::{Endpoint, Hooks, Session, Source};
use crate::model::{Result, Traits};
use client::Client;
pub use content::open_foreign_answer;
pub use response::failure_of_status;
use session::HttpSession;

pub fn source(settings: &str) -> std::result::Result<Arc<dyn Source>, String> {
    Ok(Arc::new(HttpSource(Client::new(settings)?.into())))
}

struct HttpSource(Arc<Client>);

#[async_trait]
impl Source for HttpSource {
    fn for_new_pool(&self, hooks: &Hooks) -> Arc<dyn Source> {
        Arc::new(Self(self.0.for_new_pool(hooks).into()))
    }

    fn endpoint(&self, url: &Url) -> Result<Endpoint> {
        Ok(client::endpoint_of(url))
    }

    fn forget(&self, endpoint: &Endpoint) {
        self.0.forget(endpoint);
    }

    fn traits(&self) -> Traits {
        Traits { logs_in: false, opens_together: true, ..Traits::CAUTIOUS }
    }

    /// A user alone may be a token, and so may anything that a function gives without seeing the URL.
    fn secrets(&self) -> Secrets<'_> {
        let Client { options, hook, .. } = &*self.0;
        let login = Some(&options.dialer.given_login).filter(|login| **login != Default::default());
        let has_headers =
            !options.headers.keys().all(request::is_public) || (hook.is_some() && !options.hook_takes_url);
        let given = login.cloned().map(Secret::Login).into_iter().chain(has_headers.then_some(Secret::Headers));
        Secrets { given: given.collect(), dialer: Some(&options.dialer) }
    }

    async fn open(&self, endpoint: &Endpoint) -> Result<Arc<dyn Session>> {
        Ok(Arc::new(HttpSession::open(self.0.clone(), endpoint).await?))
    }
}
