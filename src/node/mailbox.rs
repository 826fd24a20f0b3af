//! The threadsafe function through which every command of a pool reaches JavaScript.

use std::sync::Arc;

use napi::bindgen_prelude::{FnArgs, Function, Unknown};
use napi::threadsafe_function::{ThreadsafeFunction, ThreadsafeFunctionCallMode::NonBlocking};
use napi::{Env, Status};

use super::command_array::CommandArray;
use super::details::Detail;
use super::wire;
use crate::engine::{self, Driver, Host, Notice};

type Batch = FnArgs<(Unknown<'static>, Option<Vec<Detail>>)>;
pub type Listener<'a> = Function<'a, Batch, ()>;

#[derive(Default)]
pub struct Mailbox {
    function: Option<ThreadsafeFunction<(), (), Batch, Status, false>>,
    /// These wait here and not in the function's queue, which napi leaks when a worker ends.
    undelivered: Vec<Notice>,
    is_called: bool,
    /// While the pool gives way to the event loop.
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
        let (weak, mut commands) = (Arc::downgrade(driver), CommandArray::default());
        let function = listener.build_threadsafe_function::<()>().build_callback(move |call| {
            let take = |mailbox: &mut Self, status: engine::Status<'_>| {
                let notices = std::mem::take(&mut mailbox.undelivered);
                mailbox.is_called = false;
                mailbox.keep_alive(&call.env, &status).map(|()| notices)
            };
            let notices = weak.upgrade().map(|driver| driver.with_host(take)).transpose()?;
            let (numbers, details) = wire::encode(notices.unwrap_or_default());
            Ok(FnArgs::from((commands.fill(&call.env, &numbers)?, Some(details).filter(|details| !details.is_empty()))))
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
    /// function is released, since it holds the pool's JavaScript half, which holds the pool.
    #[expect(deprecated, reason = "napi has no other way to ref and unref one function")]
    pub fn keep_alive(&mut self, env: &Env, status: &engine::Status<'_>) -> napi::Result<()> {
        if status.has_ended && self.undelivered.is_empty() {
            self.function = None;
        }
        match &mut self.function {
            Some(function) if self.is_called || status.is_self_driven => function.refer(env),
            Some(function) => function.unref(env),
            None => Ok(()),
        }
    }
}
