//! One HTTP/2 socket: the task that moves its frames, and the windows that bound its memory.

use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use bytes::Bytes;
use futures::FutureExt;
use h2::client::{Builder, Connection, ResponseFuture, SendRequest};
use h2::{Ping, PingPong};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::health::{Age, Http2Health, unanswered};
use crate::model::{Fault, Result};
use crate::net::Stream;

/// Until the server tells its limit, which RFC 9113 advises to be at least this.
const ASSUMED_STREAMS: usize = 100;
const MOST_STREAMS: usize = 256;

const MIB: usize = 1024 * 1024;
/// The open streams share this. A window is what a stream may receive in a round trip, or hold unread.
const WINDOW_BUDGET: usize = 32 * MIB;
const SMALLEST_WINDOW: usize = MIB / 4;
const LARGEST_WINDOW: usize = 16 * MIB;
/// The bound on unread bytes. Streams that each filled their window before the next one made it
/// shrink hold 160 MiB at worst, so they never starve another.
const SOCKET_WINDOW: usize = 192 * MIB;

pub struct Multiplexer {
    pub health: Arc<Http2Health>,
    pub stall_timeout: Duration,
    /// Goes up whenever any stream receives something.
    pub activity: AtomicUsize,
    sender: SendRequest<Bytes>,
    state: Mutex<Streams>,
    closed: CancellationToken,
}

struct Streams {
    connection: Option<Connection<Box<dyn Stream>, Bytes>>,
    first_ping: Option<PingPong>,
    task: Waker,
    age: Age,
    is_retired: bool,
    requests: usize,
    streams: usize,
    window: usize,
    wanted_window: usize,
    /// What the user's limit on bytes allows.
    largest_window: usize,
}

/// A stream's place on the socket. A retired socket is closed with its last.
pub struct Seat {
    pub multiplexer: Arc<Multiplexer>,
    pub is_first: bool,
    /// Whether the socket had only just been opened, and had answered nothing.
    pub is_on_new_socket: bool,
}

impl Multiplexer {
    /// It does not wait for the server's settings, so the first requests go out with ours.
    pub async fn start(
        stream: Box<dyn Stream>,
        health: Arc<Http2Health>,
        stall_timeout: Duration,
    ) -> Result<Arc<Self>> {
        let handshake = Builder::new()
            .enable_push(false)
            .initial_max_send_streams(ASSUMED_STREAMS)
            .initial_window_size(SMALLEST_WINDOW as u32)
            .initial_connection_window_size(SOCKET_WINDOW as u32)
            .max_frame_size(SMALLEST_WINDOW as u32)
            .max_header_list_size(256 * 1024)
            // Frames still on their way to a dropped stream are expected, not an error.
            .max_concurrent_reset_streams(4 * MOST_STREAMS)
            .reset_stream_duration(stall_timeout)
            .handshake(stream);
        let (sender, mut connection) = handshake.await.map_err(|error| unanswered(&error, Fault::Crowded))?;
        let first_ping = connection.ping_pong().and_then(|mut ping| ping.send_ping(Ping::opaque()).ok().map(|()| ping));
        let state = Mutex::new(Streams {
            connection: Some(connection),
            first_ping,
            task: Waker::noop().clone(),
            age: Age::start(),
            is_retired: false,
            requests: 0,
            streams: 0,
            window: SMALLEST_WINDOW,
            wanted_window: SMALLEST_WINDOW,
            largest_window: usize::MAX,
        });
        let closed = CancellationToken::new();
        let this = Arc::new(Self { health, stall_timeout, activity: 0.into(), sender, state, closed });
        let driven = this.clone();
        tokio::spawn(async move {
            let _cancel_at_the_end = driven.closed.clone().drop_guard();
            poll_fn(|context| driven.state.lock().drive(context)).await;
        });
        Ok(this)
    }

    pub fn width(&self) -> usize {
        self.sender.current_max_send_streams().clamp(1, MOST_STREAMS)
    }

    pub fn takes_requests(&self) -> bool {
        !self.state.lock().is_retired
    }

    pub fn is_idle(&self) -> bool {
        self.state.lock().streams == 0
    }

    /// Whether some requests have not been sent yet, for the server's limit.
    pub fn has_queue(&self) -> bool {
        self.state.lock().streams > self.sender.current_max_send_streams()
    }

    /// Whether the server has shown that it speaks HTTP/2 at all.
    pub fn has_answered_ping(&self) -> bool {
        let mut state = self.state.lock();
        let context = &mut Context::from_waker(Waker::noop());
        state.first_ping.take_if(|ping| matches!(ping.poll_pong(context), Poll::Ready(Ok(_))));
        state.first_ping.is_none()
    }

    /// Takes no more requests, and closes the socket as soon as no stream is left.
    pub fn retire(&self) {
        let mut state = self.state.lock();
        state.is_retired = true;
        state.close_if_done();
    }

    pub async fn closed(&self) {
        self.closed.cancelled().await;
    }

    pub fn take_seat(self: Arc<Self>, most_ahead: u64) -> Seat {
        let mut state = self.state.lock();
        state.largest_window = most_ahead.try_into().unwrap_or(usize::MAX);
        (state.requests, state.streams) = (state.requests + 1, state.streams + 1);
        state.wanted_window = state.wanted_window.min(state.fair_window());
        let is_on_new_socket = self.activity.load(Relaxed) == 0 && state.age.is_new();
        let is_first = state.requests == 1;
        drop(state);
        Seat { multiplexer: self, is_first, is_on_new_socket }
    }

    pub fn send(&self, request: http::Request<()>) -> std::result::Result<ResponseFuture, h2::Error> {
        // A new handle queues its request if the server's limit is reached, where a used one would refuse.
        Ok(self.sender.clone().send_request(request, true)?.0)
    }

    /// Widens the windows to their share of the budget, if a body of `length` needs that.
    pub fn make_room_for(&self, length: u64) {
        if length > SMALLEST_WINDOW as u64 {
            let mut state = self.state.lock();
            if length > state.wanted_window as u64 && state.fair_window() > state.wanted_window {
                state.wanted_window = state.fair_window();
                state.task.wake_by_ref();
            }
        }
    }
}

impl Streams {
    fn fair_window(&self) -> usize {
        (WINDOW_BUDGET / self.streams.next_power_of_two())
            .clamp(SMALLEST_WINDOW, LARGEST_WINDOW)
            .min(self.largest_window)
    }

    fn drive(&mut self, context: &mut Context<'_>) -> Poll<()> {
        self.task.clone_from(context.waker());
        // A smaller window goes out ahead of the requests that it makes room for.
        self.announce_window();
        // Its error reaches every stream.
        while self.connection.as_mut().is_some_and(|connection| connection.poll_unpin(context).is_pending()) {
            if !self.announce_window() {
                return Poll::Pending;
            }
        }
        // If it ended unused, its first request is to find that out, since the server may be full.
        (self.connection, self.is_retired) = (None, self.is_retired || self.requests > 0);
        Poll::Ready(())
    }

    /// h2 refuses while the last change is unacknowledged.
    fn announce_window(&mut self) -> bool {
        let wanted = self.wanted_window;
        let is_announced = wanted != self.window
            && self.connection.as_mut().is_some_and(|socket| socket.set_initial_window_size(wanted as u32).is_ok());
        if is_announced {
            self.window = wanted;
        }
        is_announced
    }

    fn close_if_done(&mut self) {
        if self.is_retired && self.streams == 0 {
            self.connection = None;
            self.task.wake_by_ref();
        }
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        let mut state = self.multiplexer.state.lock();
        state.streams -= 1;
        state.close_if_done();
    }
}
