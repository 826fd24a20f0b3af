//! The password that the user is asked for, when a server refuses a listed URL's user alone.

use url::Url;

use super::client::Client;
use crate::model::Result;
use crate::net::{Account, Login};
use crate::source::Request;

/// Whose password `login` lacks. No server can raise the question with a redirect to a URL that names a user.
pub fn lacking(request: Request<'_>, login: &Login) -> Option<Account> {
    let is_own = |listed: &&Url| login.password.is_none() && listed.origin() == request.url.origin();
    let listed = request.item.location.url().filter(is_own)?;
    let user = Login::of_url(listed)?.user.filter(|user| login.user.as_ref() == Some(user))?;
    Some(Account {
        scheme: listed.scheme().to_owned(),
        host: listed.host_str()?.to_owned(),
        port: listed.port_or_known_default()?,
        user: String::from_utf8_lossy(&user).into_owned(),
    })
}

/// With the password, if the user has given it.
pub fn completed(client: &Client, request: Request<'_>, login: Login) -> Login {
    let asked = lacking(request, &login).and_then(|account| client.questions.known_password(account));
    Login { password: login.password.or(asked.map(String::into_bytes)), ..login }
}

/// Whether a request is worth repeating.
pub async fn is_given(client: &Client, account: Option<Account>) -> Result<bool> {
    let Some(account) = account else { return Ok(false) };
    Ok(client.questions.password(account).await?.is_some())
}
