//! Items and failures as they cross between JavaScript and Rust.

use std::sync::Arc;
use std::time::Duration;

use napi::Either;
use napi::bindgen_prelude::{FnArgs, Function, JsValuesTupleIntoVec};
use napi::threadsafe_function::ThreadsafeFunctionCallMode::NonBlocking;
use napi_derive::napi;
use parking_lot::Mutex;
use tokio::runtime::Handle;

use super::wire;
use crate::failure::{self, Code, Failure};
use crate::item::Spec;
use crate::pool::Fault;

#[napi(object, object_to_js = false)]
pub struct ItemFields {
    pub url: String,
    pub path: Option<String>,
    pub sha256: Option<String>,
    /// Why the user's value is no item.
    pub problem: Option<String>,
}

pub fn parse_item(item: Either<String, ItemFields>) -> failure::Result<Spec> {
    match item {
        Either::A(url) => Spec::parse(&url, None, None),
        Either::B(ItemFields { problem: Some(problem), .. }) => Err(Failure::new(Code::InvalidItem, problem)),
        Either::B(fields) => Spec::parse(&fields.url, fields.path, fields.sha256.as_deref()),
    }
}

#[napi(object, object_from_js = false)]
pub struct FailureFields {
    pub code: &'static str,
    pub message: String,
    pub status: Option<u16>,
    pub system_code: Option<&'static str>,
    pub retry_after: Option<f64>,
    /// The event by which to report it to the scheduler.
    pub event: u8,
}

impl From<Failure> for FailureFields {
    fn from(failure: Failure) -> Self {
        let retry_after = match failure.fault {
            Fault::Busy { retry_after } if !retry_after.is_zero() => Some(retry_after.as_secs_f64() * 1000.0),
            _ => None,
        };
        let Failure { code, message, status, system_code, fault } = failure;
        Self { code: code.name(), message, status, system_code, retry_after, event: wire::event_of(fault) }
    }
}

/// Anything longer than a year, `Infinity` too, is as good as never.
pub fn milliseconds(count: f64) -> Duration {
    const YEAR: f64 = 365.0 * 86_400.0;
    Duration::try_from_secs_f64((count / 1000.0).clamp(0.0, YEAR)).unwrap_or_default()
}

pub type Callback<'a, T> = Function<'a, FnArgs<(Option<FailureFields>, Option<T>)>, ()>;

/// Runs `work` on a tokio thread and calls back with its result. The process lives until then.
pub fn call_back_with<T: Send + 'static>(
    thread: &Handle,
    callback: Callback<'_, T>,
    work: impl Future<Output = failure::Result<T>> + Send + 'static,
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
        let result = work.await;
        *outcome.lock() = result.map_or_else(|failure| (Some(failure.into()), None), |value| (None, Some(value)));
        callback.call((), NonBlocking)
    });
    Ok(())
}
