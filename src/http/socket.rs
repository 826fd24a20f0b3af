//! One HTTP/1.1 socket. The task that uses it also pumps it, so dropping it closes it at once.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::task::Poll;
use std::time::Duration;

use bytes::Bytes;
use futures::FutureExt;
use http_body_util::{BodyExt, Empty};
use hyper::body::{Frame, Incoming};
use hyper::client::conn::http1::{Builder, Connection, SendRequest};
use hyper::header::HeaderValue;
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::time::{Instant, Sleep};

use crate::failure::{Code, Failure, Result};
use crate::pool::Fault;

/// Also the limit on a response's headers.
const READ_BUFFER: usize = 256 * 1024;

pub trait Stream: AsyncRead + AsyncWrite + Send + Unpin + 'static {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin + 'static> Stream for T {}

pub enum Route {
    Direct,
    /// Requests go to a proxy, with the whole URL and these credentials.
    Proxy(Option<HeaderValue>),
}

pub struct Socket {
    pub route: Route,
    sender: SendRequest<Empty<Bytes>>,
    pump: Pump,
}

type HyperConnection = Connection<TokioIo<Box<dyn Stream>>, Empty<Bytes>>;

struct Pump {
    connection: Option<Box<HyperConnection>>,
    stall: Pin<Box<Sleep>>,
    stall_timeout: Duration,
}

impl Socket {
    pub async fn new(stream: Box<dyn Stream>, route: Route, stall_timeout: Duration) -> hyper::Result<Self> {
        let (sender, connection) =
            Builder::new().title_case_headers(true).max_buf_size(READ_BUFFER).handshake(TokioIo::new(stream)).await?;
        let stall = Box::pin(tokio::time::sleep(stall_timeout));
        Ok(Self { route, sender, pump: Pump { connection: Some(Box::new(connection)), stall, stall_timeout } })
    }

    pub fn is_open(&self) -> bool {
        self.pump.connection.is_some()
    }

    pub async fn send(&mut self, request: Request<Empty<Bytes>>) -> Result<Response<Incoming>> {
        let exchange = async {
            self.sender.ready().await?;
            self.sender.send_request(request).await
        };
        self.pump.run(exchange).await?.map_err(|error| {
            if error.is_parse() {
                return Failure::caused_by(Code::BadResponse, "The answer is not HTTP", &error);
            }
            lost("The connection ended without an answer", &error)
        })
    }

    pub async fn frame(&mut self, body: &mut Incoming) -> Result<Option<Frame<Bytes>>> {
        self.pump.run(body.frame()).await?.transpose().map_err(|error| lost("The file was cut short", &error))
    }
}

fn lost(context: &str, error: &hyper::Error) -> Failure {
    Failure::caused_by(Code::ConnectionLost, context, error).with_fault(Fault::Transient)
}

impl Pump {
    /// Moves the socket's bytes until `work` is done, or the server has been silent too long.
    async fn run<T>(&mut self, work: impl Future<Output = T>) -> Result<T> {
        let mut work = pin!(work);
        let mut is_timing = false;
        poll_fn(|context| {
            if let Poll::Ready(output) = work.as_mut().poll(context) {
                return Poll::Ready(Ok(output));
            }
            // hyper hands the connection's error to `work`, or wakes it when dropped.
            self.connection.take_if(|connection| connection.poll_unpin(context).is_ready());
            if let Poll::Ready(output) = work.as_mut().poll(context) {
                return Poll::Ready(Ok(output));
            }
            if !std::mem::replace(&mut is_timing, true) {
                self.stall.as_mut().reset(Instant::now() + self.stall_timeout);
            }
            self.stall.poll_unpin(context).map(|()| {
                let message = format!("The server sent nothing for {} ms", self.stall_timeout.as_millis());
                Err(Failure::new(Code::Timeout, message).with_fault(Fault::Transient))
            })
        })
        .await
    }
}
