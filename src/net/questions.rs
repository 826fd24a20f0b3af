//! What a function of the user's is asked while connecting. Each question is put once, however many sockets wait for it.

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use parking_lot::Mutex;
use serde::Serialize;

use super::LoginGate;
use crate::model::{Code, Failure, Fault, Result};

/// What `askPassword` gets.
#[derive(Clone, Eq, Hash, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Account {
    pub scheme: String,
    pub host: String,
    pub port: u16,
    pub user: String,
    /// With SSH, one address may stand for several machines. These two tell them apart.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host_key_alias: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub via: Option<String>,
}

impl Account {
    pub fn new(scheme: &str, host: &str, port: u16, user: &[u8]) -> Self {
        let user = String::from_utf8_lossy(user).into_owned();
        Self { scheme: scheme.into(), host: host.into(), port, user, host_key_alias: None, via: None }
    }
}

/// What `confirmHostKey` gets.
#[derive(Clone, Eq, Hash, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct UnknownHostKey {
    pub host: String,
    pub port: u16,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host_key_alias: Option<String>,
    #[serde(rename = "type")]
    pub kind: String,
    pub fingerprint: String,
}

#[derive(Clone, Eq, Hash, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Question {
    AskPassword(Account),
    ConfirmHostKey(UnknownHostKey),
}

#[async_trait]
pub trait Asker: Send + Sync {
    /// `None` for a no. An error is the message of what the function threw.
    async fn ask(&self, question: &Question) -> std::result::Result<Option<String>, String>;
}

/// It is shared, so that a question stays open when the socket that raised it is given up.
type Answer = Shared<BoxFuture<'static, Result<Option<String>>>>;

/// Those of one pool, or of all the connections that are made by hand from one `connect`.
#[derive(Default)]
pub struct Answers {
    given: Mutex<HashMap<Question, Answer>>,
    gates: Mutex<HashMap<Account, LoginGate>>,
}

/// No socket should wait on an answer, since a server would not wait as long as a person may take.
#[derive(Default)]
pub struct Questions {
    asker: Option<Arc<dyn Asker>>,
    answers: Arc<Answers>,
}

impl Questions {
    pub fn new(asker: Option<Arc<dyn Asker>>, answers: Arc<Answers>) -> Self {
        // A `connect` may last as long as the process, so a function that has thrown gets another chance.
        answers.given.lock().retain(|_, answer| !matches!(answer.peek(), Some(Err(_))));
        Self { asker, answers }
    }

    /// What the server has said to the account's password, however a URL spells that account.
    pub fn gate(&self, account: Account) -> LoginGate {
        self.answers.gates.lock().entry(account).or_default().clone()
    }

    pub async fn password(&self, account: Account) -> Result<Option<String>> {
        self.ask(Question::AskPassword(account), Code::Login).await
    }

    /// The password, if it has been given already.
    pub fn known_password(&self, account: Account) -> Option<String> {
        self.answers.given.lock().get(&Question::AskPassword(account))?.peek()?.clone().ok()?
    }

    pub async fn confirm(&self, key: UnknownHostKey) -> Result<bool> {
        Ok(self.ask(Question::ConfirmHostKey(key), Code::HostKey).await?.is_some())
    }

    async fn ask(&self, question: Question, code: Code) -> Result<Option<String>> {
        let Some(asker) = self.asker.clone() else { return Ok(None) };
        let failed = move |thrown: String| {
            let message = format!("The function that was asked failed: {}", thrown.replace(char::is_control, " "));
            Failure::new(code, message).with_fault(Fault::Untrusted)
        };
        let key = question.clone();
        let put = || async move { asker.ask(&question).await.map_err(failed) }.boxed().shared();
        let answer = self.answers.given.lock().entry(key).or_insert_with(put).clone();
        answer.await
    }
}
