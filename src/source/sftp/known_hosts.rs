//! Reads and adds to `known_hosts` as OpenSSH does (sshd(8), SSH_KNOWN_HOSTS FILE FORMAT).

use std::path::Path;

use aws_lc_rs::hmac;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use russh::keys::{Algorithm, PublicKey};

use super::config_syntax::matches_list;
use super::home;
use crate::model::Result;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Marker {
    None,
    Authority,
    Revoked,
}

#[derive(Debug)]
pub struct KnownKey {
    pub marker: Marker,
    pub key: PublicKey,
    /// The file and the line, for a message.
    pub place: String,
}

/// The keys for `name`, which is `host` or `[host]:port` in lower case. A line that makes no sense is passed over.
pub fn keys_for<'a>(text: &'a str, file: &'a str, name: &'a str) -> impl Iterator<Item = KnownKey> {
    text.lines().zip(1..).filter_map(move |(line, number): (&str, usize)| {
        let mut words = line.split_ascii_whitespace();
        let (marker, hosts) = match words.next()? {
            "@cert-authority" => (Marker::Authority, words.next()?),
            "@revoked" => (Marker::Revoked, words.next()?),
            hosts if hosts.starts_with(['#', '@']) => return None,
            hosts => (Marker::None, hosts),
        };
        let is_for_name = if hosts.starts_with('|') { matches_hash(hosts, name)? } else { matches_list(hosts, name) };
        let key = is_for_name.then(|| parse_key(words.next()?, words.next()?))??;
        Some(KnownKey { marker, key, place: format!("{file}, line {number}") })
    })
}

/// It blocks.
pub fn add(file: &Path, name: &str, key: &PublicKey, is_hashed: bool) -> Result<()> {
    let text = home::read_text(file)?.unwrap_or_default();
    let line_end = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
    home::append(file, &format!("{line_end}{}\n", line_for(&if is_hashed { hash(name) } else { name.into() }, key)))
}

pub fn line_for(name: &str, key: &PublicKey) -> String {
    format!("{name} {}", key.to_openssh().unwrap_or_default()).replace(char::is_control, " ")
}

/// The keys of a `RevokedHostKeys` file. `None` if a line is no key, as in the binary form of such a list.
pub fn revoked_keys(text: &str, file: &str) -> Option<Vec<KnownKey>> {
    let lines = text.lines().map(str::trim).zip(1..).filter(|(line, _)| !line.is_empty() && !line.starts_with('#'));
    let revoked = |(line, number): (&str, usize)| {
        Some(KnownKey { marker: Marker::Revoked, key: public_key_in(line)?, place: format!("{file}, line {number}") })
    };
    lines.map(revoked).collect()
}

/// As a `.pub` file has it.
pub fn public_key_in(text: &str) -> Option<PublicKey> {
    let mut words = text.split_whitespace();
    parse_key(words.next()?, words.next()?)
}

pub fn parse_key(kind: &str, base64: &str) -> Option<PublicKey> {
    let key = russh::keys::parse_public_key_base64(base64).ok()?;
    is_same_kind(&Algorithm::new(kind).ok()?, &key.algorithm()).then_some(key)
}

/// One RSA key signs with any of several hashes.
pub fn is_same_kind(one: &Algorithm, other: &Algorithm) -> bool {
    one == other || matches!((one, other), (Algorithm::Rsa { .. }, Algorithm::Rsa { .. }))
}

fn hash(name: &str) -> String {
    // A salt has to be different each time, and need not be secret.
    let salt: [u8; 20] = std::array::from_fn(|_| fastrand::u8(..));
    let hash = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, &salt), name.as_bytes());
    format!("|1|{}|{}", STANDARD.encode(salt), STANDARD.encode(hash))
}

fn matches_hash(hashed: &str, name: &str) -> Option<bool> {
    let (salt, hash) = hashed.strip_prefix("|1|")?.split_once('|')?;
    let key = hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, &STANDARD.decode(salt).ok()?);
    Some(hmac::verify(&key, name.as_bytes(), &STANDARD.decode(hash).ok()?).is_ok())
}
