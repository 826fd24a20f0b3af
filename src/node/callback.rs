//! Work on a tokio thread that ends in a call of a JavaScript function.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures::FutureExt;
use napi::bindgen_prelude::{FnArgs, Function, JsValuesTupleIntoVec};
use napi::threadsafe_function::ThreadsafeFunctionCallMode::NonBlocking;
use parking_lot::Mutex;
use tokio::runtime::Handle;

use super::failure::FailureFields;
use crate::model::{Failure, Result};

pub type Callback<'a, T> = Function<'a, FnArgs<(Option<FailureFields>, Option<T>)>, ()>;

/// Runs `work` and calls back with its result. The process lives until then.
pub fn call_back_with<T: Send + 'static>(
    thread: &Handle,
    callback: Callback<'_, T>,
    work: impl Future<Output = Result<T>> + Send + 'static,
) -> napi::Result<()>
where
    FnArgs<(Option<FailureFields>, Option<T>)>: JsValuesTupleIntoVec,
{
    // The result waits here and not in the function's queue, which napi leaks when a worker ends.
    let outcome = Arc::new(Mutex::new((None, None)));
    let delivered = outcome.clone();
    let callback = callback
        .build_threadsafe_function::<()>()
        .build_callback(move |_| Ok(FnArgs::from(std::mem::take(&mut *delivered.lock()))))?;
    thread.spawn(async move {
        let result = AssertUnwindSafe(work).catch_unwind().await.unwrap_or_else(|panic| Err(Failure::of_panic(panic)));
        *outcome.lock() = result.map_or_else(|failure| (Some(failure.into()), None), |value| (None, Some(value)));
        callback.call((), NonBlocking)
    });
    Ok(())
}
