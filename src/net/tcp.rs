//! A TCP socket to whichever of a host's addresses answers first.

use std::error::Error;
use std::io;
use std::net::IpAddr;
use std::time::Duration;

use http::Uri;
use hyper_util::client::legacy::connect::HttpConnector;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tower_service::Service;

use crate::model::{Code, Failure, Fault, Result};

/// How long an address may be silent before the next is tried beside it (RFC 8305).
const ATTEMPT_DELAY: Duration = Duration::from_millis(250);

/// EMFILE and ENFILE, for which `ErrorKind` has no name.
const OUT_OF_DESCRIPTORS: &[i32] = if cfg!(windows) { &[10024] } else { &[24, 23] };

pub trait Stream: AsyncRead + AsyncWrite + Send + Unpin + 'static {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin + 'static> Stream for T {}

#[derive(Clone, Copy)]
pub struct Address<'a> {
    /// Without the brackets of an IPv6 address.
    pub host: &'a str,
    pub port: u16,
}

impl<'a> Address<'a> {
    pub fn new(host: &'a str, port: u16) -> Self {
        Self { host: host.trim_matches(['[', ']']), port }
    }

    pub fn to_uri(self) -> Result<Uri> {
        Uri::try_from(format!("http://{self}"))
            .map_err(|error| Failure::caused_by(Code::InvalidItem, "The host cannot be used", &error))
    }

    pub fn unreachable(self, error: &(dyn Error + 'static)) -> Failure {
        let is_out_of_descriptors = std::iter::successors(Some(error), |&error| error.source())
            .filter_map(|error| error.downcast_ref::<io::Error>()?.raw_os_error())
            .any(|number| OUT_OF_DESCRIPTORS.contains(&number));
        let failure = Failure::caused_by(Code::ConnectionFailed, &format!("Cannot connect to {self}"), error);
        if is_out_of_descriptors {
            return Failure { system_code: Some("EMFILE"), ..failure.with_fault(Fault::Crowded) };
        }
        failure.with_fault(Fault::Unreachable)
    }
}

impl std::fmt::Display for Address<'_> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { host, port } = self;
        if host.contains(':') { write!(formatter, "[{host}]:{port}") } else { write!(formatter, "{host}:{port}") }
    }
}

pub async fn connect(address: Address<'_>) -> Result<TcpStream> {
    let mut connector = HttpConnector::new();
    connector.set_nodelay(true);
    // A race starts on the timer's next tick, which a lone address need not wait for.
    connector.set_connection_attempt_delay(address.host.parse::<IpAddr>().is_err().then_some(ATTEMPT_DELAY));
    let connecting = connector.call(address.to_uri()?);
    Ok(connecting.await.map_err(|error| address.unreachable(&error))?.into_inner())
}
