//! What a built-in source's `Readable` reads from.

use std::sync::Arc;

use napi::bindgen_prelude::Buffer;
use napi_derive::napi;
use tokio::runtime::Handle;
use tokio::sync::Mutex;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::callback::{Callback, call_back_with};
use crate::engine::Chunks;

#[napi]
pub struct StreamReader {
    thread: Handle,
    /// `None` once it is closed. The guard ends a read that is under way.
    open: Option<(Arc<Mutex<Chunks>>, CancellationToken, DropGuard)>,
}

impl From<Chunks> for StreamReader {
    fn from(chunks: Chunks) -> Self {
        let closed = CancellationToken::new();
        Self {
            thread: chunks.thread.clone(),
            open: Some((Arc::new(Mutex::new(chunks)), closed.clone(), closed.drop_guard())),
        }
    }
}

#[napi]
impl StreamReader {
    /// Calls back with what has arrived, or with `null` at the end.
    #[napi(ts_args_type = "done: (failure: FailureFields | null, bytes: Buffer | null) => void")]
    pub fn read(&self, done: Callback<'_, Option<Buffer>>) -> napi::Result<()> {
        let Some((chunks, closed, _)) = &self.open else { return Ok(()) };
        let (chunks, closed) = (chunks.clone(), closed.clone());
        call_back_with(&self.thread, done, async move {
            let next = closed.run_until_cancelled(async { chunks.lock().await.next().await }).await;
            Ok(next.transpose()?.flatten().map(Buffer::from))
        })
    }

    #[napi]
    pub fn close(&mut self) {
        self.open = None;
    }
}
