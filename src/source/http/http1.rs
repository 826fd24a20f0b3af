//! One HTTP/1.1 socket. The task that uses it also pumps it, so dropping it closes it at once.

use std::future::poll_fn;
use std::pin::pin;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use futures::FutureExt;
use http::{HeaderValue, StatusCode};
use http_body_util::{BodyExt, Empty};
use hyper::body::{Body as _, Incoming};
use hyper::client::conn::http1::{Builder, Connection, SendRequest};
use hyper_util::rt::TokioIo;
use tokio::sync::OwnedMutexGuard;

use super::health::{Age, cut_short, unanswered};
use super::request::Outgoing;
use super::response::Response;
use crate::model::{Code, Failure, Fault, Result};
use crate::net::{StallTimer, Stream};
use crate::source::Body;

/// Also the limit on a response's headers.
const READ_BUFFER: usize = 256 * 1024;
const MOST_HEADERS: usize = 1000;

pub enum Route {
    Direct,
    /// Requests go to a proxy, with the whole URL and these credentials.
    Proxy(Option<HeaderValue>),
}

pub struct Socket {
    route: Route,
    /// `None` once it has been used.
    age: Option<Age>,
    sender: SendRequest<Empty<Bytes>>,
    pump: Pump,
}

type HyperConnection = Connection<TokioIo<Box<dyn Stream>>, Empty<Bytes>>;

struct Pump {
    connection: Option<Box<HyperConnection>>,
    stall: StallTimer,
}

impl Socket {
    pub async fn new(stream: Box<dyn Stream>, route: Route, stall_timeout: Duration) -> Result<Self> {
        let handshake = Builder::new()
            .max_headers(MOST_HEADERS)
            .ignore_invalid_headers_in_responses(true)
            // A request is one piece, which `send` takes in less time than `writev`.
            .writev(false)
            .title_case_headers(true)
            .allow_obsolete_multiline_headers_in_responses(true)
            .allow_spaces_after_header_name_in_responses(true)
            .max_buf_size(READ_BUFFER)
            .handshake(TokioIo::new(stream));
        let (sender, connection) = handshake.await.map_err(|error| unanswered(&error, Fault::Crowded))?;
        let pump = Pump { connection: Some(Box::new(connection)), stall: StallTimer::new(stall_timeout) };
        Ok(Self { route, age: Some(Age::start()), sender, pump })
    }
}

impl Pump {
    /// Moves the socket's bytes until `work` is done, or the server has been silent too long.
    async fn run<T>(&mut self, work: impl Future<Output = T>) -> Result<T> {
        let mut work = pin!(work);
        let pumped = poll_fn(|context| {
            // Only the connection moves `work` on, so that needs no waker of its own.
            let mut poll_work = || work.as_mut().poll(&mut Context::from_waker(Waker::noop()));
            if let Poll::Ready(output) = poll_work() {
                return Poll::Ready(output);
            }
            // hyper hands the connection's error to `work`, or ends it when dropped.
            self.connection.take_if(|connection| connection.poll_unpin(context).is_ready());
            poll_work()
        });
        self.stall.watch(pumped).await
    }
}

/// `None` if the request is to be repeated on another socket. This one goes back into `slot` at the body's end.
pub async fn send(
    slot: OwnedMutexGuard<Option<Socket>>,
    mut socket: Socket,
    outgoing: &Outgoing<'_>,
) -> Result<Option<Response>> {
    let request = match &socket.route {
        Route::Direct => outgoing.to_http1()?,
        Route::Proxy(credentials) => outgoing.to_proxy(credentials.as_ref())?,
    };
    let is_new = socket.age.take().is_some_and(|age| age.is_new());
    let exchange = async {
        socket.sender.ready().await?;
        socket.sender.send_request(request).await
    };
    let (head, incoming) = match socket.pump.run(exchange).await? {
        // A server may close an idle socket at any moment, and some say 408 as they do.
        Err(_) if !is_new => return Ok(None),
        Ok(response) if !is_new && response.status() == StatusCode::REQUEST_TIMEOUT => return Ok(None),
        Err(error) if error.is_parse() => {
            return Err(Failure::caused_by(Code::BadResponse, "The answer is not HTTP", &error));
        }
        response => response.map_err(|error| unanswered(&error, Fault::Crowded))?.into_parts(),
    };
    let mut body = Http1Body { incoming, status: head.status, lease: Some((socket, slot)) };
    if body.incoming.is_end_stream() {
        body.give_back();
    }
    Ok(Some(Response { status: head.status, headers: head.headers, body: Box::new(body) }))
}

struct Http1Body {
    incoming: Incoming,
    status: StatusCode,
    /// Dropped in this order, so that the socket is closed before another can be dialled.
    lease: Option<(Socket, OwnedMutexGuard<Option<Socket>>)>,
}

impl Http1Body {
    fn give_back(&mut self) {
        if let Some((socket, mut slot)) = self.lease.take()
            && socket.pump.connection.is_some()
        {
            *slot = Some(socket);
        }
    }
}

#[async_trait]
impl Body for Http1Body {
    async fn chunk(&mut self) -> Result<Option<Bytes>> {
        let status = self.status.as_u16();
        while let Some((socket, _)) = &mut self.lease {
            // One read may bring thousands of tiny chunks, and the thread has other work.
            tokio::task::coop::consume_budget().await;
            let frame = socket.pump.run(self.incoming.frame()).await.map_err(|failure| failure.with_status(status))?;
            let frame = frame.transpose().map_err(|error| cut_short(&error).with_status(status))?;
            if frame.is_none() || self.incoming.is_end_stream() {
                self.give_back();
            }
            if let Some(Ok(bytes)) = frame.map(|frame| frame.into_data()) {
                return Ok(Some(bytes));
            }
        }
        Ok(None)
    }
}
