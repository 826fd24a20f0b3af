//! Hosts that have no key on record: whether the one that they show is trusted, and its entry in `known_hosts`.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use russh::keys::{HashAlg, PublicKey};
use tokio::sync::OnceCell;

use super::config_syntax::is_plain_host;
use super::failures::Refusal;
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
        let trusted = verdict.get_or_try_init(|| judge(config, shown, ask)).await?;
        Ok(trusted.clone().map(|key| keys.learn(key)).is_some())
    }
}

async fn judge(config: &HostConfig, key: PublicKey, ask: &Questions) -> Result<Option<PublicKey>> {
    let (kind, fingerprint) = (key.algorithm().to_string(), key.fingerprint(HashAlg::Sha256).to_string());
    let (host, host_key_alias) = (config.host.clone(), config.host_key_alias.clone());
    let question = UnknownHostKey { host, port: config.port, host_key_alias, kind, fingerprint };
    if config.new_keys == NewKeys::Ask && !ask.confirm(question).await? {
        return Ok(None);
    }
    let config = config.clone();
    home::off_thread(move || record(&config, &key).map(|()| Some(key))).await?
}

/// The files are read again, since the host may have got a key or a revocation meanwhile. It blocks.
fn record(config: &HostConfig, key: &PublicKey) -> Result<()> {
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock();
    let keys = HostKeys::look_up(config, &[])?;
    match keys.check_key(key.clone(), None) {
        Err(Refusal::HostKey { is_new: true, .. }) => {}
        known => return known.map_err(|refusal| Failure::from(&refusal)),
    }
    let added = match &config.own_known_hosts {
        Some(file) => known_hosts::add(file, &keys.name, key, config.hashes_known_hosts),
        None => Err(Failure::new(Code::SshConfig, "Cannot record the host's key, since UserKnownHostsFile is none")),
    };
    // A person is simply asked again next time, but `accept-new` would then take any key, every time.
    if config.new_keys == NewKeys::Accept { added } else { Ok(()) }
}
