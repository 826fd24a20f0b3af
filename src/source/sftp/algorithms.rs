//! Which algorithms one host is offered. The old ones are there only for those who ask for them by name.

use russh::keys::{Algorithm, HashAlg};
use serde::Deserialize;

use super::config_syntax::matches_list;
use crate::source::quote::quote;

/// The names are those of the `algorithms` option.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, strum::IntoStaticStr)]
#[serde(rename_all = "camelCase")]
#[strum(serialize_all = "camelCase")]
pub enum Purpose {
    Kex,
    HostKey,
    UserKey,
    Cipher,
    Mac,
}

/// Group exchange is last, as it takes a round trip more.
const KEY_EXCHANGES: &str = "mlkem768x25519-sha256 curve25519-sha256 curve25519-sha256@libssh.org \
    ecdh-sha2-nistp256 ecdh-sha2-nistp384 ecdh-sha2-nistp521 \
    diffie-hellman-group14-sha256 diffie-hellman-group16-sha512 diffie-hellman-group-exchange-sha256";
const OTHER_KEY_EXCHANGES: &str = "diffie-hellman-group18-sha512 \
    diffie-hellman-group14-sha1 diffie-hellman-group-exchange-sha1 diffie-hellman-group1-sha1";
const SIGNATURES: &str =
    "ssh-ed25519 ecdsa-sha2-nistp256 ecdsa-sha2-nistp384 ecdsa-sha2-nistp521 rsa-sha2-512 rsa-sha2-256";
const SIGNATURES_OF_TOKENS: &str = "sk-ssh-ed25519@openssh.com sk-ecdsa-sha2-nistp256@openssh.com";
/// Fastest first.
const CIPHERS: &str =
    "aes128-gcm@openssh.com aes256-gcm@openssh.com chacha20-poly1305@openssh.com aes128-ctr aes192-ctr aes256-ctr";
const MACS: &str = "hmac-sha2-256-etm@openssh.com hmac-sha2-512-etm@openssh.com hmac-sha2-256 hmac-sha2-512 \
    hmac-sha1-etm@openssh.com hmac-sha1";

impl Purpose {
    pub const ALL: [Self; 5] = [Self::Kex, Self::HostKey, Self::UserKey, Self::Cipher, Self::Mac];

    pub fn keyword(self) -> &'static str {
        ["KexAlgorithms", "HostKeyAlgorithms", "PubkeyAcceptedAlgorithms", "Ciphers", "MACs"][self as usize]
    }

    fn usual(self) -> Vec<String> {
        self.names(match self {
            Self::Kex => &[KEY_EXCHANGES],
            Self::HostKey => &[SIGNATURES],
            Self::UserKey => &[SIGNATURES, SIGNATURES_OF_TOKENS],
            Self::Cipher => &[CIPHERS],
            Self::Mac => &[MACS],
        })
    }

    fn supported(self) -> Vec<String> {
        let on_request = self.names(match self {
            Self::Kex => &[OTHER_KEY_EXCHANGES],
            Self::HostKey | Self::UserKey => &["ssh-rsa"],
            Self::Cipher => &["aes128-cbc aes192-cbc aes256-cbc"],
            Self::Mac => &[],
        });
        [self.usual(), on_request].concat()
    }

    /// A signature has a second name, for use with a certificate.
    fn names(self, lists: &[&str]) -> Vec<String> {
        let plain = lists.iter().flat_map(|list| list.split(' '));
        let signatures = plain.clone().filter(|_| matches!(self, Self::HostKey | Self::UserKey));
        let certified = signatures.filter_map(|name| Some(Algorithm::new(name).ok()?.to_certificate_type()));
        plain.map(str::to_owned).chain(certified).collect()
    }

    /// What a list as in ssh_config(5) comes to. Names that we lack are passed over, for `ssh` may have them.
    fn choose(self, list: &str) -> Vec<String> {
        let (sign, patterns) = list.split_at(usize::from(list.starts_with(['+', '-', '^'])));
        let (usual, supported) = (self.usual(), self.supported());
        let named_by = |pattern| supported.iter().filter(move |name| matches_list(pattern, name));
        let named: Vec<_> =
            patterns.split(',').flat_map(named_by).filter(|it| matches_list(patterns, it)).cloned().collect();
        let mut chosen = match sign {
            "+" => [usual, named].concat(),
            "^" => [named, usual].concat(),
            "-" => usual.into_iter().filter(|name| !named.contains(name)).collect(),
            _ => named,
        };
        let mut seen = std::collections::HashSet::new();
        chosen.retain(|name| seen.insert(name.clone()));
        chosen
    }

    /// For the option, where a name that we lack is a mistake. An error is a message for the user.
    pub fn check(self, list: &str) -> Result<(), String> {
        let (option, supported) = (<&str>::from(self), self.supported());
        let mut patterns = list.strip_prefix(['+', '-', '^']).unwrap_or(list).split(',');
        let is_known = |pattern: &str| supported.iter().any(|name| matches_list(pattern.trim_start_matches('!'), name));
        if let Some(unknown) = patterns.find(|pattern| !is_known(pattern)) {
            let (unknown, supported) = (quote(unknown.as_bytes()), supported.join(", "));
            return Err(format!("`algorithms` has \"{unknown}\" for {option}, which is none of {supported}"));
        }
        if self.choose(list).is_empty() { Err(format!("`algorithms` leaves nothing for {option}")) } else { Ok(()) }
    }
}

#[derive(Debug)]
pub struct Choice {
    purpose: Purpose,
    /// Best first.
    names: Vec<String>,
    /// Where the user's list is.
    place: Option<String>,
}

impl Choice {
    /// `wish` is a list and where it is. One with nothing that we have was written for `ssh`, and changes nothing.
    pub fn new(purpose: Purpose, wish: Option<(&str, String)>) -> Self {
        let names = wish.as_ref().map(|(list, _)| purpose.choose(list)).filter(|names| !names.is_empty());
        Self { purpose, names: names.unwrap_or_else(|| purpose.usual()), place: wish.map(|(_, place)| place) }
    }
}

#[derive(Debug)]
pub struct Algorithms {
    /// As a `Host` line would name it.
    pub host: String,
    /// In the order of `Purpose::ALL`.
    pub choices: [Choice; 5],
}

impl Algorithms {
    pub fn names(&self, purpose: Purpose) -> impl Iterator<Item = &str> {
        self.choices[purpose as usize].names.iter().map(String::as_str)
    }

    /// What one of the user's keys signs with, or else the name of what it would need.
    /// `best_rsa` is the best hash that the server says it takes, if it says.
    pub fn signature(
        &self,
        kind: Algorithm,
        is_certified: bool,
        best_rsa: Option<Option<HashAlg>>,
    ) -> Result<Option<HashAlg>, String> {
        let name_of = |kind: &Algorithm| if is_certified { kind.to_certificate_type() } else { kind.to_string() };
        let is_allowed = |name: &str| self.names(Purpose::UserKey).any(|it| it == name);
        if !kind.clone().is_rsa() {
            // An agent may sign in ways that we do not know.
            let name = name_of(&kind);
            return if is_allowed(&name) || !Purpose::UserKey.supported().contains(&name) {
                Ok(None)
            } else {
                Err(name)
            };
        }
        let hashes: &[_] = match best_rsa {
            Some(Some(HashAlg::Sha512)) => &[Some(HashAlg::Sha512), Some(HashAlg::Sha256), None],
            Some(Some(_)) => &[Some(HashAlg::Sha256), None],
            Some(None) => &[None],
            // It is probably too old for SHA-2.
            None => &[None, Some(HashAlg::Sha256), Some(HashAlg::Sha512)],
        };
        let name_with = |hash| name_of(&Algorithm::Rsa { hash });
        hashes.iter().copied().find(|hash| is_allowed(&name_with(*hash))).ok_or_else(|| name_with(hashes[0]))
    }

    /// A sentence on how to allow the best of what the server has.
    pub fn advice(&self, purpose: Purpose, theirs: &[String]) -> String {
        let Choice { purpose, names, place } = &self.choices[purpose as usize];
        let Some(name) = purpose.supported().into_iter().find(|it| theirs.contains(it) && !names.contains(it)) else {
            return "None of those can be used".into();
        };
        let (keyword, host) = (purpose.keyword(), quote(self.host.as_bytes()));
        match place {
            // A further line would have no effect.
            Some(place) => format!("To allow {name}, change {keyword} in {place}"),
            None => format!("To allow it, add \"{keyword} +{name}\" under \"Host {host}\" in ~/.ssh/config"),
        }
    }
}
