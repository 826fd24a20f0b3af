//! One socket, and a request and its answer on it.

use std::io::{self, ErrorKind};
use std::time::Duration;

use async_trait::async_trait;
use bytes::{Bytes, BytesMut};
use futures::FutureExt;
use http::{HeaderValue, StatusCode};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::sync::OwnedMutexGuard;

use super::Malformed;
use super::framing::Framing;
use super::head::{Head, write_request};
use crate::model::{Code, Failure, Fault, Result};
use crate::net::{StallTimer, Stream};
use crate::source::Body;
use crate::source::http::health::{Age, cut_short, unanswered};
use crate::source::http::request::Outgoing;
use crate::source::http::response::Response;

const SMALLEST_READ: usize = 8 * 1024;
const LARGEST_READ: usize = 256 * 1024;

pub enum Route {
    Direct,
    /// Requests go to a proxy, with the whole URL and these credentials.
    Proxy(Option<HeaderValue>),
}

pub struct Socket {
    route: Route,
    /// `None` once it has been used.
    age: Option<Age>,
    stall: StallTimer,
    wire: Wire,
}

impl Socket {
    pub fn new(stream: Box<dyn Stream>, route: Route, stall_timeout: Duration) -> Self {
        let wire = Wire { stream, request: Vec::new(), received: BytesMut::new(), read_size: SMALLEST_READ };
        Self { route, age: Some(Age::start()), stall: StallTimer::new(stall_timeout), wire }
    }
}

struct Wire {
    stream: Box<dyn Stream>,
    request: Vec<u8>,
    received: BytesMut,
    /// It doubles while reads fill it.
    read_size: usize,
}

impl Wire {
    /// Reads more bytes. False at the socket's end.
    async fn receive(&mut self) -> io::Result<bool> {
        let room = |received: &BytesMut| received.capacity() - received.len();
        // Bytes that were handed on may still hold the start of the buffer.
        if !self.received.try_reclaim(self.read_size) && room(&self.received) < SMALLEST_READ {
            self.received.reserve(self.read_size);
        }
        let count = self.stream.read_buf(&mut self.received).await?;
        if count >= self.read_size {
            self.read_size = LARGEST_READ.min(self.read_size * 2);
        }
        Ok(count > 0)
    }

    /// Whether nothing has come since the last answer, not even the socket's end.
    fn is_quiet(&mut self) -> bool {
        // This tells `PromptAcks` that the read is no wait for the rest of an answer.
        let _ = self.stream.flush().now_or_never();
        self.received.is_empty() && self.receive().now_or_never().is_none()
    }

    /// The outer error is the socket's.
    async fn exchange(&mut self) -> io::Result<std::result::Result<Head, Malformed>> {
        // A server that hangs up in mid-request may have said why, and otherwise the read fails too.
        if self.stream.write_all(&self.request).await.is_ok() {
            let _ = self.stream.flush().await;
        }
        while self.receive().await? {
            if let Some(head) = Head::take(&mut self.received).transpose() {
                return Ok(head);
            }
        }
        Err(closed())
    }

    async fn next_of_body(&mut self, framing: &mut Framing) -> io::Result<Option<Bytes>> {
        // One read may bring thousands of tiny chunks, and the thread has other work.
        tokio::task::coop::consume_budget().await;
        loop {
            let data = framing.take(&mut self.received).map_err(io::Error::other)?;
            if data.is_some() || framing.has_ended() {
                return Ok(data);
            }
            if !self.receive().await? {
                return if *framing == Framing::UntilClose { Ok(None) } else { Err(closed()) };
            }
        }
    }
}

fn closed() -> io::Error {
    io::Error::new(ErrorKind::UnexpectedEof, "the server closed the connection")
}

/// `None` if the request is to be repeated on another socket. This one goes back into `slot` at the body's end.
pub async fn send(
    slot: OwnedMutexGuard<Option<Socket>>,
    mut socket: Socket,
    outgoing: &Outgoing<'_>,
) -> Result<Option<Response>> {
    let Socket { route, age, stall, wire } = &mut socket;
    let is_new = age.take().is_some_and(|age| age.is_new());
    // What came while nothing was asked would be taken for the answer.
    if !is_new && !wire.is_quiet() {
        return Ok(None);
    }
    let (target, headers) = match route {
        Route::Direct => outgoing.to_http1(),
        Route::Proxy(credentials) => outgoing.to_proxy(credentials.as_ref()),
    };
    wire.request.clear();
    write_request(&outgoing.method, &target, &headers, &mut wire.request);
    let not_http = |error: Malformed| Failure::caused_by(Code::BadResponse, "The answer is not HTTP", &*error);
    let head = match stall.watch(wire.exchange()).await? {
        // A server may close an idle socket at any moment, and some say 408 as they do.
        Err(_) | Ok(Err(_) | Ok(Head { status: StatusCode::REQUEST_TIMEOUT, .. })) if !is_new => return Ok(None),
        answer => answer.map_err(|error| unanswered(&error, Fault::Crowded))?.map_err(not_http)?,
    };
    let (status, framing) = (head.status, head.framing(&outgoing.method).map_err(not_http)?);
    let keeps_alive = head.keeps_alive(&headers);
    let mut body = Http1Body { status, framing, keeps_alive, lease: Some((socket, slot)) };
    if framing.has_ended() {
        body.give_back();
    }
    Ok(Some(Response { status, headers: head.headers, body: Box::new(body) }))
}

struct Http1Body {
    status: StatusCode,
    framing: Framing,
    keeps_alive: bool,
    /// Dropped in this order, so that the socket is closed before another can be dialled.
    lease: Option<(Socket, OwnedMutexGuard<Option<Socket>>)>,
}

impl Http1Body {
    fn give_back(&mut self) {
        let Some((mut socket, mut slot)) = self.lease.take() else { return };
        if self.keeps_alive && self.framing.has_ended() {
            *slot = Some(socket);
        } else {
            // TLS says goodbye (RFC 9112, 9.8).
            let _ = socket.wire.stream.shutdown().now_or_never();
            drop(socket);
        }
    }
}

#[async_trait]
impl Body for Http1Body {
    async fn chunk(&mut self) -> Result<Option<Bytes>> {
        let Some((Socket { stall, wire, .. }, _)) = &mut self.lease else { return Ok(None) };
        let data = stall.watch(wire.next_of_body(&mut self.framing)).await;
        let data = data.and_then(|data| data.map_err(|error| cut_short(&error)));
        let data = data.map_err(|failure| failure.with_status(self.status.as_u16()))?;
        if data.is_none() || self.framing.has_ended() {
            self.give_back();
        }
        Ok(data)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tiny_chunks_let_other_tasks_run() {
        const CHUNKS: usize = 10_000;
        let mut wire = Socket::new(Box::new(tokio::io::empty()), Route::Direct, Duration::MAX).wire;
        wire.received.extend_from_slice(&b"1\r\na\r\n".repeat(CHUNKS));
        let mut framing = Framing::ChunkSize;
        let read_until_pause =
            async { (0..CHUNKS).map_while(|_| wire.next_of_body(&mut framing).now_or_never()).count() };
        let count = tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(read_until_pause);
        assert!((1..1000).contains(&count), "{count}");
    }
}
