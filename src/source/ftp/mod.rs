//! FTP, plain or with TLS. A session is one control connection, and carries one transfer at a time.

mod command;
mod connection;
mod control;
mod data;
mod editor;
mod entries;
mod exchange;
mod file;
mod folder;
mod greeting;
mod listing;
mod login;
mod passive;
mod reply;
mod server;
mod session;
#[cfg(test)]
mod tests;
mod time;
mod transfer;

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use serde::Deserialize;
use url::Url;

use super::secrets::Secrets;
use super::{Endpoint, Hooks, Session, Source};
use crate::model::{Result, Traits};
use crate::net::{self, Dialer, Questions};
use server::FtpServer;
use session::FtpSession;

#[derive(Deserialize)]
struct Settings {
    network: net::Settings,
}

pub fn source(settings: &str) -> std::result::Result<Arc<dyn Source>, String> {
    let Settings { network } = serde_json::from_str(settings).map_err(|error| error.to_string())?;
    Ok(Arc::new(Ftp { dialer: Arc::new(Dialer::new(network)?), questions: Arc::default(), servers: Mutex::default() }))
}

struct Ftp {
    dialer: Arc<Dialer>,
    questions: Arc<Questions>,
    servers: Mutex<HashMap<Endpoint, Arc<FtpServer>>>,
}

#[async_trait]
impl Source for Ftp {
    fn for_new_pool(&self, hooks: &Hooks) -> Arc<dyn Source> {
        Arc::new(Self { dialer: self.dialer.clone(), questions: hooks.questions.clone(), servers: Mutex::default() })
    }

    fn endpoint(&self, url: &Url) -> Result<Endpoint> {
        command::path_of(url)?;
        Endpoint::with_login(url, url.port().filter(|&port| port != server::default_port(url.scheme())))
    }

    fn forget(&self, endpoint: &Endpoint) {
        self.servers.lock().remove(endpoint);
    }

    fn traits(&self) -> Traits {
        Traits { serves_uploads: true, checks_parts: false, ..Traits::CAUTIOUS }
    }

    fn secrets(&self) -> Secrets<'_> {
        Secrets::of_password(&self.dialer)
    }

    async fn open(&self, endpoint: &Endpoint) -> Result<Arc<dyn Session>> {
        let new_server = || Arc::new(FtpServer::new(self.dialer.clone(), self.questions.clone(), endpoint));
        let server = self.servers.lock().entry(endpoint.clone()).or_insert_with(new_server).clone();
        Ok(Arc::new(FtpSession::open(server).await?))
    }
}
