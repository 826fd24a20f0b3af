//! One HTTP/2 stream, and what to do when it ends badly.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use h2::{Reason, RecvStream};

use super::health::{cut_short, unanswered};
use super::multiplexer::{Multiplexer, Seat};
use super::request::Outgoing;
use super::response::Response;
use super::version;
use crate::model::{Code, Failure, Fault, Result};
use crate::net::StallTimer;
use crate::source::Body;

/// After this many refusals of one request, the server has a lower limit than it says.
const MOST_REFUSALS: u32 = 5;
/// Sockets that may break under one request, which may be what breaks them.
const MOST_LOST_SOCKETS: u32 = 2;
/// On a slow link a stream waits its turn behind the others, for at most this many stall timeouts.
const MOST_TURNS: u32 = 10;

/// What has happened to one request so far.
#[derive(Default)]
pub struct Setbacks {
    refusals: u32,
    lost_sockets: u32,
}

/// `None` if the request is to be repeated, on whichever socket then takes requests.
pub async fn send(
    multiplexer: Arc<Multiplexer>,
    outgoing: &Outgoing<'_>,
    setbacks: &mut Setbacks,
) -> Result<Option<Response>> {
    let request = outgoing.to_http2()?;
    let mut stall = StallTimer::new(multiplexer.stall_timeout);
    let seat = multiplexer.take_seat(outgoing.request.pacer.most_ahead());
    let multiplexer = &*seat.multiplexer;
    let exchange = async { multiplexer.send(request)?.await };
    let (head, stream) = match watch(multiplexer, &mut stall, exchange).await {
        Ok(Ok(response)) => response.into_parts(),
        Ok(Err(error)) => return recover(&error, &seat, setbacks).map(|()| None),
        Err(timeout) if !multiplexer.health.has_answered() && !multiplexer.has_answered_ping() => {
            multiplexer.health.mark_broken();
            return if multiplexer.health.is_broken() { Ok(None) } else { Err(timeout) };
        }
        Err(timeout) => return Err(timeout),
    };
    multiplexer.health.mark_answered();
    multiplexer.activity.fetch_add(1, Relaxed);
    let length = version::content_length(&head.headers).filter(|_| !stream.is_end_stream()).unwrap_or(0);
    multiplexer.make_room_for(length);
    let body = Http2Body { stream, stall, status: head.status.as_u16(), length, received: 0, seat: Some(seat) };
    Ok(Some(Response { status: head.status, headers: head.headers, body: Box::new(body) }))
}

async fn watch<T>(multiplexer: &Multiplexer, stall: &mut StallTimer, work: impl Future<Output = T>) -> Result<T> {
    let mut work = pin!(work);
    let mut turns = 0;
    loop {
        let activity = multiplexer.activity.load(Relaxed);
        let outcome = stall.watch(work.as_mut()).await;
        if outcome.is_ok() {
            return outcome;
        }
        if multiplexer.activity.load(Relaxed) == activity {
            // The socket itself may be dead.
            multiplexer.retire();
            return outcome;
        }
        turns += u32::from(!multiplexer.has_queue());
        if turns == MOST_TURNS {
            return outcome;
        }
    }
}

/// Decides on a request that got no answer. `Ok` is to repeat it.
fn recover(error: &h2::Error, seat: &Seat, setbacks: &mut Setbacks) -> Result<()> {
    let (multiplexer, health) = (&seat.multiplexer, &seat.multiplexer.health);
    if !error.is_reset() {
        multiplexer.retire();
    }
    let busy = || {
        let failure = Failure::caused_by(Code::ServerBusy, "The server refused the request", error);
        Err(failure.with_fault(Fault::Busy { retry_after: Duration::ZERO }))
    };
    let is_turned_away = error.is_remote()
        && (error.reason() == Some(Reason::REFUSED_STREAM)
            || (error.is_go_away() && error.reason() == Some(Reason::NO_ERROR)));
    if is_turned_away {
        // A socket that takes not even one request would be replaced for ever.
        if seat.is_first && (seat.is_on_new_socket || error.is_reset()) {
            multiplexer.retire();
            health.strike();
            setbacks.refusals += u32::from(!health.is_broken());
        } else if error.is_reset() {
            setbacks.refusals += 1;
        }
        return if setbacks.refusals < MOST_REFUSALS { Ok(()) } else { busy() };
    }
    if error.is_remote() && error.reason() == Some(Reason::ENHANCE_YOUR_CALM) && health.has_answered() {
        return busy();
    }
    let is_hung_up = !error.is_reset() && seat.is_on_new_socket;
    let failure = unanswered(cause_of(error), if is_hung_up { Fault::Crowded } else { Fault::Transient });
    if failure.code == Code::Tls {
        return Err(failure);
    }
    if shows_broken(error) || (!health.has_answered() && (is_hung_up || error.is_reset())) {
        health.mark_broken();
        return if health.is_broken() { Ok(()) } else { Err(failure) };
    }
    if error.is_reset() {
        health.strike();
        return if health.is_broken() { Ok(()) } else { Err(failure) };
    }
    setbacks.lost_sockets += 1;
    if is_hung_up || setbacks.lost_sockets > MOST_LOST_SOCKETS { Err(failure) } else { Ok(()) }
}

/// Whether one side found that the other breaks the protocol, or the server asks for HTTP/1.1.
fn shows_broken(error: &h2::Error) -> bool {
    const REASONS: [Reason; 6] = [
        Reason::COMPRESSION_ERROR,
        Reason::FLOW_CONTROL_ERROR,
        Reason::FRAME_SIZE_ERROR,
        Reason::HTTP_1_1_REQUIRED,
        Reason::INADEQUATE_SECURITY,
        Reason::PROTOCOL_ERROR,
    ];
    error.reason().is_some_and(|reason| REASONS.contains(&reason))
}

fn cause_of(error: &h2::Error) -> &(dyn std::error::Error + 'static) {
    error.get_io().map_or(error, |error| error)
}

struct Http2Body {
    stream: RecvStream,
    stall: StallTimer,
    status: u16,
    /// As announced, or 0.
    length: u64,
    received: u64,
    /// Given up at the body's end.
    seat: Option<Seat>,
}

#[async_trait]
impl Body for Http2Body {
    async fn chunk(&mut self) -> Result<Option<Bytes>> {
        while let Some(Seat { multiplexer, .. }) = &self.seat {
            let data = watch(multiplexer, &mut self.stall, self.stream.data()).await;
            // Node's server resets a stream in place of ending it, if the last bytes used up the window.
            let is_whole = self.length > 0 && self.received == self.length;
            let is_end = |data: &std::result::Result<_, h2::Error>| {
                is_whole && data.as_ref().is_err_and(|error| error.reason() == Some(Reason::NO_ERROR))
            };
            let data = data.map_err(|timeout| timeout.with_status(self.status))?.filter(|data| !is_end(data));
            let data = data.transpose().map_err(|error| {
                if shows_broken(&error) {
                    multiplexer.health.mark_broken();
                } else if error.is_reset() {
                    multiplexer.health.strike();
                }
                cut_short(cause_of(&error)).with_status(self.status)
            })?;
            let count = data.as_ref().map_or(0, Bytes::len);
            // It fails only for more than was received.
            let _ = self.stream.flow_control().release_capacity(count);
            self.received += count as u64;
            multiplexer.activity.fetch_add(1, Relaxed);
            if data.is_none() || self.stream.is_end_stream() {
                multiplexer.health.mark_completed();
                self.seat = None;
            } else {
                multiplexer.make_room_for(if self.length > 0 { self.length } else { 4 * self.received });
            }
            if count > 0 {
                return Ok(data);
            }
        }
        Ok(None)
    }
}
