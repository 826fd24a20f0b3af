//! What the sessions of one endpoint share.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::model::{Failure, Result, Zone};
use crate::net::{Account, Dialer, Login, Questions, Turn};
use crate::source::Endpoint;

pub fn default_port(scheme: &str) -> u16 {
    if scheme == "ftps" { 990 } else { 21 }
}

pub struct FtpServer {
    pub dialer: Arc<Dialer>,
    pub scheme: String,
    pub host: String,
    pub port: u16,
    pub user: Vec<u8>,
    password: Option<Vec<u8>>,
    questions: Arc<Questions>,
    pub known: Mutex<Known>,
}

/// What the server has shown of itself in this run. `None` is not known yet.
#[derive(Default)]
pub struct Known {
    pub has_logged_in: bool,
    /// Whether USER is answered by asking for a password.
    pub wants_password: bool,
    /// Of a password that has never worked, which is then not sent again.
    pub refusal: Option<Failure>,
    /// Whether it answers, in order, commands that are sent together.
    pub pipelines: Option<bool>,
    /// Whether a command that is sent behind a transfer waits for that to end. Elsewhere an EPSV would end it.
    pub queues: Option<bool>,
    pub has_epsv: Option<bool>,
    pub has_mlsd: Option<bool>,
    /// Whether LIST takes `-a`, without which many servers leave out names that start with a dot.
    pub has_list_all: Option<bool>,
    pub refuses_rest: bool,
    /// Whether it reads commands as Telnet, where byte 255 has to be doubled.
    pub speaks_telnet: Option<bool>,
}

impl FtpServer {
    pub fn new(dialer: Arc<Dialer>, questions: Arc<Questions>, endpoint: &Endpoint) -> Self {
        let Endpoint { scheme, host, port, user, password, is_foreign } = endpoint.clone();
        let Login { user, password } = dialer.login(&host, Login { user, password }, is_foreign);
        let user = user.unwrap_or_else(|| "anonymous".into());
        let is_anonymous = user.eq_ignore_ascii_case(b"anonymous") || user.eq_ignore_ascii_case(b"ftp");
        let password = password.or_else(|| is_anonymous.then(|| "ftp@example.com".into()));
        let port = port.unwrap_or(default_port(&scheme));
        Self { dialer, scheme, host, port, user, password, questions, known: Mutex::default() }
    }

    pub fn password(&self) -> Option<Vec<u8>> {
        self.password.clone().or_else(|| self.questions.known_password(self.account()).map(String::into_bytes))
    }

    /// Whether the user gives one.
    pub async fn ask_for_password(&self) -> Result<bool> {
        Ok(self.questions.password(self.account()).await?.is_some())
    }

    /// Other URLs and connections may have been given the same answer.
    pub async fn turn_for_asked_password(&self) -> Result<Turn> {
        let is_asked = self.password.is_none() && self.password().is_some();
        if is_asked { self.questions.gate(self.account()).turn().await } else { Ok(Turn::default()) }
    }

    fn account(&self) -> Account {
        Account::new(&self.scheme, &self.host, self.port, &self.user)
    }

    /// RFC 3659 asks for UTC, but servers from before it may give any time in their own zone.
    pub fn zone(&self) -> Zone {
        if self.known.lock().has_mlsd == Some(true) { Zone::Utc } else { Zone::Unknown }
    }

    /// True for one caller, who is to find out whether the server queues. Until then it is taken not to.
    pub fn claim_probe(&self) -> bool {
        let mut known = self.known.lock();
        let is_due = known.pipelines == Some(true) && known.queues.is_none();
        if is_due {
            known.queues = Some(false);
        }
        is_due
    }

    pub fn pipelines(&self) -> bool {
        self.known.lock().pipelines == Some(true)
    }
}
