//! Decides whether a server is the one that was meant.

use std::sync::OnceLock;

use russh::keys::ssh_key::Fingerprint;
use russh::keys::{Algorithm, Certificate, HashAlg, PublicKey, PublicKeyOrCertificate};

use super::algorithms::{Algorithms, Purpose};
use super::failures::Refusal;
use super::home;
use super::host_config::{HostConfig, invalid};
use super::known_hosts::{self, KnownKey, Marker, is_same_kind};
use crate::model::{Code, Failure, Fault, Result};
use crate::source::quote::quote;

/// A key that the user has named.
#[derive(Clone)]
pub struct Pin {
    fingerprint: Fingerprint,
    /// A fingerprint does not tell it.
    kind: Option<Algorithm>,
}

impl Pin {
    /// Also takes a whole line from `ssh-keygen -l`, `ssh-keyscan` or a `.pub` file.
    pub fn parse(text: &str) -> Option<Self> {
        let words: Vec<_> = text.split_whitespace().collect();
        if text.trim().contains('\n') || words.first()?.starts_with(['@', '#']) {
            return None;
        }
        if let Some(key) = words.windows(2).find_map(|pair| known_hosts::parse_key(pair[0], pair[1])) {
            return Some(Self { fingerprint: key.fingerprint(HashAlg::Sha256), kind: Some(key.algorithm()) });
        }
        let fingerprint = words.iter().find(|word| word.starts_with("SHA256:"))?.trim_end_matches('=').parse().ok()?;
        Some(Self { fingerprint, kind: None })
    }
}

/// The kinds of key that the server is asked to prove itself with, best first.
#[derive(Clone)]
pub struct Offer {
    pub keys: Vec<Algorithm>,
    pub certificates: Vec<Algorithm>,
}

/// The keys that one server may have: the pins if there are any, and otherwise those in `known_hosts`.
pub struct HostKeys {
    /// As `known_hosts` spells it.
    pub name: String,
    /// As a certificate spells it.
    pub host: String,
    pins: Vec<Pin>,
    known: Vec<KnownKey>,
    /// One that has been trusted since the files were read.
    learnt: OnceLock<KnownKey>,
    /// Whether a key is on record for this very port, so that any other is a change.
    port_has_key: bool,
    /// Where the user would add a key.
    file: String,
}

impl HostKeys {
    pub fn look_up(config: &HostConfig, pins: &[Pin]) -> Result<Self> {
        let host = config.host_key_alias.as_ref().unwrap_or(&config.host).to_lowercase();
        let has_port = config.host_key_alias.is_none() && config.port != 22;
        let name = if has_port { format!("[{host}]:{}", config.port) } else { host.clone() };
        let (mut known, mut without_port) = (Vec::new(), Vec::new());
        for path in config.known_hosts_files.iter().filter(|_| pins.is_empty()) {
            let (text, file) = (home::read_text(path)?.unwrap_or_default(), home::show(path));
            known.extend(known_hosts::keys_for(&text, &file, &name));
            if has_port {
                without_port.extend(known_hosts::keys_for(&text, &file, &host));
            }
        }
        for path in config.revoked_keys_files.iter().filter(|_| pins.is_empty()) {
            let file = home::show(path);
            let keys = home::read_text(path)?.and_then(|text| known_hosts::revoked_keys(&text, &file));
            known.extend(keys.ok_or_else(|| invalid("RevokedHostKeys", &format!("{file} is no list of public keys")))?);
        }
        // Like OpenSSH, take the host's own key for a port that has none.
        let port_has_key = known.iter().any(|it| it.marker == Marker::None);
        known.extend(without_port.into_iter().filter(|it| !port_has_key || it.marker == Marker::Revoked));
        let file = config.known_hosts_files.first().map_or_else(|| "known_hosts".into(), |path| home::show(path));
        Ok(Self { name, host, pins: pins.to_vec(), known, learnt: OnceLock::new(), port_has_key, file })
    }

    pub fn learn(&self, key: PublicKey) {
        let _ = self.learnt.set(KnownKey { marker: Marker::None, key, place: self.file.clone() });
    }

    pub fn offer(&self, algorithms: &Algorithms) -> Offer {
        let pinned = self.pins.iter().filter_map(|pin| pin.kind.clone());
        let known: Vec<_> = pinned.chain(self.marked(Marker::None).map(|it| it.key.algorithm())).collect();
        let (mut keys, mut certificates) = (Vec::new(), Vec::new());
        for name in algorithms.names(Purpose::HostKey) {
            if name.contains("-cert-") {
                certificates.extend(Algorithm::new_certificate(name));
            } else {
                keys.extend(Algorithm::new(name));
            }
        }
        keys.sort_by_key(|kind| !known.iter().any(|it| is_same_kind(it, kind)));
        certificates.retain(|_| self.marked(Marker::Authority).next().is_some());
        Offer { certificates, keys }
    }

    /// Whether a key of another kind, which the server did not show, might be a pinned one.
    pub fn may_match_another_kind(&self) -> bool {
        self.pins.iter().any(|pin| pin.kind.is_none())
    }

    pub fn check(&self, presented: &PublicKeyOrCertificate) -> std::result::Result<(), Refusal> {
        let (key, certificate) = match presented {
            PublicKeyOrCertificate::PublicKey { key, .. } => (key.key_data(), None),
            PublicKeyOrCertificate::Certificate(certificate) => (certificate.public_key(), Some(certificate)),
        };
        self.check_key(PublicKey::new(key.clone(), ""), certificate)
    }

    pub fn check_key(&self, key: PublicKey, certificate: Option<&Certificate>) -> std::result::Result<(), Refusal> {
        let Some((problem, is_new)) = self.problem_with(&key, certificate) else { return Ok(()) };
        let (name, kind, fingerprint) = (&self.name, key.algorithm(), key.fingerprint(HashAlg::Sha256));
        let shown = quote(format!("{name}, {kind} {fingerprint}").as_bytes());
        let failure = Failure::new(Code::HostKey, format!("The host key of {shown}, {problem}"));
        Err(Refusal::HostKey { key: Box::new(key), is_new, failure: failure.with_fault(Fault::Untrusted) })
    }

    /// And whether that is only that the host has no key on record.
    fn problem_with(&self, key: &PublicKey, certificate: Option<&Certificate>) -> Option<(String, bool)> {
        if !self.pins.is_empty() {
            let is_pinned = self.pins.iter().any(|pin| pin.fingerprint == key.fingerprint(HashAlg::Sha256));
            return (!is_pinned)
                .then(|| ("is not the one that was given. Ask the server's owner which is right".into(), false));
        }
        let is_it = |known: &&KnownKey| known.key.key_data() == key.key_data();
        let signed_it = |known: &&KnownKey| certificate.is_some_and(|it| it.signature_key() == known.key.key_data());
        if let Some(KnownKey { place, .. }) = self.marked(Marker::Revoked).find(|it| is_it(it) || signed_it(it)) {
            return Some((format!("is revoked in {place}"), false));
        }
        if self.marked(Marker::None).any(|it| is_it(&it)) || certificate.is_some_and(|it| self.vouches_for(it)) {
            return None;
        }
        let line = known_hosts::line_for(&self.name, key);
        let same_kind = self.marked(Marker::None).find(|it| it.key.algorithm() == key.algorithm());
        let on_record = same_kind.or_else(|| self.marked(Marker::None).next()).filter(|_| self.port_has_key);
        let on_record = on_record.or(self.learnt.get());
        let problem = match on_record {
            Some(KnownKey { place, .. }) => format!(
                "has changed: it is not the one in {place}. Someone may be posing as the server. \
                 If its owner confirms the new fingerprint, replace that line with: {line}"
            ),
            None => format!(
                "is not known{}. If the server's owner confirms that fingerprint, add this line to {}: {line}",
                if certificate.is_some() { ", and its certificate is not valid for it" } else { "" },
                self.file
            ),
        };
        // Where an authority is trusted, a certificate that fails is no first meeting.
        Some((problem, on_record.is_none() && certificate.is_none()))
    }

    fn vouches_for(&self, certificate: &Certificate) -> bool {
        let authorities: Vec<_> =
            self.marked(Marker::Authority).map(|it| it.key.fingerprint(HashAlg::Sha256)).collect();
        certificate.cert_type().is_host()
            && certificate.valid_principals().contains(&self.host)
            && certificate.critical_options().is_empty()
            && certificate.signature().algorithm() != Algorithm::Rsa { hash: None }
            && certificate.validate(&authorities).is_ok()
    }

    fn marked(&self, marker: Marker) -> impl Iterator<Item = &KnownKey> {
        self.known.iter().chain(self.learnt.get()).filter(move |it| it.marker == marker)
    }
}
