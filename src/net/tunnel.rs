//! Asks a proxy for a raw stream to a server.

use bytes::Bytes;
use http::{Request, header};
use http_body_util::Empty;
use hyper_util::rt::TokioIo;
use tokio_socks::tcp::Socks5Stream;
use tokio_socks::{Error as SocksError, IntoTargetAddr, TargetAddr};

use super::proxy::Proxy;
use super::tcp::{Address, Stream};
use crate::model::{Code, Failure, Fault, Result};

/// By CONNECT. hyper-util's own tunnel does not tell the status.
pub async fn http(stream: Box<dyn Stream>, proxy: &Proxy, server: Address<'_>) -> Result<Box<dyn Stream>> {
    let broken = |error: hyper::Error| proxy.address().unreachable(&error);
    let authority = server.to_string();
    let mut request = Request::connect(&authority).header(header::HOST, &authority);
    if let Some(credentials) = proxy.login.to_basic() {
        request = request.header(header::PROXY_AUTHORIZATION, credentials);
    }
    let request = request.body(Empty::<Bytes>::new()).map_err(|error| server.unreachable(&error))?;
    let handshake = hyper::client::conn::http1::Builder::new()
        .title_case_headers(true)
        .ignore_invalid_headers_in_responses(true)
        .handshake(TokioIo::new(stream));
    let (mut sender, connection) = handshake.await.map_err(broken)?;
    let exchange = async move {
        let response = sender.send_request(request).await.map_err(broken)?;
        let status = response.status();
        if status.is_success() {
            return hyper::upgrade::on(response).await.map_err(broken);
        }
        let (code, fault) = match status.as_u16() {
            429 => (Code::ConnectionFailed, Fault::Crowded),
            500.. => (Code::ConnectionFailed, Fault::Unreachable),
            _ => (Code::Proxy, Fault::Permanent),
        };
        let message = format!("The proxy answered {status} when asked for {authority}");
        Err(Failure::new(code, message).with_fault(fault).with_status(status.as_u16()))
    };
    let pump = async { connection.with_upgrades().await.map_err(broken) };
    let (upgraded, ()) = futures::future::try_join(exchange, pump).await?;
    Ok(Box::new(TokioIo::new(upgraded)))
}

/// By SOCKS5. As in curl, `socks5h` has the proxy look the name up, and `socks5` does that here.
pub async fn socks(stream: Box<dyn Stream>, proxy: &Proxy, server: Address<'_>) -> Result<Box<dyn Stream>> {
    let refused = |error| socks_failure(error, server);
    let mut target = (server.host, server.port).into_target_addr().map_err(refused)?;
    if proxy.scheme == "socks5" {
        let found = tokio::net::lookup_host((server.host, server.port)).await;
        // Many proxies have no IPv6.
        let first = found.map_err(|error| server.unreachable(&error))?.min_by_key(|address| address.is_ipv6());
        target = first.map_or(target, TargetAddr::Ip);
    }
    let tunnel = match &proxy.login.user {
        None => Socks5Stream::connect_with_socket(stream, target).await,
        Some(user) => {
            let password = proxy.login.password.as_deref().unwrap_or_default();
            let (user, password) = (String::from_utf8_lossy(user), String::from_utf8_lossy(password));
            Socks5Stream::connect_with_password_and_socket(stream, target, &user, &password).await
        }
    };
    Ok(tunnel.map_err(refused)?.into_inner())
}

fn socks_failure(error: SocksError, server: Address<'_>) -> Failure {
    match error {
        SocksError::Io(_)
        | SocksError::GeneralSocksServerFailure
        | SocksError::NetworkUnreachable
        | SocksError::HostUnreachable
        | SocksError::ConnectionRefused
        | SocksError::TtlExpired => {
            let context = format!("Cannot connect to {server} through the proxy");
            Failure::caused_by(Code::ConnectionFailed, &context, &error).with_fault(Fault::Unreachable)
        }
        _ => Failure::caused_by(Code::Proxy, &format!("The SOCKS proxy refused when asked for {server}"), &error),
    }
}
