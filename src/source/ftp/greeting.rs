//! Opens the control channel, up to where a login can begin.

use std::net::SocketAddr;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use rustls::ClientConfig;
use tokio_util::io::InspectReader;

use super::command::Command;
use super::control::Control;
use super::reply::{BUSY, Parser, Reply};
use super::server::FtpServer;
use crate::model::{Code, Failure, Result};
use crate::net::Stream;

pub struct Greeted {
    pub control: Control,
    /// `None` behind a proxy.
    pub address: Option<SocketAddr>,
    /// With a session cache of its own, so that a data channel resumes this very connection's session.
    pub tls: Option<Arc<ClientConfig>>,
    /// How long to wait for a reply that may never come.
    pub grace: Duration,
}

pub async fn greet(server: &FtpServer) -> Result<Greeted> {
    let FtpServer { dialer, host, scheme, .. } = server;
    let tls = (scheme != "ftp").then(|| dialer.tls_config().map(Arc::new)).transpose()?;
    let began = Instant::now();
    let (mut stream, address) = dialer.dial(scheme, host, server.port).await?;
    let grace = (Duration::from_secs(2) + 4 * began.elapsed()).min(dialer.stall_timeout);
    if let Some(config) = tls.clone().filter(|_| scheme == "ftps") {
        stream = secure_at_once(server, stream, config).await?;
    }
    let mut control = Control::new(stream, dialer.stall_timeout);
    check_greeting(&control.receive().await?)?;
    if let Some(config) = tls.clone().filter(|_| scheme == "ftpes") {
        let reply = control.ask(&Command::new("AUTH TLS")).await?;
        if reply.is_refusal() {
            return Err(if reply.says_full() { reply.failure().with_fault(BUSY) } else { refused_tls(&reply) });
        }
        let stream = dialer.secure(control.into_stream()?, host, config).await?;
        control = Control::new(Box::new(stream), dialer.stall_timeout);
    }
    Ok(Greeted { control, address, tls, grace })
}

pub fn refused_tls(reply: &Reply) -> Failure {
    Failure::new(Code::Tls, format!("TLS failed: the server does not offer it, and answered {reply}"))
        .with_status(reply.code)
}

fn check_greeting(reply: &Reply) -> Result<()> {
    match reply.is_done() {
        true => Ok(()),
        false if reply.says_full() => Err(reply.failure().with_fault(BUSY)),
        false => Err(reply.failure()),
    }
}

/// Implicit TLS. A full vsftpd says so in the clear, and so does a port that is for explicit TLS.
async fn secure_at_once(
    server: &FtpServer,
    stream: Box<dyn Stream>,
    config: Arc<ClientConfig>,
) -> Result<Box<dyn Stream>> {
    let in_the_clear = Arc::new(OnceLock::new());
    let seen = in_the_clear.clone();
    let stream = InspectReader::new(stream, move |bytes| {
        let first_line = || bytes.split(|&byte| byte == b'\n').next().unwrap_or_default();
        seen.get_or_init(|| Parser::default().push(first_line()).ok().flatten());
    });
    match (server.dialer.secure(Box::new(stream), &server.host, config).await, in_the_clear.get()) {
        (Ok(stream), _) => Ok(Box::new(stream)),
        (Err(_), Some(Some(reply))) => {
            check_greeting(reply)?;
            Err(Failure::new(Code::Tls, "TLS failed: the server greets in the clear. For explicit TLS, use ftpes://"))
        }
        (Err(failure), _) => Err(failure),
    }
}
