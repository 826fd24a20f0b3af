//! Carries any number of requests at once, and hands each its answer.
//!
//! Answers are taken off the socket as they come, read or not, so a slow reader holds up no other. What they can
//! make us hold is bounded by what was asked for.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use parking_lot::Mutex;
use russh::ChannelWriteHalf;
use russh::client::Msg;
use tokio::sync::{Notify, oneshot};
use tokio::time::{Instant, sleep};

use super::failures;
use super::packet::{self, Fields, Request};
use crate::model::{Failure, Result};
use crate::net::StallTimer;

/// The server's first packet has no id. It is filed under this one.
const GREETING: u32 = 0;

/// An open file or folder. Dropping it closes it, even if it was never taken out of its `Pending`.
pub struct Handle {
    pub channel: Arc<Channel>,
    pub id: Bytes,
}

impl Drop for Handle {
    fn drop(&mut self) {
        self.channel.enqueue(Request::Close(&self.id));
    }
}

pub enum Answer {
    Handle(Handle),
    /// With the packet's type.
    Other(u8, Fields),
}

type Receiver = oneshot::Receiver<Result<Answer>>;

pub struct Channel {
    state: Mutex<Requests>,
    has_output: Notify,
    has_failed: Notify,
}

struct Requests {
    output: BytesMut,
    last_id: u32,
    waiters: HashMap<u32, Waiter>,
    /// Since when the server has owed an answer and sent nothing.
    quiet_since: Instant,
    round_trip: Duration,
    /// Open or asked for, as the server will count them when it gets to the next request.
    handles: usize,
    failure: Option<Failure>,
}

struct Waiter {
    answer: oneshot::Sender<Result<Answer>>,
    sent: Instant,
    longest_answer: usize,
    opens: bool,
}

impl Channel {
    pub fn new() -> Arc<Self> {
        let state = Requests {
            output: BytesMut::new(),
            last_id: GREETING,
            waiters: HashMap::new(),
            quiet_since: Instant::now(),
            round_trip: Duration::MAX,
            handles: 0,
            failure: None,
        };
        Arc::new(Self { state: Mutex::new(state), has_output: Notify::new(), has_failed: Notify::new() })
    }

    pub fn greet(&self) -> Receiver {
        let mut state = self.state.lock();
        state.output.extend_from_slice(&packet::INIT);
        self.has_output.notify_one();
        state.expect(GREETING, packet::LONGEST, false)
    }

    /// Requests that are made before the task next waits go out together.
    pub fn enqueue(&self, request: Request<'_>) -> Receiver {
        let mut state = self.state.lock();
        let opens = matches!(request, Request::Open(_) | Request::OpenFolder(_));
        state.handles += usize::from(opens);
        state.handles -= usize::from(matches!(request, Request::Close(_)));
        let id = state.last_id.checked_add(1).unwrap_or(GREETING + 1);
        state.last_id = id;
        if state.output.is_empty() {
            self.has_output.notify_one();
        }
        request.encode(id, &mut state.output);
        state.expect(id, request.longest_answer(), opens)
    }

    /// Part of an answer has come, so the server is not silent.
    pub fn note_progress(&self) {
        self.state.lock().quiet_since = Instant::now();
    }

    pub fn deliver(self: &Arc<Self>, mut fields: Fields) -> Result<()> {
        let kind = fields.u8()?;
        let id = if kind == packet::VERSION { GREETING } else { fields.u32()? };
        let mut state = self.state.lock();
        let waiter = state.waiters.get(&id).ok_or_else(|| failures::bad_response("an answer to no request"))?;
        if fields.remaining() > waiter.longest_answer {
            return Err(failures::bad_response("more than was asked for"));
        }
        let (opens, latency) = (waiter.opens, state.quiet_since.duration_since(waiter.sent));
        let answer = if opens && kind == packet::HANDLE {
            let id = fields.string()?;
            Answer::Handle(Handle { channel: self.clone(), id })
        } else {
            state.handles -= usize::from(opens);
            Answer::Other(kind, fields)
        };
        state.round_trip = state.round_trip.min(latency);
        let waiter = state.waiters.remove(&id);
        // A handle that nobody wants any more closes itself, which takes the lock.
        drop(state);
        if let Some(waiter) = waiter {
            let _ = waiter.answer.send(Ok(answer));
        }
        Ok(())
    }

    /// Fails every request, now and later, with the first failure given.
    pub fn fail(&self, failure: Failure) {
        let mut state = self.state.lock();
        let failure = state.failure.get_or_insert(failure).clone();
        for (_, waiter) in state.waiters.drain() {
            let _ = waiter.answer.send(Err(failure.clone()));
        }
        self.has_failed.notify_waiters();
    }

    pub fn failure(&self) -> Option<Failure> {
        self.state.lock().failure.clone()
    }

    pub async fn failed(&self) -> Failure {
        loop {
            let notified = self.has_failed.notified();
            match self.failure() {
                Some(failure) => return failure,
                None => notified.await,
            }
        }
    }

    /// The shortest time in which any request was answered.
    pub fn round_trip(&self) -> Duration {
        self.state.lock().round_trip
    }

    pub fn handles(&self) -> usize {
        self.state.lock().handles
    }

    /// Writes requests and watches for silence, until the channel fails.
    pub async fn run(self: Arc<Self>, writer: ChannelWriteHalf<Msg>, stall_timeout: Duration) {
        tokio::select! {
            biased;
            _ = self.failed() => {}
            () = self.write(writer) => {}
            () = self.stall(stall_timeout) => self.fail(StallTimer::new(stall_timeout).failure()),
        }
    }

    /// Writing fails only once the connection has, and the transport knows why.
    async fn write(&self, writer: ChannelWriteHalf<Msg>) {
        loop {
            self.has_output.notified().await;
            let output = self.state.lock().output.split().freeze();
            let _ = writer.data_bytes(output).await;
        }
    }

    async fn stall(&self, timeout: Duration) {
        loop {
            let silence = {
                let state = self.state.lock();
                if state.waiters.is_empty() { Duration::ZERO } else { state.quiet_since.elapsed() }
            };
            if silence >= timeout && !silence.is_zero() {
                return;
            }
            sleep(timeout.saturating_sub(silence)).await;
        }
    }
}

impl Requests {
    fn expect(&mut self, id: u32, longest_answer: usize, opens: bool) -> Receiver {
        let (sent, (answer, receiver)) = (Instant::now(), oneshot::channel());
        if let Some(failure) = &self.failure {
            self.output.clear();
            let _ = answer.send(Err(failure.clone()));
            return receiver;
        }
        if self.waiters.is_empty() {
            self.quiet_since = sent;
        }
        self.waiters.insert(id, Waiter { answer, sent, longest_answer, opens });
        receiver
    }
}
