//! The control channel's side of a transfer.
//!
//! Commands may follow RETR before it has ended: NOOP, MDTM, or the next transfer's EPSV. Some servers answer those at
//! once and some afterwards, so here replies are told apart by their codes and not by their order.

use std::io::ErrorKind;
use std::time::Duration;

use futures::FutureExt;
use futures::future::{BoxFuture, MaybeDone, maybe_done};

use super::command::Command;
use super::connection::FtpConnection;
use super::control::{lost, within};
use super::reply::Reply;
use super::transfer::Transfer;
use crate::model::{Fault, Result};
use crate::net::Stream;

/// The data socket, with its TLS handshake under way. Some servers send 150 before that, and some after.
pub type Opening = MaybeDone<BoxFuture<'static, Result<Box<dyn Stream>>>>;

async fn while_opening<T>(opening: &mut Opening, work: impl Future<Output = T>) -> T {
    let mut work = std::pin::pin!(work);
    std::future::poll_fn(|context| {
        let _ = opening.poll_unpin(context);
        work.as_mut().poll(context)
    })
    .await
}
impl FtpConnection {
    /// Sends `leading`, which is not empty, and then `command`, which starts a transfer. Gives the former's replies.
    pub async fn request(
        &mut self,
        leading: &[Command],
        command: Command,
        check: Option<Command>,
    ) -> Result<(Vec<Reply>, Opening)> {
        self.learn_escaping_for(leading).await?;
        let passive = self.take_passive().await?;
        self.transfer.check = check;
        if !self.server.pipelines() {
            let replies = self.ask_all(leading).await?;
            let socket = self.connect(passive).await?;
            self.transfer.is_requested = true;
            self.control.send(&[command]).await?;
            return Ok((replies, self.open(socket)));
        }
        let mut commands = [leading, &[command]].concat();
        if passive.is_for_probe() {
            // The server has the NOOP before the transfer can begin, so an answer after its end was held back.
            commands.push(Command::new("NOOP"));
            (self.transfer.is_requested, self.transfer.is_probe, self.transfer.is_followed) = (true, true, true);
            self.was_too_bold = true;
            self.control.send(&commands).await?;
            let replies = self.receive_all(leading.len()).await?;
            let socket = self.connect(passive).await;
            return Ok((
                replies,
                socket.map_or_else(|failure| MaybeDone::Done(Err(failure)), |socket| self.open(socket)),
            ));
        }
        let socket = self.connect(passive).await?;
        let mut opening = self.open(socket);
        self.transfer.is_requested = true;
        if self.server.known.lock().queues == Some(true) {
            commands.extend(self.transfer.unsent_check());
            commands.push(self.passive_command());
            (self.transfer.is_followed, self.transfer.has_asked_for_port) = (true, true);
        }
        self.control.send(&commands).await?;
        let replies = while_opening(&mut opening, self.receive_all(leading.len())).await?;
        Ok((replies, opening))
    }

    fn open(&self, socket: Box<dyn Stream>) -> Opening {
        let Some(config) = self.tls.clone() else { return MaybeDone::Done(Ok(socket)) };
        let server = self.server.clone();
        let secure = async move { Ok(Box::new(server.dialer.secure(socket, &server.host, config).await?) as _) };
        maybe_done(secure.boxed())
    }

    /// Waits for the server to start the transfer, and fails if it refuses. The inner result is the data socket's.
    pub async fn accept(&mut self, mut opening: Opening) -> Result<Result<Box<dyn Stream>>> {
        let limit = self.server.dialer.stall_timeout;
        while_opening(&mut opening, self.read_until(limit, |transfer| transfer.has_started)).await?;
        if let Some(refusal) = self.transfer.likeliest.as_ref().filter(|reply| !reply.is_done())
            && !self.transfer.has_started
        {
            self.transfer.is_over = true;
            // A missing file shows nothing about the server.
            if self.transfer.is_probe && refusal.code == 550 {
                (self.server.known.lock().queues, self.was_too_bold) = (None, false);
            }
            let failure = refusal.failure();
            if failure.fault != Fault::Transient {
                return Err(failure);
            }
            // Servers limit the transfers under way with any of these codes. ProFTPD then answers twice, and counts the
            // connection as transferring until its next command.
            self.control.is_broken = true;
            return Err(failure.with_fault(Fault::Declined));
        }
        Ok(match opening {
            MaybeDone::Future(handshake) => handshake.await,
            MaybeDone::Done(socket) => socket,
            MaybeDone::Gone => unreachable!("nothing takes its output"),
        })
    }

    /// The reply that ended the transfer.
    pub async fn outcome(&mut self, limit: Duration, is_short: bool) -> Result<Reply> {
        self.read_until(limit, if is_short { |transfer| transfer.has_started_twice } else { |_| false }).await?;
        if is_short && self.transfer.has_started_twice && self.transfer.success.is_none() {
            self.control.is_broken = true;
            return Err(lost(&ErrorKind::UnexpectedEof.into()));
        }
        self.transfer.success.as_ref().or(self.transfer.likeliest.as_ref()).cloned().ok_or_else(|| self.garbled())
    }

    /// After a transfer that has ended well: the file's time, unless the server will not say.
    pub async fn time_after(&mut self) -> Option<Reply> {
        let is_in_step = !self.transfer.has_sent_check || self.read_check().await;
        // One that was sent before the end may have been refused for that, or passed over.
        if self.transfer.time_after.is_none() {
            self.control.send(&[self.transfer.check.take()?]).await.ok()?;
            let is_answered = self.read_check().await;
            self.control.is_broken |= !(is_in_step && is_answered);
        }
        self.transfer.check = None;
        self.transfer.time_after.take()
    }

    /// False if replies that are owed did not come.
    async fn read_check(&mut self) -> bool {
        let grace = self.grace;
        let read = async {
            while self.control.is_waiting() && self.transfer.time_after.is_none() {
                let reply = self.control.next().await?;
                self.absorb(reply);
            }
            Ok(())
        };
        within(grace, read).await.is_ok()
    }

    /// Reads until `is_enough`, or until it is known how the transfer ended.
    async fn read_until(&mut self, limit: Duration, is_enough: fn(&Transfer) -> bool) -> Result<()> {
        let is_refused = |transfer: &Transfer| transfer.likeliest.as_ref().is_some_and(Reply::is_refusal);
        let read = async {
            while self.control.owed > 0 && self.transfer.success.is_none() && !is_enough(&self.transfer) {
                // A refusal is the transfer's own unless a success follows. The other replies may never come.
                let wait = if is_refused(&self.transfer) { self.grace } else { limit };
                let reply = within(wait, self.control.next()).await?;
                self.absorb(reply);
            }
            Ok(())
        };
        let result = within(limit, read).await.inspect_err(|_| self.control.is_broken = true);
        if is_refused(&self.transfer) { Ok(()) } else { result }
    }

    pub fn absorb(&mut self, reply: Reply) {
        let transfer = &mut self.transfer;
        if reply.is_preliminary() {
            transfer.has_started_twice |= std::mem::replace(&mut transfer.has_started, true);
        } else if reply.code == 213 || (reply.code == 550 && transfer.success.is_some()) {
            transfer.time_after = Some(reply);
        } else if matches!(reply.code, 227 | 229) && transfer.has_asked_for_port {
            if transfer.is_followed && transfer.success.is_none() && transfer.likeliest.is_none() {
                transfer.was_overtaken = true;
                self.was_too_bold = true;
                self.server.known.lock().queues = Some(false);
            }
            self.prepare(&reply);
        } else if transfer.success.is_some() {
            if std::mem::take(&mut transfer.is_probe) {
                self.server.known.lock().queues = Some(reply.is_done() && transfer.likeliest.is_none());
            }
        } else if matches!(reply.code, 226 | 250) {
            if transfer.is_followed && transfer.likeliest.is_some() {
                self.server.known.lock().queues = Some(false);
            }
            (transfer.has_started, transfer.success) = (true, Some(reply));
        } else {
            // In mid-transfer, some servers refuse every command as unknown.
            let weight = |reply: &Reply| (reply.is_refusal(), !reply.is_unsupported());
            if transfer.likeliest.as_ref().is_none_or(|other| weight(&reply) > weight(other)) {
                transfer.likeliest = Some(reply);
            }
        }
    }
}
