//! The data socket: EPSV or else PASV, always to the control connection's address, and opened ahead of its transfer.

use std::time::Duration;

use tokio_util::task::AbortOnDropHandle;

use super::command::Command;
use super::connection::FtpConnection;
use super::reply::Reply;
use super::transfer::Passive;
use crate::model::{Code, Failure, Fault, Result};
use crate::net::Stream;

/// Servers and firewalls give up on a port that is not used.
const LONGEST_IDLE: Duration = Duration::from_secs(10);

impl FtpConnection {
    pub fn passive_command(&self) -> Command {
        Command::new(if self.server.known.lock().has_epsv == Some(false) { "PASV" } else { "EPSV" })
    }

    /// Starts connecting, if `reply` names a port.
    pub fn prepare(&mut self, reply: &Reply) {
        let Some(port) = reply.port() else { return };
        // The probe costs a round trip, so it waits for a second transfer, and only one session makes it.
        let is_for_probe = self.transfer.is_over && self.server.claim_probe();
        let socket = (!is_for_probe).then(|| AbortOnDropHandle::new(tokio::spawn(self.dial(port))));
        self.passive = Some(Passive { port, is_extended: reply.code == 229, asked: self.control.last_sent, socket });
    }

    fn dial(&self, port: u16) -> impl Future<Output = Result<Box<dyn Stream>>> + use<> {
        let (server, address) = (self.server.clone(), self.address);
        async move {
            match address {
                Some(mut address) => {
                    address.set_port(port);
                    server.dialer.dial_address(address).await
                }
                None => Ok(server.dialer.dial(&server.scheme, &server.host, port).await?.0),
            }
        }
    }

    /// The port that has been prepared, or else a new one.
    pub async fn take_passive(&mut self) -> Result<Passive> {
        if let Some(passive) = self.passive.take().filter(|passive| passive.asked.elapsed() < LONGEST_IDLE) {
            return Ok(passive);
        }
        let was_extended = self.server.known.lock().has_epsv != Some(false);
        let mut reply = self.ask(&self.passive_command()).await?;
        if was_extended && reply.port().is_none() && self.give_up_epsv() {
            reply = self.ask(&self.passive_command()).await?;
        }
        self.prepare(&reply);
        match self.passive.take() {
            Some(passive) => Ok(passive),
            None if reply.is_refusal() => Err(reply.failure()),
            None => Err(self.garbled()),
        }
    }

    /// Unless it has worked before, or PASV cannot, as on IPv6.
    fn give_up_epsv(&self) -> bool {
        !self.address.is_some_and(|address| address.is_ipv6())
            && !*self.server.known.lock().has_epsv.get_or_insert(false)
    }

    pub async fn connect(&mut self, passive: Passive) -> Result<Box<dyn Stream>> {
        let socket = match passive.socket {
            Some(task) => task.await.map_err(|error| Failure::caused_by(Code::Internal, "A task failed", &error))?,
            None => self.dial(passive.port).await,
        };
        if socket.is_ok() && passive.is_extended {
            self.server.known.lock().has_epsv.get_or_insert(true);
        }
        socket.map_err(|failure| {
            // Some firewalls only open the ports that they see in a reply to PASV.
            self.was_too_bold |= passive.is_extended && failure.fault == Fault::Unreachable && self.give_up_epsv();
            let message = format!("The data connection failed. {}", failure.message);
            Failure { code: Code::ConnectionLost, message, ..failure }.with_fault(Fault::Transient)
        })
    }
}
