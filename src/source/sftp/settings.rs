//! What `lib/sources/sftp.js` makes of the options and the environment.

use std::path::PathBuf;
use std::sync::Arc;

use russh::keys::PrivateKey;
use serde::Deserialize;

use super::home::Home;
use super::host_key::Pin;
use super::identities;
use crate::net::{self, Dialer};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Given {
    network: net::Settings,
    user: Option<String>,
    has_password: bool,
    compress: Option<bool>,
    private_key: Option<String>,
    passphrase: Option<String>,
    host_keys: Vec<String>,
    home: PathBuf,
    local_user: String,
    agent_socket: Option<PathBuf>,
}

pub struct Settings {
    pub dialer: Dialer,
    pub user: Option<String>,
    /// Whether the options hold a password, as against netrc.
    pub has_password: bool,
    pub compress: Option<bool>,
    pub private_key: Option<Arc<PrivateKey>>,
    pub passphrase: Option<String>,
    pub pins: Vec<Pin>,
    pub home: Home,
    pub agent_socket: Option<PathBuf>,
}

impl Settings {
    pub fn parse(json: &str) -> Result<Self, String> {
        let given: Given = serde_json::from_str(json).map_err(|error| error.to_string())?;
        let private_key = given.private_key.map(|text| identities::decode(&text, given.passphrase.as_deref()));
        let pins: Option<_> = given.host_keys.iter().map(|text| Pin::parse(text)).collect();
        Ok(Self {
            dialer: Dialer::new(given.network)?,
            user: given.user,
            has_password: given.has_password,
            compress: given.compress,
            private_key: private_key.transpose().map_err(|reason| format!("`privateKey` {reason}"))?,
            passphrase: given.passphrase,
            pins: pins.ok_or("`hostKey` is neither a fingerprint (SHA256:...) nor a public key (ssh-ed25519 ...)")?,
            home: Home { folder: given.home, user: given.local_user },
            agent_socket: given.agent_socket,
        })
    }
}
