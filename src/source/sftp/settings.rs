//! What `lib/sources/sftp.js` makes of the options and the environment.

use std::path::PathBuf;
use std::sync::Arc;

use russh::keys::PrivateKey;
use serde::Deserialize;

use super::algorithms::Purpose;
use super::home::Home;
use super::hop::{self, Hop};
use super::host_key::Pin;
use super::identities;
use crate::net::{self, Dialer};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Given {
    network: net::Settings,
    user: Option<String>,
    compress: Option<bool>,
    private_key: Option<String>,
    passphrase: Option<String>,
    host_keys: Vec<String>,
    jump: Option<String>,
    jump_host_keys: Vec<String>,
    algorithms: Vec<(Purpose, String)>,
    shell: String,
    home: PathBuf,
    local_user: String,
    agent_socket: Option<PathBuf>,
}

pub struct Settings {
    pub dialer: Dialer,
    pub user: Option<String>,
    pub compress: Option<bool>,
    pub private_key: Option<Arc<PrivateKey>>,
    pub passphrase: Option<String>,
    pub pins: Vec<Pin>,
    pub jump: Option<Vec<Hop>>,
    pub jump_pins: Vec<Pin>,
    pub algorithms: Vec<(Purpose, String)>,
    pub shell: String,
    pub home: Home,
    pub agent_socket: Option<PathBuf>,
}

impl Settings {
    pub fn parse(json: &str) -> Result<Self, String> {
        let given: Given = serde_json::from_str(json).map_err(|error| error.to_string())?;
        let private_key = given.private_key.map(|text| identities::decode(&text, given.passphrase.as_deref()));
        let jump = given.jump.map(|list| {
            hop::parse_list(&list, &mut |part| Some(part.to_owned())).ok_or(format!("`jump` must be {}", hop::FORM))
        });
        given.algorithms.iter().try_for_each(|(purpose, list)| purpose.check(list))?;
        Ok(Self {
            dialer: Dialer::new(given.network)?,
            user: given.user,
            compress: given.compress,
            private_key: private_key.transpose().map_err(|reason| format!("`privateKey` {reason}"))?,
            passphrase: given.passphrase,
            pins: pins_of("hostKey", &given.host_keys)?,
            jump: jump.transpose()?,
            jump_pins: pins_of("jumpHostKey", &given.jump_host_keys)?,
            algorithms: given.algorithms,
            shell: given.shell,
            home: Home { folder: given.home, user: given.local_user },
            agent_socket: given.agent_socket,
        })
    }
}

fn pins_of(option: &str, texts: &[String]) -> Result<Vec<Pin>, String> {
    let pins: Option<_> = texts.iter().map(|text| Pin::parse(text)).collect();
    pins.ok_or_else(|| format!("`{option}` is neither a fingerprint (SHA256:...) nor a public key (ssh-ed25519 ...)"))
}
