//! One entry of the list, as the built-in ends understand it.

use ring::digest::{Context, SHA256};
use url::Url;

use crate::failure::{Code, Failure, Result};

/// In bytes. Servers commonly stop at 8 KiB, and the HTTP library at 64 KiB.
const LONGEST_SOURCE: usize = 32 * 1024;

pub enum Source {
    Url(Url),
    /// Something else that a user's own connection understands, such as an FTP path.
    Other(String),
}

impl Source {
    pub fn parse(text: &str) -> Result<Self> {
        if text.len() > LONGEST_SOURCE {
            return Err(Failure::new(Code::InvalidItem, format!("The URL is longer than {LONGEST_SOURCE} bytes")));
        }
        Ok(match Url::parse(text.trim_start_matches('\u{feff}')) {
            // Only HTTP is known to ignore a fragment. To a user's own connection it may name another file.
            Ok(mut url) if is_http(&url) => {
                url.set_fragment(None);
                Self::Url(url)
            }
            // Without `//` it is a name with a colon, such as `backup-T10:00.log`.
            Ok(url) if url.has_authority() => Self::Url(url),
            _ => Self::Other(text.to_owned()),
        })
    }

    pub fn http_url(&self) -> Result<&Url> {
        match self {
            Self::Url(url) if is_http(url) => Ok(url),
            _ => Err(Failure::new(Code::InvalidItem, "Expected an http or https URL")),
        }
    }

    /// Equal for two sources exactly when they name the same thing.
    pub fn identity(&self) -> &str {
        match self {
            Self::Url(url) => url.as_str(),
            Self::Other(text) => text,
        }
    }
}

pub fn is_http(url: &Url) -> bool {
    matches!(url.scheme(), "http" | "https")
}

pub struct Spec {
    pub source: Source,
    pub path: Option<String>,
    pub sha256: Option<[u8; 32]>,
}

impl Spec {
    pub fn parse(url: &str, path: Option<String>, sha256: Option<&str>) -> Result<Self> {
        let decode = |text: &str| {
            hex::FromHex::from_hex(text.trim()).map_err(|_| {
                Failure::new(Code::InvalidItem, format!("Expected sha256 to be 64 hexadecimal digits, got {text:?}"))
            })
        };
        Ok(Self { source: Source::parse(url)?, path, sha256: sha256.map(decode).transpose()? })
    }

    pub fn checksum(&self) -> Checksum {
        Checksum(self.sha256.map(|expected| Box::new((Context::new(&SHA256), expected))))
    }
}

/// Checks bytes against an item's `sha256`, and does nothing if it has none.
#[derive(Clone)]
pub struct Checksum(Option<Box<(Context, [u8; 32])>>);

impl Checksum {
    pub fn update(&mut self, bytes: &[u8]) {
        if let Some(state) = &mut self.0 {
            state.0.update(bytes);
        }
    }

    pub fn verify(&self) -> Result<()> {
        let Some((context, expected)) = self.0.as_deref() else { return Ok(()) };
        let actual = context.clone().finish();
        if actual.as_ref() == expected {
            return Ok(());
        }
        let message = format!("Expected sha256 {}, got {}", hex::encode(expected), hex::encode(actual));
        Err(Failure::new(Code::Checksum, message))
    }
}

/// A short digest that is the same on every machine and in every release.
pub fn fingerprint(parts: &[&str]) -> u64 {
    let mut context = Context::new(&SHA256);
    for part in parts {
        context.update(part.as_bytes());
        context.update(b"\n");
    }
    context.finish().as_ref()[..8].iter().fold(0, |number, byte| number << 8 | u64::from(*byte))
}
