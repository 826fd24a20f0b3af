//! SFTP over SSH. A session is one socket with one channel, and carries many transfers at once.

mod agent;
mod attributes;
mod batch;
mod channel;
mod config_file;
mod config_syntax;
mod download;
mod failures;
mod folder;
mod home;
mod host_config;
mod host_key;
mod identities;
mod known_hosts;
mod login;
mod login_gate;
mod packet;
mod path;
mod pending;
mod read_ahead;
mod server;
mod session;
mod settings;
mod socket;
#[cfg(test)]
mod tests;
mod transport;

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::sync::OnceCell;
use url::Url;

use super::secrets::Secrets;
use super::{Endpoint, HeadersHook, Session, Source};
use crate::model::{Result, Traits};
use server::SshServer;
use settings::Settings;

pub fn source(settings: &str) -> std::result::Result<Arc<dyn Source>, String> {
    Ok(Arc::new(Sftp { settings: Arc::new(Settings::parse(settings)?), servers: Mutex::default() }))
}

struct Sftp {
    settings: Arc<Settings>,
    servers: Mutex<HashMap<Endpoint, Arc<OnceCell<SshServer>>>>,
}

#[async_trait]
impl Source for Sftp {
    fn for_new_pool(&self, _: Option<&Arc<dyn HeadersHook>>) -> Arc<dyn Source> {
        Arc::new(Self { settings: self.settings.clone(), servers: Mutex::default() })
    }

    fn endpoint(&self, url: &Url) -> Result<Endpoint> {
        path::of_url(url)?;
        // Port 22 is not the same as none, for which ~/.ssh/config may name another.
        Endpoint::with_login(url, url.port())
    }

    fn forget(&self, endpoint: &Endpoint) {
        self.servers.lock().remove(endpoint);
    }

    fn traits(&self) -> Traits {
        Traits { opens_together: true, serves_uploads: true, ..Traits::CAUTIOUS }
    }

    fn secrets(&self) -> Secrets<'_> {
        Secrets::of_password(&self.settings.dialer)
    }

    async fn open(&self, endpoint: &Endpoint) -> Result<Arc<dyn Session>> {
        let cell = self.servers.lock().entry(endpoint.clone()).or_default().clone();
        let look_up = || {
            let (settings, endpoint) = (self.settings.clone(), endpoint.clone());
            home::off_thread(move || SshServer::look_up(settings, endpoint))
        };
        let server = cell.get_or_try_init(|| async { look_up().await? }).await?;
        Ok(Arc::new(server.open().await?))
    }
}
