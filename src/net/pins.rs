//! The certificates that the user has named by their fingerprints.

use aws_lc_rs::digest::{SHA256, digest};
use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use wildmatch::WildMatch;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Fingerprint([u8; 32]);

impl Fingerprint {
    pub fn of(certificate: &[u8]) -> Self {
        let mut bytes = [0; 32];
        bytes.copy_from_slice(digest(&SHA256, certificate).as_ref());
        Self(bytes)
    }

    /// Hex or base64, alone or behind a label such as `SHA256:` or openssl's `sha256 Fingerprint=`.
    fn parse(text: &str) -> Option<Self> {
        let is_label = |label: &str| {
            let letters = label.replace(|it: char| !it.is_alphanumeric(), "").to_lowercase();
            letters.trim_end_matches("fingerprint") == "sha256"
        };
        let labelled = text.split_once([':', '=']).filter(|(label, _)| is_label(label));
        let value = labelled.map_or(text, |(_, value)| value).trim();
        let in_hex = hex::decode(value.replace(|it: char| it == ':' || it.is_whitespace(), "")).ok();
        let bytes = in_hex.or_else(|| STANDARD_NO_PAD.decode(value.trim_end_matches('=')).ok())?;
        bytes.try_into().ok().map(Self)
    }
}

/// The digits are as openssl shows them, so that the two can be compared.
impl std::fmt::Display for Fingerprint {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("SHA256")?;
        self.0.iter().try_for_each(|byte| write!(formatter, ":{byte:02X}"))
    }
}

#[derive(Clone, Debug)]
pub struct Pin {
    hosts: WildMatch,
    pub fingerprint: Fingerprint,
}

impl Pin {
    /// `FINGERPRINT` for every host, or `HOST=FINGERPRINT`. An error is a message for the user.
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        let for_host = || {
            let (host, fingerprint) = text.split_once('=')?;
            Some((host.trim().trim_matches(['[', ']']), Fingerprint::parse(fingerprint)?))
        };
        match Fingerprint::parse(text).map(|fingerprint| ("*", fingerprint)).or_else(for_host) {
            Some((host, fingerprint)) if is_host(host) => {
                Ok(Self { hosts: WildMatch::new_case_insensitive(host), fingerprint })
            }
            // It would never apply, and the host would go unpinned.
            Some(_) => Err("`pinnedCert` must name a host without a scheme or a port, and in ASCII, before its ="),
            None if text.contains("sha256//") => {
                Err("`pinnedCert` takes the fingerprint of a certificate, and sha256//... is that of a public key")
            }
            None => Err("`pinnedCert` is no SHA-256 fingerprint, as `openssl x509 -fingerprint -sha256` shows one"),
        }
    }

    /// A name with a dot at its end is the same host.
    pub fn is_for(&self, host: &str) -> bool {
        self.hosts.matches(host) || self.hosts.matches(host.trim_end_matches('.'))
    }
}

fn is_host(text: &str) -> bool {
    let is_name = !text.is_empty() && text.chars().all(|it| it.is_ascii_alphanumeric() || ".-_*?".contains(it));
    is_name || text.parse::<std::net::Ipv6Addr>().is_ok_and(|address| address.to_string().eq_ignore_ascii_case(text))
}
