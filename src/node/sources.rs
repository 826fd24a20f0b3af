//! `http()`, `ftp()`, `sftp()` and `fromUrls()`.

use std::sync::Arc;

use napi::Either;
use napi::bindgen_prelude::Buffer;
use napi_derive::napi;
use tokio::runtime::Handle;
use tokio::sync::{Mutex, mpsc};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::callback::{Callback, call_back_with};
use super::hook::{HookFunctions, hooks_of};
use super::item::{self, ItemFields};
use super::stream::StreamReader;
use crate::engine::{DirectConnection, threads};
use crate::model::{Failure, Result};
use crate::net::Answers;
use crate::source;

/// The settings of one `connect` function.
#[napi]
#[derive(Default)]
pub struct Sources {
    all: source::Sources,
    /// For the connections that are made by hand.
    answers: Arc<Answers>,
}

#[napi]
impl Sources {
    #[napi(constructor)]
    pub fn new() -> Self {
        Self::default()
    }

    #[napi]
    pub fn add(&mut self, name: String, settings: String) -> napi::Result<()> {
        self.all.add(&name, &settings).map_err(napi::Error::from_reason)
    }

    fn for_new_connection(&self, hooks: Option<HookFunctions<'_>>) -> napi::Result<source::Sources> {
        Ok(self.all.for_new_connection(&hooks_of(hooks, self.answers.clone())?))
    }

    pub(super) fn for_new_pool(&self, hooks: Option<HookFunctions<'_>>) -> napi::Result<source::Sources> {
        Ok(self.all.for_new_pool(&hooks_of(hooks, Arc::default())?))
    }
}

/// What a built-in `connect` gives when it is called by hand.
#[napi]
pub struct ManualConnection {
    thread: Handle,
    connection: Arc<Mutex<Option<DirectConnection>>>,
    closed: CancellationToken,
    /// This object goes when its thread ends, and then no download may go on.
    _guard: DropGuard,
}

#[napi]
impl ManualConnection {
    #[napi(constructor)]
    pub fn new(sources: &Sources, hooks: Option<HookFunctions<'_>>) -> napi::Result<Self> {
        let connection = Arc::new(Mutex::new(Some(DirectConnection::new(sources.for_new_connection(hooks)?))));
        let closed = CancellationToken::new();
        Ok(Self { thread: threads::worker()?, connection, _guard: closed.clone().drop_guard(), closed })
    }

    #[napi(
        ts_args_type = "item: string | ItemFields, limit: number, done: (failure: FailureFields | null, bytes: Buffer) => void"
    )]
    pub fn download(
        &self,
        item: Either<String, ItemFields>,
        limit: u32,
        done: Callback<'_, Buffer>,
    ) -> napi::Result<()> {
        let connection = self.connection.clone();
        let download = self.until_closed(async move {
            let item = item::parse_file(item)?;
            connection.lock().await.as_mut().ok_or_else(Failure::closed)?.collect(&item, limit as usize).await
        });
        call_back_with(&self.thread, done, async { download.await.map(Buffer::from) })
    }

    #[napi(
        ts_args_type = "item: string | ItemFields, done: (failure: FailureFields | null, reader: StreamReader) => void"
    )]
    pub fn stream(&self, item: Either<String, ItemFields>, done: Callback<'_, StreamReader>) -> napi::Result<()> {
        let (connection, (sender, mut handed_over)) = (self.connection.clone(), mpsc::unbounded_channel());
        let transfer = self.thread.spawn(self.until_closed(async move {
            let (item, hand_over) = (item::parse_file(item)?, |chunks| drop(sender.send(chunks)));
            connection.lock().await.as_mut().ok_or_else(Failure::closed)?.stream(&item, &hand_over).await
        }));
        call_back_with(&self.thread, done, async move {
            match handed_over.recv().await {
                Some(chunks) => Ok(chunks.into()),
                None => Err(transfer.await.ok().and_then(Result::err).unwrap_or_else(Failure::closed)),
            }
        })
    }

    #[napi(ts_args_type = "done: () => void")]
    pub fn close(&self, done: Callback<'_, ()>) -> napi::Result<()> {
        self.closed.cancel();
        let connection = self.connection.clone();
        call_back_with(&self.thread, done, async move {
            if let Some(mut connection) = connection.lock().await.take() {
                connection.close().await;
            }
            Ok(())
        })
    }

    fn until_closed<T, F: Future<Output = Result<T>>>(&self, work: F) -> impl Future<Output = Result<T>> + use<T, F> {
        let work = self.closed.clone().run_until_cancelled_owned(work);
        async { work.await.unwrap_or_else(|| Err(Failure::closed())) }
    }
}
