//! The threadsafe function through which every command of a run reaches JavaScript.

use std::sync::Arc;

use napi::bindgen_prelude::{Float64ArraySlice, FnArgs, Function, ToNapiValue};
use napi::threadsafe_function::{ThreadsafeFunction, ThreadsafeFunctionCallMode::NonBlocking};
use napi::{Env, Status, sys};

use super::details::Detail;
use super::wire;
use crate::engine::{self, Driver, Host, Notice};

/// Copied into a `Float64Array`. An external buffer would cost a finalizer for each batch.
pub struct Numbers(Vec<f64>);

impl ToNapiValue for Numbers {
    unsafe fn to_napi_value(env: sys::napi_env, numbers: Self) -> napi::Result<sys::napi_value> {
        let array = Float64ArraySlice::copy_from(&Env::from_raw(env), numbers.0)?;
        // SAFETY: the caller vouches for `env`, and `array` was just made in it.
        unsafe { ToNapiValue::to_napi_value(env, array) }
    }
}

type Batch = FnArgs<(Numbers, Option<Vec<Detail>>)>;
pub type Listener<'a> = Function<'a, Batch, ()>;

#[derive(Default)]
pub struct Mailbox {
    function: Option<ThreadsafeFunction<(), (), Batch, Status, false>>,
    /// These wait here and not in the function's queue, which napi leaks when a worker ends.
    undelivered: Vec<Notice>,
    is_called: bool,
    /// While the run gives way to the event loop.
    is_paused: bool,
}

impl Host for Mailbox {
    fn send(&mut self, notices: &mut Vec<Notice>) {
        if self.undelivered.is_empty() {
            std::mem::swap(&mut self.undelivered, notices);
        }
        self.undelivered.append(notices);
        self.call();
    }
}

impl Mailbox {
    pub fn open(driver: &Arc<Driver<Self>>, listener: Listener<'_>) -> napi::Result<()> {
        let weak = Arc::downgrade(driver);
        let function = listener.build_threadsafe_function::<()>().build_callback(move |call| {
            let take = |mailbox: &mut Self, status| {
                let notices = std::mem::take(&mut mailbox.undelivered);
                mailbox.is_called = false;
                mailbox.keep_alive(&call.env, &status).map(|()| notices)
            };
            let notices = weak.upgrade().map(|driver| driver.with_host(take)).transpose()?;
            let (numbers, details) = wire::encode(notices.unwrap_or_default());
            Ok(FnArgs::from((Numbers(numbers), Some(details).filter(|details| !details.is_empty()))))
        })?;
        driver.with_host(|mailbox, _| {
            mailbox.function.get_or_insert(function);
        });
        Ok(())
    }

    /// Returns whether it was not paused already.
    pub fn pause(&mut self) -> bool {
        !std::mem::replace(&mut self.is_paused, true)
    }

    pub fn resume(&mut self) {
        self.is_paused = false;
        self.call();
    }

    fn call(&mut self) {
        if let Some(function) = &self.function
            && !(self.is_called || self.is_paused || self.undelivered.is_empty())
        {
            // This fails only while the JavaScript thread is being torn down, which ends the run too.
            self.is_called = function.call((), NonBlocking) == Status::Ok;
        }
    }

    /// Keeps the process alive only while Rust owes JavaScript a message. After the last one the
    /// function is released, since it holds the run's JavaScript half, which holds the run.
    #[expect(deprecated, reason = "napi has no other way to ref and unref one function")]
    pub fn keep_alive(&mut self, env: &Env, status: &engine::Status) -> napi::Result<()> {
        if status.is_settled && self.undelivered.is_empty() {
            self.function = None;
        }
        match &mut self.function {
            Some(function) if self.is_called || status.is_self_driven => function.refer(env),
            Some(function) => function.unref(env),
            None => Ok(()),
        }
    }
}
