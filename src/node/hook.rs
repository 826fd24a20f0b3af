//! The user's functions that a source calls: `headers`, `askPassword` and `confirmHostKey`.

use std::sync::Arc;

use async_trait::async_trait;
use napi::Status;
use napi::bindgen_prelude::{FnArgs, Function};
use napi::threadsafe_function::{ThreadsafeFunction, ThreadsafeFunctionCallMode::NonBlocking};
use napi_derive::napi;
use serde::de::DeserializeOwned;
use tokio::sync::oneshot;
use url::Url;

use crate::net::{Answers, Asker, Question, Questions};
use crate::source::{HeadersHook, Hooks};

type Call = FnArgs<(String, HookAnswer)>;

#[napi(object, object_to_js = false)]
pub struct HookFunctions<'a> {
    #[napi(ts_type = "((url: string, answer: HookAnswer) => void) | undefined")]
    pub headers: Option<Function<'a, Call, ()>>,
    #[napi(ts_type = "((question: string, answer: HookAnswer) => void) | undefined")]
    pub ask: Option<Function<'a, Call, ()>>,
}

#[napi]
pub struct HookAnswer {
    sender: Option<oneshot::Sender<Result<String, String>>>,
}

#[napi]
impl HookAnswer {
    #[napi]
    pub fn give(&mut self, json: String) {
        self.sender.take().map(|sender| sender.send(Ok(json)));
    }

    #[napi]
    pub fn refuse(&mut self, reason: String) {
        self.sender.take().map(|sender| sender.send(Err(reason)));
    }
}

/// Weak, since whatever waits for the answer keeps the process alive.
struct Hook(ThreadsafeFunction<Call, (), Call, Status, false, true>);

pub fn hooks_of(functions: Option<HookFunctions<'_>>, answers: Arc<Answers>) -> napi::Result<Hooks> {
    let (headers, ask) = functions.map_or((None, None), |it| (it.headers, it.ask));
    Ok(Hooks {
        headers: headers.map(Hook::new).transpose()?.map(|hook| hook as _),
        questions: Arc::new(Questions::new(ask.map(Hook::new).transpose()?.map(|hook| hook as _), answers)),
    })
}

impl Hook {
    fn new(function: Function<'_, Call, ()>) -> napi::Result<Arc<Self>> {
        Ok(Arc::new(Self(function.build_threadsafe_function().weak::<true>().build()?)))
    }

    async fn call<T: DeserializeOwned>(&self, argument: String) -> Result<T, String> {
        let (sender, answer) = oneshot::channel();
        self.0.call(FnArgs::from((argument, HookAnswer { sender: Some(sender) })), NonBlocking);
        let json = answer.await.unwrap_or_else(|_| Err("it never answered".into()))?;
        // serde's own message might show a secret.
        serde_json::from_str(&json).map_err(|_| "its answer cannot be read".into())
    }
}

#[async_trait]
impl HeadersHook for Hook {
    async fn ask(&self, url: &Url) -> Result<Vec<(String, String)>, String> {
        self.call(url.to_string()).await
    }
}

#[async_trait]
impl Asker for Hook {
    async fn ask(&self, question: &Question) -> Result<Option<String>, String> {
        self.call(serde_json::to_string(question).map_err(|error| error.to_string())?).await
    }
}
