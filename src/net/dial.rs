//! Opens a stream to a server: TCP, a proxy if one applies, and TLS.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use rustls::ClientConfig;
use rustls::pki_types::ServerName;
use serde::Deserialize;
use tokio::io::BufReader;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use wildmatch::WildMatch;

use super::login::Login;
use super::netrc::Netrc;
use super::prompt_acks::{Occasion, PromptAcks};
use super::proxy::{self, Proxies, Proxy};
use super::tcp::{self, Address, Stream};
use super::tls::{self, Tls};
use super::tunnel;
use crate::model::{Code, Failure, Fault, Result};

/// rustls asks for 4 KiB at a time, which without this would be a system call each.
const TLS_READ_BUFFER: usize = 64 * 1024;

/// What `lib/sources/network.js` makes of the options and the environment. Times are in milliseconds.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Settings {
    pub connect_timeout: f64,
    pub stall_timeout: f64,
    tls: tls::Settings,
    proxies: proxy::Variables,
    user: Option<String>,
    password: Option<String>,
    password_needs_user: bool,
    secrets_for: Option<Vec<String>>,
    /// The file's text.
    netrc: String,
}

pub struct Dialer {
    tls: Tls,
    proxies: Proxies,
    pub given_login: Login,
    /// Whether the given password is only for URLs that name a user.
    pub password_needs_user: bool,
    pub secrets_for: Option<Vec<WildMatch>>,
    netrc: Netrc,
    pub connect_timeout: Duration,
    pub stall_timeout: Duration,
}

impl Dialer {
    pub fn new(settings: Settings) -> std::result::Result<Self, String> {
        Ok(Self {
            tls: Tls::new(settings.tls)?,
            proxies: Proxies::new(settings.proxies)?,
            given_login: Login { user: settings.user.map(Into::into), password: settings.password.map(Into::into) },
            password_needs_user: settings.password_needs_user,
            secrets_for: settings
                .secrets_for
                .map(|hosts| hosts.iter().map(|host| WildMatch::new_case_insensitive(host)).collect()),
            netrc: Netrc::parse(&settings.netrc)?,
            connect_timeout: Duration::from_millis(settings.connect_timeout.ceil() as u64),
            stall_timeout: Duration::from_millis(settings.stall_timeout.ceil() as u64),
        })
    }

    /// A stream for a URL of `scheme`, and the server's address unless a proxy is in between.
    pub async fn dial(&self, scheme: &str, host: &str, port: u16) -> Result<(Box<dyn Stream>, Option<SocketAddr>)> {
        let server = Address::new(host, port);
        let reach = async {
            let Some(proxy) = self.proxies.find(scheme, server)? else {
                let tcp = tcp::connect(server).await?;
                // A socket that has already been reset has no address.
                let address = tcp.peer_addr().map_err(|error| server.unreachable(&error).with_fault(Fault::Crowded))?;
                let occasion = if scheme == "http" { Occasion::UnfinishedAnswer } else { Occasion::Handshake };
                return Ok((Box::new(PromptAcks::new(tcp, occasion)) as Box<dyn Stream>, Some(address)));
            };
            Ok((Box::pin(self.tunnel(proxy, server)).await?, None))
        };
        self.in_time(&server, reach).await
    }

    /// Another stream to a server that `dial` reached directly, whose address NO_PROXY may not name.
    pub async fn dial_address(&self, address: SocketAddr) -> Result<Box<dyn Stream>> {
        let host = address.ip().to_string();
        let server = Address::new(&host, address.port());
        Ok(Box::new(self.in_time(&server, tcp::connect(server)).await?))
    }

    /// The proxy that `dial` would go through.
    pub fn proxy_for(&self, scheme: &str, host: &str, port: u16) -> Result<Option<&Proxy>> {
        self.proxies.find(scheme, Address::new(host, port))
    }

    /// A stream to the proxy itself.
    pub async fn dial_proxy(&self, proxy: &Proxy) -> Result<Box<dyn Stream>> {
        let address = proxy.address();
        let of_proxy =
            |failure: Failure| Failure { message: format!("{}. That is the proxy", failure.message), ..failure };
        let tcp = Box::new(self.in_time(&address, tcp::connect(address)).await.map_err(of_proxy)?);
        if proxy.scheme != "https" {
            return Ok(tcp);
        }
        Ok(Box::new(self.secure(tcp, address.host, self.tls.proxy_config()?.into()).await.map_err(of_proxy)?))
    }

    async fn tunnel(&self, proxy: &Proxy, server: Address<'_>) -> Result<Box<dyn Stream>> {
        match proxy.scheme.as_str() {
            "http" | "https" => tunnel::http(self.dial_proxy(proxy).await?, proxy, server).await,
            "socks5" | "socks5h" => tunnel::socks(self.dial_proxy(proxy).await?, proxy, server).await,
            other => {
                let message =
                    format!("The proxy is {other}://, and only http, https, socks5 and socks5h are supported");
                Err(Failure::new(Code::Proxy, message))
            }
        }
    }

    /// Verifying TLS settings with no ALPN and a session cache of their own.
    pub fn tls_config(&self) -> Result<ClientConfig> {
        self.tls.config()
    }

    pub async fn secure(
        &self,
        stream: Box<dyn Stream>,
        host: &str,
        config: Arc<ClientConfig>,
    ) -> Result<TlsStream<Box<dyn Stream>>> {
        let name = ServerName::try_from(host.trim_matches(['[', ']']).to_owned());
        let name = name.map_err(|error| tls::refused(&error))?;
        let buffered: Box<dyn Stream> = Box::new(BufReader::with_capacity(TLS_READ_BUFFER, stream));
        let handshake = async {
            TlsConnector::from(config).connect(name, buffered).await.map_err(|error| {
                if tls::rustls_error(&error).is_some() {
                    return tls::tls_failure(&error).unwrap_or_else(|| tls::refused(&error));
                }
                let context = format!("Cannot connect to {host}");
                Failure::caused_by(Code::ConnectionFailed, &context, &error).with_fault(Fault::Crowded)
            })
        };
        self.in_time(&host, handshake).await
    }

    /// Bounds the steps of connecting to `server`, all together, by the connect timeout.
    pub async fn in_time<T>(
        &self,
        server: &(dyn std::fmt::Display + Sync),
        steps: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        tokio::time::timeout(self.connect_timeout, steps).await.unwrap_or_else(|_| {
            let reason = format!("no answer within {} ms", self.connect_timeout.as_millis());
            let error = io::Error::new(io::ErrorKind::TimedOut, reason);
            let failure = Failure::caused_by(Code::ConnectionFailed, &format!("Cannot connect to {server}"), &error);
            Err(failure.with_fault(Fault::Unreachable))
        })
    }

    /// The login for a listed URL: its own, with the gaps filled from the options and then from netrc.
    pub fn login(&self, host: &str, of_url: Login, is_foreign: bool) -> Login {
        if is_foreign {
            let entry = self.netrc.find(Some(host), of_url.user.as_deref());
            return of_url.or(entry.unwrap_or(&Login::default()));
        }
        let login =
            if self.password_needs_user && of_url.user.is_none() { of_url } else { of_url.or(&self.given_login) };
        let user = login.user.as_deref();
        match self.netrc.find(Some(host), user).or_else(|| self.netrc.find(None, user)) {
            Some(entry) => login.or(entry),
            None => login,
        }
    }

    /// What netrc has for this very host. Its `default` entry is not for a host that a server chose.
    pub fn netrc_login(&self, host: &str, user: Option<&str>) -> Option<&Login> {
        self.netrc.find(Some(host), user.map(str::as_bytes))
    }
}
