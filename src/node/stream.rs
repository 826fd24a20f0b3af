//! What a built-in source's `Readable` reads from.

use std::sync::Arc;

use napi::bindgen_prelude::{BufferSlice, ToNapiValue};
use napi::{Env, sys};
use napi_derive::napi;
use tokio::runtime::Handle;
use tokio::sync::Mutex;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::callback::{Callback, call_back_with};
use crate::engine::Chunks;

/// Becomes a `Buffer` of V8's own. One that is lent to it would be freed much later.
pub struct Copied(Vec<u8>);

impl ToNapiValue for Copied {
    unsafe fn to_napi_value(env: sys::napi_env, bytes: Self) -> napi::Result<sys::napi_value> {
        let buffer = BufferSlice::copy_from(&Env::from_raw(env), bytes.0)?;
        // SAFETY: the caller vouches for `env`, and `buffer` was just made in it.
        unsafe { ToNapiValue::to_napi_value(env, buffer) }
    }
}

#[napi]
pub struct StreamReader {
    pub length: Option<f64>,
    thread: Handle,
    /// `None` once it is closed. The guard ends a read that is under way.
    open: Option<(Arc<Mutex<Chunks>>, CancellationToken, DropGuard)>,
}

impl From<Chunks> for StreamReader {
    fn from(chunks: Chunks) -> Self {
        let closed = CancellationToken::new();
        Self {
            length: chunks.length.map(|length| length as f64),
            thread: chunks.thread.clone(),
            open: Some((Arc::new(Mutex::new(chunks)), closed.clone(), closed.drop_guard())),
        }
    }
}

#[napi]
impl StreamReader {
    /// Calls back with what has arrived, or with `null` at the end.
    #[napi(ts_args_type = "done: (failure: FailureFields | null, bytes: Buffer | null) => void")]
    pub fn read(&self, done: Callback<'_, Option<Copied>>) -> napi::Result<()> {
        let Some((chunks, closed, _)) = &self.open else { return Ok(()) };
        let (chunks, closed) = (chunks.clone(), closed.clone());
        call_back_with(&self.thread, done, async move {
            let next = closed.run_until_cancelled(async { chunks.lock().await.next().await }).await;
            Ok(next.transpose()?.flatten().map(Copied))
        })
    }

    #[napi]
    pub fn close(&mut self) {
        self.open = None;
    }
}
