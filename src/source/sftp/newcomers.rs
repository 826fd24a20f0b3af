//! Hosts that have no key on record: whether the one that they show is trusted, and its entry in `known_hosts`.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use russh::keys::{HashAlg, PublicKey};
use tokio::sync::OnceCell;

use super::config_syntax::is_plain_host;
use super::host_config::{HostConfig, NewKeys};
use super::host_key::HostKeys;
use super::{home, known_hosts};
use crate::model::{Code, Failure, Result};
use crate::net::{Questions, UnknownHostKey};

type Verdict = Arc<OnceCell<Option<PublicKey>>>;

/// By name and file. A host gets one verdict, for whichever key it showed first, so any other is then a change.
#[derive(Default)]
pub struct Newcomers(Mutex<HashMap<(String, Option<PathBuf>), Verdict>>);

impl Newcomers {
    /// Whether `keys` now has one for the host.
    pub async fn admit(&self, config: &HostConfig, keys: &HostKeys, shown: PublicKey, ask: &Questions) -> Result<bool> {
        // In the file, a name with a comma or a star would vouch for other hosts.
        if config.new_keys == NewKeys::Refuse || !is_plain_host(&keys.host) {
            return Ok(false);
        }
        let verdict = self.0.lock().entry((keys.name.clone(), config.own_known_hosts.clone())).or_default().clone();
        let trusted = verdict.get_or_try_init(|| judge(config, &keys.name, shown, ask)).await?;
        Ok(trusted.clone().map(|key| keys.learn(key)).is_some())
    }
}

async fn judge(config: &HostConfig, name: &str, key: PublicKey, ask: &Questions) -> Result<Option<PublicKey>> {
    let (kind, fingerprint) = (key.algorithm().to_string(), key.fingerprint(HashAlg::Sha256).to_string());
    let question = UnknownHostKey { host: config.host.clone(), port: config.port, kind, fingerprint };
    if config.new_keys == NewKeys::Ask && !ask.confirm(question).await? {
        return Ok(None);
    }
    let recorded = match config.own_known_hosts.clone() {
        Some(file) => {
            let (name, key, is_hashed) = (name.to_owned(), key.clone(), config.hashes_known_hosts);
            home::off_thread(move || known_hosts::add(&file, &name, &key, is_hashed)).await?
        }
        None => Err(Failure::new(Code::SshConfig, "Cannot record the host's key, since UserKnownHostsFile is none")),
    };
    // A person is simply asked again next time, but `accept-new` would then take any key, every time.
    if config.new_keys == NewKeys::Accept {
        recorded?;
    }
    Ok(Some(key))
}
