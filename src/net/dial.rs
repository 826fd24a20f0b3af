//! Opens a stream to a host.

use std::net::SocketAddr;
use std::time::Duration;

use rustls::pki_types::ServerName;
use serde::Deserialize;
use tokio::io::{AsyncRead, AsyncWrite};

use super::tls::Trust;
use crate::model::{Code, Failure, Fault, Result};

pub trait Stream: AsyncRead + AsyncWrite + Send + Unpin + 'static {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin + 'static> Stream for T {}

/// What `lib/sources/network.js` makes of the options and the environment. Times are in milliseconds.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Settings {
    pub connect_timeout: f64,
    pub stall_timeout: f64,
    pub ca: Option<String>,
    pub extra_ca_file: Option<String>,
}

pub struct Dialer {
    trust: Trust,
    pub connect_timeout: Duration,
    pub stall_timeout: Duration,
}

impl Dialer {
    pub fn new(settings: Settings) -> std::result::Result<Self, String> {
        Ok(Self {
            trust: Trust::new(settings.ca.as_deref(), settings.extra_ca_file)?,
            connect_timeout: Duration::from_millis(settings.connect_timeout as u64),
            stall_timeout: Duration::from_millis(settings.stall_timeout as u64),
        })
    }

    /// A stream for a URL of `scheme`, and the server's address unless a proxy is in between.
    pub async fn dial(&self, _scheme: &str, host: &str, port: u16) -> Result<(Box<dyn Stream>, Option<SocketAddr>)> {
        let tcp = tokio::net::TcpStream::connect((host.trim_matches(['[', ']']), port)).await.map_err(|error| {
            Failure::caused_by(Code::ConnectionFailed, &format!("Cannot connect to {host}:{port}"), &error)
                .with_fault(Fault::Unreachable)
        })?;
        let _ = tcp.set_nodelay(true);
        let address = tcp.peer_addr().ok();
        Ok((Box::new(tcp), address))
    }

    /// Verifying TLS settings with no ALPN and a session cache of their own.
    pub fn tls_config(&self) -> Result<rustls::ClientConfig> {
        let connector = self.trust.connector().map_err(|error| Failure::caused_by(Code::Tls, "TLS failed", &error))?;
        let mut config = (**connector.config()).clone();
        config.alpn_protocols.clear();
        config.resumption = Default::default();
        Ok(config)
    }

    pub async fn secure(
        &self,
        stream: Box<dyn Stream>,
        host: &str,
        config: std::sync::Arc<rustls::ClientConfig>,
    ) -> Result<tokio_rustls::client::TlsStream<Box<dyn Stream>>> {
        let refused = |error: &(dyn std::error::Error + 'static)| Failure::caused_by(Code::Tls, "TLS failed", error);
        let name = ServerName::try_from(host.trim_matches(['[', ']']).to_owned()).map_err(|error| refused(&error))?;
        tokio_rustls::TlsConnector::from(config).connect(name, stream).await.map_err(|error| refused(&error))
    }
}
