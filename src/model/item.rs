//! One file to download, as the built-in sources and the store understand it.

use std::borrow::Cow;
use std::time::SystemTime;

use url::Url;

use super::signature::without_signature;
use super::{Checksum, Code, Failure, Remedy, Result, Version};

/// In bytes. Servers commonly stop at 8 KiB, and the HTTP library at 64 KiB.
const LONGEST_LOCATION: usize = 32 * 1024;

#[derive(Clone, Debug)]
pub enum Location {
    Url(Url),
    /// Something else that a user's own connection understands, such as a path.
    Other(String),
}

impl Location {
    pub fn parse(text: &str) -> Result<Self> {
        if text.len() > LONGEST_LOCATION {
            return Err(Failure::new(Code::InvalidItem, format!("The URL is longer than {LONGEST_LOCATION} bytes")));
        }
        Ok(match Url::parse(text.trim_start_matches('\u{feff}')) {
            // Only HTTP is known to ignore a fragment. To a user's own connection it may name another file.
            Ok(mut url) if matches!(url.scheme(), "http" | "https") => {
                url.set_fragment(None);
                Self::Url(url)
            }
            // Without `//` it is a name with a colon, such as `backup-T10:00.log`.
            Ok(url) if url.has_authority() => Self::Url(url),
            _ => Self::Other(text.to_owned()),
        })
    }

    pub fn url(&self) -> Option<&Url> {
        match self {
            Self::Url(url) => Some(url),
            Self::Other(_) => None,
        }
    }

    /// The whole of it, secrets included.
    pub fn as_str(&self) -> &str {
        match self {
            Self::Url(url) => url.as_str(),
            Self::Other(text) => text,
        }
    }

    /// Equal for two locations exactly when they name the same file, so it has no password and no signature.
    pub fn identity(&self) -> Cow<'_, str> {
        let Self::Url(url) = self else { return self.as_str().into() };
        let Some(mut url) = without_signature(url).or_else(|| url.password().map(|_| url.clone())) else {
            return url.as_str().into();
        };
        // It fails only for a URL that cannot have one.
        let _ = url.set_password(None);
        String::from(url).into()
    }
}

/// Why a request goes without the secrets in the options.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Withheld {
    OtherHost,
    /// Its host is also listed with encryption, and this URL has none.
    InClear,
}

#[derive(Clone, Debug)]
pub struct Item {
    pub location: Location,
    /// Where the user, or the walk of a folder, wants it, relative to the directory.
    pub path: Option<String>,
    pub checksums: Vec<Checksum>,
    /// What the user says of the file. A file on disk that has both is not downloaded again.
    pub size: Option<u64>,
    pub modified: Option<SystemTime>,
    /// What its folder's listing said, which may be coarser than what a read says.
    pub listed: Option<Box<Version>>,
    pub withheld: Option<Withheld>,
}

impl Item {
    pub fn new(location: Location) -> Self {
        Self { location, path: None, checksums: Vec::new(), size: None, modified: None, listed: None, withheld: None }
    }

    /// Adds to a failure that the secrets which it went without might have prevented.
    pub fn explain(&self, mut failure: Failure) -> Failure {
        let is_shut_out =
            matches!(failure.code, Code::Login | Code::HtmlPage) || matches!(failure.status, Some(401 | 403));
        if let Some(withheld) = self.withheld.filter(|_| is_shut_out) {
            failure.message += match withheld {
                Withheld::OtherHost => ". The login and headers that were given are not for this host",
                Withheld::InClear => {
                    ". The login and headers were not sent in the clear, as this host is also listed with TLS"
                }
            };
            failure.remedy = (withheld == Withheld::OtherHost).then_some(Remedy::SecretsFor);
        }
        failure
    }

    /// Before any request for it.
    pub fn known_length(&self) -> Option<u64> {
        self.size.or_else(|| self.listed.as_ref()?.length)
    }

    /// The user's own outrank the server's.
    pub fn checksums_for<'a>(&'a self, version: &'a Version) -> &'a [Checksum] {
        version.digest.as_deref().filter(|_| self.checksums.is_empty()).map_or(&self.checksums, std::slice::from_ref)
    }

    pub fn check_size(&self, length: u64) -> Result<()> {
        let wrong = |size| Err(Failure::new(Code::Checksum, format!("Expected {size} bytes, got {length}")));
        self.size.filter(|size| *size != length).map_or(Ok(()), wrong)
    }
}
