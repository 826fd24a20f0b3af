//! Opens a socket to an origin: TCP, a proxy if one applies, and TLS.

use std::io;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::Empty;
use hyper::{Request, Uri, header};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use hyper_util::rt::TokioIo;
use rustls::pki_types::ServerName;
use tokio::io::BufReader;
use tower_service::Service;

use super::socket::{Route, Socket, Stream};
use super::tls::Trust;
use crate::failure::{Code, Failure, Result};
use crate::pool::Fault;

/// rustls asks for 4 KiB at a time, which without this would be a system call each.
const TLS_READ_BUFFER: usize = 64 * 1024;

pub struct Dialer {
    pub proxies: Matcher,
    pub trust: Trust,
    pub connect_timeout: Duration,
    pub stall_timeout: Duration,
}

impl Dialer {
    pub async fn dial(&self, origin: &str) -> Result<Socket> {
        let uri: Uri =
            origin.parse().map_err(|error| Failure::caused_by(Code::InvalidItem, "Unusable host", &error))?;
        tokio::time::timeout(self.connect_timeout, self.reach(&uri)).await.unwrap_or_else(|_| {
            let reason = format!("no answer within {} ms", self.connect_timeout.as_millis());
            Err(unreachable(&uri, &io::Error::new(io::ErrorKind::TimedOut, reason)))
        })
    }

    async fn reach(&self, origin: &Uri) -> Result<Socket> {
        let (stream, route) = match self.proxies.intercept(origin) {
            None => (self.open(origin).await?, Route::Direct),
            Some(proxy) if !matches!(proxy.uri().scheme_str(), Some("http" | "https")) => {
                return Err(Failure::new(Code::Proxy, "SOCKS proxies are not supported"));
            }
            Some(proxy) if is_secure(origin) => {
                let tunnel = tunnel(self.open(proxy.uri()).await?, &proxy, origin).await?;
                (self.secure(tunnel, origin).await?, Route::Direct)
            }
            Some(proxy) => (self.open(proxy.uri()).await?, Route::Proxy(proxy.basic_auth().cloned())),
        };
        Socket::new(stream, route, self.stall_timeout).await.map_err(|error| unreachable(origin, &error))
    }

    async fn open(&self, uri: &Uri) -> Result<Box<dyn Stream>> {
        let mut connector = HttpConnector::new();
        connector.enforce_http(false);
        connector.set_nodelay(true);
        let tcp = connector.call(uri.clone()).await.map_err(|error| unreachable(uri, &error))?.into_inner();
        if is_secure(uri) { self.secure(tcp, uri).await } else { Ok(Box::new(tcp)) }
    }

    async fn secure(&self, stream: impl Stream, uri: &Uri) -> Result<Box<dyn Stream>> {
        let refused = |error: &(dyn std::error::Error + 'static)| Failure::caused_by(Code::Tls, "TLS failed", error);
        let host = uri.host().unwrap_or_default().trim_matches(['[', ']']);
        let name = ServerName::try_from(host.to_owned()).map_err(|error| refused(&error))?;
        let connector = self.trust.connector().map_err(|error| refused(&error))?;
        match connector.connect(name, BufReader::with_capacity(TLS_READ_BUFFER, stream)).await {
            Ok(stream) => Ok(Box::new(stream)),
            Err(error) if error.get_ref().is_some_and(|inner| inner.is::<rustls::Error>()) => Err(refused(&error)),
            Err(error) => Err(unreachable(uri, &error)),
        }
    }
}

fn is_secure(uri: &Uri) -> bool {
    uri.scheme_str() == Some("https")
}

fn host_and_port(uri: &Uri) -> String {
    let port = uri.port_u16().unwrap_or(if is_secure(uri) { 443 } else { 80 });
    format!("{}:{port}", uri.host().unwrap_or_default())
}

fn unreachable(uri: &Uri, error: &(dyn std::error::Error + 'static)) -> Failure {
    let context = format!("Cannot connect to {}", host_and_port(uri));
    Failure::caused_by(Code::ConnectionFailed, &context, error).with_fault(Fault::Unreachable)
}

/// Asks a proxy for a raw stream to `origin`. hyper-util's own tunnel does not tell the status.
async fn tunnel(stream: Box<dyn Stream>, proxy: &Intercept, origin: &Uri) -> Result<impl Stream> {
    let broken = |error: hyper::Error| unreachable(proxy.uri(), &error);
    let authority = host_and_port(origin);
    let mut request = Request::connect(&authority).header(header::HOST, &authority);
    if let Some(credentials) = proxy.basic_auth() {
        request = request.header(header::PROXY_AUTHORIZATION, credentials);
    }
    let request = request.body(Empty::<Bytes>::new()).map_err(|error| unreachable(origin, &error))?;
    let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(stream)).await.map_err(broken)?;
    let exchange = async move {
        let response = sender.send_request(request).await.map_err(broken)?;
        let status = response.status();
        if status.is_success() {
            return hyper::upgrade::on(response).await.map_err(broken);
        }
        let (code, fault) = if status.is_server_error() {
            (Code::ConnectionFailed, Fault::Unreachable)
        } else {
            (Code::Proxy, Fault::Permanent)
        };
        let message = format!("The proxy answered {status} when asked for {authority}");
        Err(Failure { status: Some(status.as_u16()), ..Failure::new(code, message).with_fault(fault) })
    };
    let pump = async { connection.with_upgrades().await.map_err(broken) };
    let (upgraded, ()) = futures::future::try_join(exchange, pump).await?;
    Ok(TokioIo::new(upgraded))
}
