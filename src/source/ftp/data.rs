//! The bytes of a transfer, and whether they are all of it.

use std::time::Duration;

use bytes::{Bytes, BytesMut};
use chrono::NaiveDateTime;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::command::Command;
use super::connection::FtpConnection;
use super::control::{lost, within};
use super::exchange::Opening;
use super::reply::Reply;
use crate::model::{Code, Failure, Fault, Remedy, Result};
use crate::net::{StallTimer, Stream};

const LARGEST_CHUNK: u64 = 256 * 1024;
/// One TLS record.
const SMALLEST_CHUNK: u64 = 16 * 1024;
/// Routers forget a connection that is silent for some minutes, as the control channel is in a long transfer.
const KEEP_ALIVE: Duration = Duration::from_secs(30);

pub struct Data {
    /// `None` once it has ended.
    socket: Option<Box<dyn Stream>>,
    /// Why it ended, unless it did so properly.
    cut: Option<Failure>,
    buffer: BytesMut,
    timer: StallTimer,
    received: u64,
    expected: Expected,
}

/// What the server said of the file beforehand.
#[derive(Clone, Copy, Default)]
pub struct Expected {
    pub length: Option<u64>,
    pub time: Option<NaiveDateTime>,
}

pub enum Piece {
    Bytes(Bytes),
    /// With the server's last word, unless the control channel was lost.
    End(Option<Reply>),
}

impl Data {
    pub async fn start(connection: &mut FtpConnection, opening: Opening, expected: Expected) -> Result<Self> {
        let (socket, cut) = match connection.accept(opening).await? {
            Ok(socket) => (Some(socket), None),
            Err(failure) if failure.code == Code::Tls => return Err(failure),
            // With nothing to send, some servers close the socket without a handshake. The final reply tells.
            Err(failure) if failure.fault == Fault::Crowded => (None, None),
            Err(failure) => (None, Some(failure.with_fault(Fault::Transient))),
        };
        let timer = StallTimer::new(connection.server.dialer.stall_timeout);
        Ok(Self { socket, cut, buffer: BytesMut::new(), timer, received: 0, expected })
    }

    pub async fn next(&mut self, connection: &mut FtpConnection) -> Result<Piece> {
        match self.read(connection).await? {
            Some(bytes) => Ok(Piece::Bytes(bytes)),
            None => self.finish(connection).await.map(Piece::End),
        }
    }

    async fn read(&mut self, connection: &mut FtpConnection) -> Result<Option<Bytes>> {
        let Some(socket) = &mut self.socket else { return Ok(None) };
        let interval = KEEP_ALIVE.min(connection.server.dialer.stall_timeout);
        if self.received > 0 && connection.control.last_sent.elapsed() >= interval {
            // Here and below: the data may well arrive without the control channel.
            let _ = connection.control.send(&[Command::new("NOOP")]).await;
        }
        let left = self.expected.length.and_then(|expected| expected.checked_sub(self.received));
        let wanted = left.map_or(self.received.max(SMALLEST_CHUNK), |left| left.saturating_add(1));
        if (self.buffer.capacity() as u64) < wanted.min(SMALLEST_CHUNK) {
            self.buffer.reserve(wanted.min(LARGEST_CHUNK) as usize);
        }
        let read = async {
            loop {
                tokio::select! {
                    biased;
                    read = socket.read_buf(&mut self.buffer) => return read,
                    Ok(reply) = connection.control.next(), if connection.control.is_waiting() => connection.absorb(reply),
                }
            }
        };
        match self.timer.watch(read).await.inspect_err(|_| connection.control.is_broken = true)? {
            Ok(0) if connection.tls.is_some() => {
                // vsftpd waits for our close_notify before it ends the transfer.
                let _ = within(connection.grace, async { Ok(socket.shutdown().await) }).await;
            }
            Ok(0) => {}
            Ok(count) => {
                self.received += count as u64;
                return Ok(Some(self.buffer.split().freeze()));
            }
            Err(error) => self.cut = Some(lost(&error)),
        }
        self.socket = None;
        Ok(None)
    }

    async fn finish(&mut self, connection: &mut FtpConnection) -> Result<Option<Reply>> {
        let is_whole = self.expected.length == Some(self.received);
        // Many servers end TLS without close_notify. The size shows that nothing was cut off.
        let cut = self.cut.clone().filter(|_| !is_whole);
        connection.transfer.is_over = true;
        connection.transfer.check.take_if(|_| self.expected.time.is_none());
        if connection.server.pipelines() && cut.is_none() {
            ask_ahead(connection).await;
        }
        let is_short = cut.is_some() || self.expected.length.is_some_and(|length| self.received < length);
        let limit = if is_short { connection.grace } else { connection.server.dialer.stall_timeout };
        let outcome = match connection.outcome(limit, is_short).await {
            // A server that is closing the connection says nothing about the transfer.
            Ok(reply) if reply.code == 421 && is_whole => None,
            Ok(reply) if reply.is_done() => Some(reply),
            // Some servers report a broken data connection with a 5xx, though a file that has begun can be had.
            Ok(reply) if reply.code >= 500 && self.received > 0 => {
                return Err(reply.failure().with_fault(Fault::Transient));
            }
            Ok(reply) => return Err(reply.failure()),
            Err(_) if is_whole => None,
            Err(failure) => return Err(cut.unwrap_or(failure)),
        };
        if let Some(failure) = cut {
            return Err(failure);
        }
        let cut_short = |message: String| Failure::new(Code::ConnectionLost, message).with_fault(Fault::Transient);
        match self.expected.length {
            Some(length) if self.received < length => {
                let message = format!("The file ended {} bytes short of its size", length - self.received);
                return Err(cut_short(message).with_remedy(Remedy::IgnoreSize));
            }
            None if connection.transfer.was_overtaken => {
                return Err(cut_short("The server cut the transfer short".into()));
            }
            _ => {}
        }
        if let Some(before) = self.expected.time
            && connection.time_after().await.and_then(|reply| reply.time()).is_some_and(|after| after != before)
        {
            return Err(Failure::changed());
        }
        ask_ahead(connection).await;
        Ok(outcome)
    }
}

/// The check of this transfer, and the port for the next, which reads that reply.
async fn ask_ahead(connection: &mut FtpConnection) {
    if !std::mem::replace(&mut connection.transfer.has_asked_for_port, true) {
        let commands: Vec<_> =
            connection.transfer.unsent_check().into_iter().chain([connection.passive_command()]).collect();
        let _ = connection.control.send(&commands).await;
    }
}
