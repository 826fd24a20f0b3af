//! The password that the user is asked for, when a server refuses a listed URL's user alone.

use http::header::AUTHORIZATION;
use http::{HeaderMap, StatusCode};

use super::client::Client;
use super::request::login_in_url;
use super::response::failure_of_status;
use crate::model::{Fault, Result};
use crate::net::{Account, Login, Questions, Turn};
use crate::source::Request;

/// As one request uses it.
pub struct AskedPassword<'a> {
    questions: &'a Questions,
    /// Whose it is, while the request does without.
    lacking: Option<Account>,
    pub text: Option<String>,
    turn: Turn,
}

impl<'a> AskedPassword<'a> {
    /// Until it has worked, it is sent only in answer to a 401, which shows that it is checked and in what form.
    /// Fails if it has been refused.
    pub async fn of(client: &'a Client, request: Request<'_>, from_hook: Option<&HeaderMap>) -> Result<Self> {
        let is_replaced = from_hook.is_some_and(|headers| headers.contains_key(AUTHORIZATION));
        let (questions, lacking) = (&*client.questions, lacking(client, request).filter(|_| !is_replaced));
        let mut asked = Self { questions, lacking, text: None, turn: Turn::default() };
        if let Some(account) = &asked.lacking
            && let Some(known) = questions.known_password(account.clone())
            && !questions.gate(account.clone()).turn().await?.is_alone()
        {
            (asked.lacking, asked.text) = (None, Some(known));
        }
        Ok(asked)
    }

    /// After a 401. Whether there is one now, and was none before.
    pub async fn ask(&mut self) -> Result<bool> {
        let Some(account) = self.lacking.clone() else { return Ok(false) };
        self.text = self.questions.password(account).await?;
        Ok(self.text.is_some())
    }

    /// Before it is sent. The request must hold no socket, which the one that goes first may need.
    pub async fn wait_for_turn(&mut self) -> Result<()> {
        if let Some(account) = self.lacking.take().filter(|_| self.text.is_some()) {
            self.turn = self.questions.gate(account).turn().await?;
        }
        Ok(())
    }

    /// With the request's last answer.
    pub fn judge(mut self, status: StatusCode) {
        if !self.turn.is_alone() {
            return;
        }
        let failure = failure_of_status(status.as_u16(), &HeaderMap::new());
        match failure.fault {
            _ if status == StatusCode::UNAUTHORIZED => self.turn.refuse(failure),
            // The server may not have looked at it.
            Fault::Busy { .. } | Fault::Transient => {}
            _ => self.turn.accept(),
        }
    }
}

/// No server can raise the question with a redirect to a URL that names a user.
fn lacking(client: &Client, request: Request<'_>) -> Option<Account> {
    let login = login_in_url(client, request).filter(|login| login.password.is_none())?;
    let listed = request.item.location.url().filter(|listed| listed.origin() == request.url.origin())?;
    let user = Login::of_url(listed)?.user.filter(|user| login.user.as_ref() == Some(user))?;
    Some(Account::new(listed.scheme(), listed.host_str()?, listed.port_or_known_default()?, &user))
}
