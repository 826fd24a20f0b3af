//! A jump host. One login to it carries all the sockets behind it, and ends with the last of them.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use russh::{Channel, ChannelOpenFailure};
use tokio::sync::Mutex;

use super::carrier::{Carrier, Route};
use super::server::SshServer;
use super::transport::Transport;
use crate::model::{Code, Failure, Fault, Result};
use crate::net::{Account, Dialer, Stream};
use crate::source::compression::Compression;
use crate::source::quote::quote;

pub struct JumpHost {
    name: String,
    server: SshServer,
    patience: Duration,
    /// Locked during a login, which then serves all who wait.
    latest: Mutex<Latest>,
}

#[derive(Default)]
struct Latest {
    link: Weak<Link>,
    failure: Option<(Instant, Failure)>,
}

impl JumpHost {
    pub fn new(name: &str, server: SshServer, patience: Duration) -> Self {
        Self { name: quote(name.as_bytes()), server, patience, latest: Mutex::default() }
    }

    /// The login that there is, unless that is `dead`, and whether it is new.
    async fn link(&self, dead: Option<&Arc<Link>>) -> Result<(Arc<Link>, bool)> {
        let since = Instant::now();
        let mut latest = self.latest.lock().await;
        if let Some(link) = latest.link.upgrade().filter(|link| !dead.is_some_and(|dead| Arc::ptr_eq(dead, link))) {
            return Ok((link, false));
        }
        if let Some((_, failure)) = latest.failure.as_ref().filter(|(time, _)| *time > since) {
            return Err(failure.clone());
        }
        let opened = self.server.open(|transport| async { Ok(Arc::new(transport)) }).await;
        let link = opened.map(|transport| Arc::new(Link { name: self.name.clone(), transport }));
        let link = link.map_err(|failure| at_jump_host(&self.name, failure));
        latest.link = link.as_ref().map(Arc::downgrade).unwrap_or_default();
        latest.failure = link.as_ref().err().map(|failure| (Instant::now(), failure.clone()));
        Ok((link?, true))
    }
}

pub fn at_jump_host(name: &str, failure: Failure) -> Failure {
    Failure { message: format!("At the jump host {}: {}", quote(name.as_bytes()), failure.message), ..failure }
}

#[async_trait]
impl Route for JumpHost {
    async fn open(&self) -> Result<Arc<dyn Carrier>> {
        let (link, is_new) = self.link(None).await?;
        // Without asking, a jump host that has gone silent could not be told from a silent server behind it.
        if is_new || link.transport.answers_within(self.patience).await {
            return Ok(link);
        }
        Ok(self.link(Some(&link)).await?.0)
    }

    fn name(&self) -> Option<String> {
        let Account { user, host, port, via, .. } = self.server.account();
        let before = via.map(|via| via + ",").unwrap_or_default();
        let host = if host.contains(':') { format!("[{host}]") } else { host };
        Some(format!("{before}{user}@{host}:{port}"))
    }
}

struct Link {
    name: String,
    transport: Arc<Transport>,
}

/// A forward that is still opening holds the transport, and must not keep it open.
impl Drop for Link {
    fn drop(&mut self) {
        self.transport.cut();
    }
}

#[async_trait]
impl Carrier for Link {
    async fn dial(&self, _: &Dialer, host: &str, port: u16, compression: &Compression) -> Result<Box<dyn Stream>> {
        let began = Instant::now();
        let (transport, target) = (self.transport.clone(), host.to_owned());
        // In a task of its own, so that a channel that comes too late is closed, as only a stream is when dropped.
        let opening = tokio::spawn(async move {
            // The origin is the one that `ssh -W` names.
            let channel = transport.ssh.channel_open_direct_tcpip(target, port.into(), "127.0.0.1", 65535).await;
            channel.map(Channel::into_stream)
        });
        let refusal = match opening.await.map_err(|_| Failure::closed())? {
            Ok(stream) => {
                compression.note_round_trip(began.elapsed());
                return Ok(Box::new(stream));
            }
            Err(russh::Error::ChannelOpenFailure(refusal)) => refusal,
            Err(_) => return Err(at_jump_host(&self.name, self.transport.ended().await)),
        };
        let (code, fault, problem) = match refusal {
            ChannelOpenFailure::ConnectFailed => (Code::ConnectionFailed, Fault::Unreachable, "cannot connect"),
            ChannelOpenFailure::ResourceShortage => (Code::ConnectionFailed, Fault::Crowded, "is too busy to connect"),
            _ => (Code::Proxy, Fault::Permanent, "does not allow forwarding"),
        };
        let message = format!("The jump host {} {problem} to {} port {port}", self.name, quote(host.as_bytes()));
        Err(Failure::new(code, message).with_fault(fault))
    }

    fn is_shared(&self) -> bool {
        true
    }

    async fn close(self: Arc<Self>) {
        if let Some(link) = Arc::into_inner(self) {
            link.transport.close().await;
        }
    }
}
