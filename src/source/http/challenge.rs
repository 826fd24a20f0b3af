//! Digest logins (RFC 7616). A request is made up with a Basic login, so that the rules for who gets a secret stand in
//! one place, and that login is then put in the form that the server has asked for.

use base64::Engine;
use http::header::{AUTHORIZATION, WWW_AUTHENTICATE};
use http::{HeaderMap, HeaderValue, Method};
use http_auth::digest::{Algorithm, Qop};
use http_auth::{DigestClient, PasswordParams, parse_challenges};
use parking_lot::Mutex;

pub enum Challenge {
    Basic,
    Digest(Mutex<DigestClient>),
}

fn login_in(headers: &HeaderMap) -> Option<(String, String)> {
    let encoded = headers.get(AUTHORIZATION)?.as_bytes().strip_prefix(b"Basic ")?;
    let pair = String::from_utf8(base64::engine::general_purpose::STANDARD.decode(encoded).ok()?).ok()?;
    pair.split_once(':').map(|(user, password)| (user.into(), password.into()))
}

pub fn has_login(headers: &HeaderMap) -> bool {
    login_in(headers).is_some()
}

/// `None` chooses `auth`. For `auth-int`, RFC 7616 (3.4.3) takes the hash of the body, which is empty.
/// `http_auth` leaves out that step.
fn body_for(client: &DigestClient) -> Option<&'static [u8]> {
    match client.algorithm() {
        _ if client.qop() & Qop::Auth => None,
        Algorithm::Md5 => Some(b"d41d8cd98f00b204e9800998ecf8427e"),
        Algorithm::Sha256 => Some(b"e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"),
        Algorithm::Sha512Trunc256 => Some(b"c672b8d1ef56ed28ab87c3622c5114069bdd3ad7b8f9737498d0c01ecef0967a"),
        _ => None,
    }
}

impl Challenge {
    /// The first for Digest that can be answered, since servers name the one that they prefer first.
    pub fn of(refusal: &HeaderMap) -> Self {
        let lines = refusal.get_all(WWW_AUTHENTICATE).into_iter().flat_map(HeaderValue::to_str);
        let digest = lines.flat_map(parse_challenges).flatten().find_map(|it| DigestClient::try_from(&it).ok());
        digest.map_or(Self::Basic, |client| Self::Digest(client.into()))
    }

    /// Whether a request that answered `refused` may pass with this. `is_own` if it had met that one itself.
    pub fn improves_on(&self, refused: &Self, is_own: bool) -> bool {
        match (self, refused) {
            (Self::Basic, Self::Basic) => false,
            (Self::Digest(client), Self::Digest(_)) => !is_own || client.lock().stale(),
            _ => !is_own,
        }
    }

    pub fn answer(&self, headers: &mut HeaderMap, method: &Method, uri: &str) {
        let Self::Digest(client) = self else { return };
        let Some((username, password)) = &login_in(headers) else { return };
        let mut client = client.lock();
        let parameters = PasswordParams { username, password, uri, method: method.as_str(), body: body_for(&client) };
        headers.remove(AUTHORIZATION);
        if let Ok(Ok(mut value)) = client.respond(&parameters).map(HeaderValue::try_from) {
            value.set_sensitive(true);
            headers.insert(AUTHORIZATION, value);
        }
    }
}
