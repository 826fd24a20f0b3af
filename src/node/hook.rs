//! `headers` as a function.

use std::sync::Arc;

use async_trait::async_trait;
use napi::Status;
use napi::bindgen_prelude::{FnArgs, Function};
use napi::threadsafe_function::{ThreadsafeFunction, ThreadsafeFunctionCallMode::NonBlocking};
use napi_derive::napi;
use tokio::sync::oneshot;
use url::Url;

use crate::source::HeadersHook;

type Question = FnArgs<(String, HeadersAnswer)>;
pub type HookFunction<'a> = Function<'a, Question, ()>;
type Outcome = Result<Vec<(String, String)>, String>;

#[napi]
pub struct HeadersAnswer {
    sender: Option<oneshot::Sender<Outcome>>,
}

#[napi]
impl HeadersAnswer {
    #[napi]
    pub fn give(&mut self, headers: Vec<(String, String)>) {
        self.sender.take().map(|sender| sender.send(Ok(headers)));
    }

    #[napi]
    pub fn refuse(&mut self, reason: String) {
        self.sender.take().map(|sender| sender.send(Err(reason)));
    }
}

/// Weak, since whatever waits for the answer keeps the process alive.
struct Hook(ThreadsafeFunction<Question, (), Question, Status, false, true>);

pub fn hook_of(function: HookFunction<'_>) -> napi::Result<Arc<dyn HeadersHook>> {
    Ok(Arc::new(Hook(function.build_threadsafe_function().weak::<true>().build()?)))
}

#[async_trait]
impl HeadersHook for Hook {
    async fn ask(&self, url: &Url) -> Outcome {
        let (sender, answer) = oneshot::channel();
        self.0.call(FnArgs::from((url.to_string(), HeadersAnswer { sender: Some(sender) })), NonBlocking);
        answer.await.unwrap_or_else(|_| Err("it never answered".into()))
    }
}
