//! A user and a password.

use base64::Engine;
use http::HeaderValue;
use percent_encoding::percent_decode_str;
use url::Url;

/// Not `Debug`, so that it is never printed.
#[derive(Clone, Default, Eq, Hash, PartialEq)]
pub struct Login {
    pub user: Option<Vec<u8>>,
    pub password: Option<Vec<u8>>,
}

impl Login {
    pub fn of_url(url: &Url) -> Option<Self> {
        let decode = |text| percent_decode_str(text).collect();
        let has_login = !url.username().is_empty() || url.password().is_some();
        has_login.then(|| Self { user: Some(decode(url.username())), password: url.password().map(decode) })
    }
    /// Fills the gaps from `other`, unless that is another user's.
    pub fn or(self, other: &Self) -> Self {
        if self.user.is_some() && other.user.is_some() && self.user != other.user {
            return self;
        }
        Self {
            user: self.user.or_else(|| other.user.clone()),
            password: self.password.or_else(|| other.password.clone()),
        }
    }

    /// The value of an `Authorization` header (RFC 7617), if there is a user.
    pub fn to_basic(&self) -> Option<HeaderValue> {
        let pair = [self.user.as_deref()?, b":", self.password.as_deref().unwrap_or_default()].concat();
        let encoded = base64::engine::general_purpose::STANDARD.encode(pair);
        let mut value = HeaderValue::try_from(format!("Basic {encoded}")).ok()?;
        value.set_sensitive(true);
        Some(value)
    }
}
