//! The threadsafe function through which every command of a run reaches JavaScript.

use std::sync::Arc;

use napi::bindgen_prelude::{Float64ArraySlice, FnArgs, Function, ToNapiValue};
use napi::threadsafe_function::{ThreadsafeFunction, ThreadsafeFunctionCallMode::NonBlocking};
use napi::{Env, Status, sys};

use super::values::FailureFields;
use super::wire;
use crate::driver::{self, Driver, Host, Notice};

/// Copied into a `Float64Array`. An external buffer would cost a finalizer for each batch.
pub struct Numbers(Vec<f64>);

impl ToNapiValue for Numbers {
    unsafe fn to_napi_value(env: sys::napi_env, numbers: Self) -> napi::Result<sys::napi_value> {
        let array = Float64ArraySlice::copy_from(&Env::from_raw(env), numbers.0)?;
        // SAFETY: the caller vouches for `env`, and `array` was just made in it.
        unsafe { ToNapiValue::to_napi_value(env, array) }
    }
}

type Batch = FnArgs<(Numbers, Option<Vec<FailureFields>>)>;
pub type Listener<'a> = Function<'a, Batch, ()>;

#[derive(Default)]
pub struct Mailbox {
    function: Option<ThreadsafeFunction<Vec<Notice>, (), Batch, Status, false>>,
    undelivered: usize,
    /// While the run gives way to the event loop: what is to be sent after that.
    held: Option<Vec<Notice>>,
}

impl Host for Mailbox {
    fn send(&mut self, notices: Vec<Notice>) {
        if let Some(held) = &mut self.held {
            return held.extend(notices);
        }
        // This fails only while the JavaScript thread is being torn down, which ends the run too.
        if self.function.as_ref().is_some_and(|function| function.call(notices, NonBlocking) == Status::Ok) {
            self.undelivered += 1;
        }
    }
}

impl Mailbox {
    pub fn open(driver: &Arc<Driver<Self>>, listener: Listener<'_>) -> napi::Result<()> {
        let weak = Arc::downgrade(driver);
        let function = listener.build_threadsafe_function::<Vec<Notice>>().build_callback(move |call| {
            if let Some(driver) = weak.upgrade() {
                driver.with_host(|mailbox, status| {
                    mailbox.undelivered -= 1;
                    mailbox.keep_alive(&call.env, &status)
                })?;
            }
            let (numbers, failures) = wire::encode(call.value);
            Ok(FnArgs::from((Numbers(numbers), Some(failures).filter(|failures| !failures.is_empty()))))
        })?;
        driver.with_host(|mailbox, _| {
            mailbox.function.get_or_insert(function);
        });
        Ok(())
    }

    /// Returns whether it was not paused already.
    pub fn pause(&mut self) -> bool {
        self.held.is_none() && self.held.replace(Vec::new()).is_none()
    }

    pub fn resume(&mut self) {
        if let Some(held) = self.held.take().filter(|held| !held.is_empty()) {
            self.send(held);
        }
    }

    /// Keeps the process alive only while Rust owes JavaScript a message. After the last one the
    /// function is released, since it holds the run's JavaScript half, which holds the run.
    #[expect(deprecated, reason = "napi has no other way to ref and unref one function")]
    pub fn keep_alive(&mut self, env: &Env, status: &driver::Status) -> napi::Result<()> {
        if status.is_settled && self.undelivered == 0 && self.held.is_none() {
            self.function = None;
        }
        match &mut self.function {
            Some(function) if self.undelivered > 0 || status.is_self_driven => function.refer(env),
            Some(function) => function.unref(env),
            None => Ok(()),
        }
    }
}
