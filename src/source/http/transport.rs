//! A session's socket, of either version of HTTP, and the one that takes its place when it has ended.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::OwnedMutexGuard;
use tokio::time::timeout;
use tokio_rustls::client::TlsStream;
use tokio_util::task::AbortOnDropHandle;

use super::client::{Client, Origin};
use super::http1::{self, Route, Socket};
use super::http2::{self, Setbacks};
use super::multiplexer::Multiplexer;
use super::request::Outgoing;
use super::response::Response;
use crate::model::{Code, Failure, Fault, Result};
use crate::net::Stream;
use crate::source::Endpoint;

/// A socket is closed after one to two of these without a request. A firewall may have forgotten it by then.
const IDLE_PERIOD: Duration = Duration::from_secs(5);
/// How long a new socket waits for the one before to finish its files. A large file would hold up all others.
const LONGEST_HANDOVER: Duration = Duration::from_millis(100);

/// At most one of the two is in use.
#[derive(Default)]
struct Sockets {
    /// Locked from the start of a request to the end of its body, and while either kind is dialled.
    http1: Arc<tokio::sync::Mutex<Option<Socket>>>,
    http2: Mutex<Option<Arc<Multiplexer>>>,
    requests: AtomicUsize,
}

enum Turn {
    Http1(OwnedMutexGuard<Option<Socket>>, Socket),
    Http2(Arc<Multiplexer>),
}

pub struct Transport {
    client: Arc<Client>,
    endpoint: Endpoint,
    origin: Arc<Origin>,
    sockets: Arc<Sockets>,
    /// Why no more sockets are dialled. Requests that were waiting for one share it.
    failure: OnceLock<Failure>,
    _idle_timer: AbortOnDropHandle<()>,
}

impl Transport {
    pub async fn open(client: Arc<Client>, endpoint: &Endpoint, origin: Arc<Origin>) -> Result<Self> {
        let sockets = Arc::<Sockets>::default();
        let period = IDLE_PERIOD.min(client.options.dialer.stall_timeout);
        let _idle_timer = AbortOnDropHandle::new(tokio::spawn(close_when_idle(sockets.clone(), period)));
        let this = Self { client, endpoint: endpoint.clone(), origin, sockets, failure: OnceLock::new(), _idle_timer };
        if let Turn::Http1(mut slot, socket) = this.take_turn().await? {
            *slot = Some(socket);
        }
        Ok(this)
    }

    pub fn width(&self) -> usize {
        self.sockets.http2.lock().as_ref().filter(|_| !self.origin.http2.is_broken()).map_or(1, |http2| http2.width())
    }

    pub fn is_usable(&self) -> bool {
        self.failure.get().is_none()
    }

    pub fn give_up(&self, failure: &Failure) {
        self.failure.get_or_init(|| failure.clone());
    }

    pub fn close(&self) {
        self.give_up(&Failure::new(Code::ConnectionLost, "The connection is closed").with_fault(Fault::Transient));
        self.sockets.close();
    }

    /// Repeats a request that was lost to the ordinary end of a socket.
    pub async fn send(&self, outgoing: &Outgoing<'_>) -> Result<Response> {
        let mut setbacks = Setbacks::default();
        loop {
            self.sockets.requests.fetch_add(1, Relaxed);
            let turn = self.take_turn().await?;
            outgoing.request.pacer.permit().await;
            let response = match turn {
                Turn::Http1(slot, socket) => http1::send(slot, socket, outgoing).await?,
                Turn::Http2(multiplexer) => http2::send(multiplexer, outgoing, &mut setbacks).await?,
            };
            if let Some(response) = response {
                return Ok(response);
            }
        }
    }

    async fn take_turn(&self) -> Result<Turn> {
        if let Some(turn) = self.http2_turn() {
            return Ok(turn);
        }
        let mut slot = match self.sockets.http1.clone().try_lock_owned() {
            Ok(slot) => slot,
            Err(_) => Box::pin(self.wait_for_slot()).await?,
        };
        if let Some(socket) = slot.take() {
            return Ok(Turn::Http1(slot, socket));
        }
        if let Some(turn) = self.http2_turn() {
            return Ok(turn);
        }
        if let Some(failure) = self.failure.get() {
            return Err(failure.clone());
        }
        Box::pin(self.replace_socket(slot)).await.inspect_err(|failure| self.give_up(failure))
    }

    fn http2_turn(&self) -> Option<Turn> {
        let current = self.sockets.http2.lock();
        current
            .as_ref()
            .filter(|http2| http2.takes_requests() && !self.origin.http2.is_broken())
            .cloned()
            .map(Turn::Http2)
    }

    /// Another request is dialling, or this one was let in for HTTP/2 and the socket is now HTTP/1.1.
    async fn wait_for_slot(&self) -> Result<OwnedMutexGuard<Option<Socket>>> {
        let dialer = &self.client.options.dialer;
        let patience = dialer.connect_timeout + dialer.stall_timeout;
        timeout(patience, self.sockets.http1.clone().lock_owned()).await.map_err(|_| {
            Failure::new(Code::ConnectionLost, "The connection carries only one file at a time")
                .with_fault(Fault::Crowded)
        })
    }

    async fn replace_socket(&self, slot: OwnedMutexGuard<Option<Socket>>) -> Result<Turn> {
        let previous = self.sockets.http2.lock().clone();
        if let Some(previous) = previous {
            previous.retire();
            let _ = timeout(LONGEST_HANDOVER, previous.closed()).await;
        }
        let Endpoint { scheme, host, port, .. } = &self.endpoint;
        let port = port.unwrap_or(if scheme == "https" { 443 } else { 80 });
        let turn = self.client.options.dialer.in_time(&format!("{host}:{port}"), self.dial(slot, port)).await?;
        *self.sockets.http2.lock() =
            if let Turn::Http2(multiplexer) = &turn { Some(multiplexer.clone()) } else { None };
        Ok(turn)
    }

    async fn dial(&self, slot: OwnedMutexGuard<Option<Socket>>, port: u16) -> Result<Turn> {
        let (Endpoint { scheme, host, .. }, dialer) = (&self.endpoint, &self.client.options.dialer);
        let (stream, route) = if scheme == "https" {
            let avoids_http2 = self.origin.http2.is_broken();
            let stream = match self.dial_tls(port, self.client.options.http2 && !avoids_http2).await {
                // The handshake worked while HTTP/2 was on offer, so the server may speak nothing else.
                Err(failure) if failure.code == Code::Tls && avoids_http2 => {
                    self.dial_tls(port, true).await.inspect(|_| self.origin.http2.mark_indispensable())?
                }
                stream => stream?,
            };
            if stream.get_ref().1.alpn_protocol() == Some(b"h2") {
                let multiplexer = Multiplexer::start(Box::new(stream), self.origin.http2.clone(), dialer.stall_timeout);
                return Ok(Turn::Http2(multiplexer.await?));
            }
            (Box::new(stream) as _, Route::Direct)
        } else if let Some(proxy) = dialer.proxy_for(scheme, host, port)?.filter(|proxy| proxy.speaks_http()) {
            (dialer.dial_proxy(proxy).await?, Route::Proxy(proxy.login.to_basic()))
        } else {
            (self.dial_tcp(port).await?, Route::Direct)
        };
        Ok(Turn::Http1(slot, Socket::new(stream, route, dialer.stall_timeout).await?))
    }

    async fn dial_tcp(&self, port: u16) -> Result<Box<dyn Stream>> {
        let Endpoint { scheme, host, .. } = &self.endpoint;
        self.origin.compression.dial(&self.client.options.dialer, scheme, host, port).await
    }

    async fn dial_tls(&self, port: u16, offers_http2: bool) -> Result<TlsStream<Box<dyn Stream>>> {
        let (Endpoint { host, .. }, dialer) = (&self.endpoint, &self.client.options.dialer);
        // The roots are read from the disk while the first packet is on its way.
        let config = async { self.client.tls_config(offers_http2) };
        let (stream, config) = futures::future::try_join(self.dial_tcp(port), config).await?;
        dialer.secure(stream, host, config).await
    }
}

impl Drop for Transport {
    fn drop(&mut self) {
        self.sockets.close();
    }
}

impl Sockets {
    /// A body that is still being read keeps its socket until it is dropped.
    fn close(&self) {
        if let Ok(mut slot) = self.http1.try_lock() {
            *slot = None;
        }
        self.http2.lock().iter().for_each(|http2| http2.retire());
    }

    fn is_idle(&self) -> bool {
        self.http1.try_lock().is_ok() && self.http2.lock().as_ref().is_none_or(|http2| http2.is_idle())
    }
}

async fn close_when_idle(sockets: Arc<Sockets>, period: Duration) {
    let mut idle_at_request = None;
    loop {
        tokio::time::sleep(period).await;
        let now = sockets.is_idle().then(|| sockets.requests.load(Relaxed));
        if now.is_some() && now == idle_at_request {
            sockets.close();
        }
        idle_at_request = now;
    }
}
