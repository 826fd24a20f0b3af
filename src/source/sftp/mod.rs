//! SFTP over SSH. A session is one socket with one channel, and carries many transfers at once.

mod agent;
mod algorithms;
mod attributes;
mod batch;
mod carrier;
mod channel;
mod config_file;
mod config_syntax;
mod download;
mod editor;
mod failures;
mod folder;
mod home;
mod hop;
mod host_config;
mod host_key;
mod identities;
mod jump;
mod known_hosts;
mod login;
mod lookup;
mod newcomers;
mod packet;
mod path;
mod pending;
mod proxy_command;
mod read_ahead;
mod server;
mod session;
mod settings;
mod socket;
#[cfg(test)]
mod tests;
mod transport;
mod verdict;
#[cfg(windows)]
mod windows_job;

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::sync::OnceCell;
use url::Url;

use super::secrets::Secrets;
use super::{Endpoint, Hooks, Session, Source};
use crate::model::{Result, Traits};
use crate::net::Questions;
use lookup::Lookup;
use server::SshServer;
use session::SftpSession;
use settings::Settings;

pub fn source(settings: &str) -> std::result::Result<Arc<dyn Source>, String> {
    Ok(Sftp::start(Arc::new(Settings::parse(settings)?), Arc::default()))
}

struct Sftp {
    settings: Arc<Settings>,
    lookup: Arc<Lookup>,
    servers: Mutex<HashMap<Endpoint, Arc<OnceCell<SshServer>>>>,
}

impl Sftp {
    fn start(settings: Arc<Settings>, questions: Arc<Questions>) -> Arc<dyn Source> {
        Arc::new(Self { lookup: Lookup::new(settings.clone(), questions).into(), settings, servers: Mutex::default() })
    }
}

#[async_trait]
impl Source for Sftp {
    fn for_new_pool(&self, hooks: &Hooks) -> Arc<dyn Source> {
        Self::start(self.settings.clone(), hooks.questions.clone())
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
            let (lookup, endpoint) = (self.lookup.clone(), endpoint.clone());
            home::off_thread(move || lookup.look_up(endpoint))
        };
        let server = cell.get_or_try_init(|| async { look_up().await? }).await?;
        let start =
            |transport| SftpSession::start(transport, server.shared.clone(), self.settings.dialer.stall_timeout);
        Ok(Arc::new(server.open(start).await?))
    }
}
