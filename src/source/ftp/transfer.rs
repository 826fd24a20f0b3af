//! What is known of a connection's latest transfer, and what is ready for its next.

use std::time::Instant;

use tokio_util::task::AbortOnDropHandle;

use super::command::Command;
use super::reply::Reply;
use crate::model::Result;
use crate::net::Stream;

pub struct Passive {
    pub port: u16,
    pub is_extended: bool,
    pub asked: Instant,
    /// `None` if the transfer is to be a probe, which connects late.
    pub socket: Option<AbortOnDropHandle<Result<Box<dyn Stream>>>>,
}

impl Passive {
    pub fn is_for_probe(&self) -> bool {
        self.socket.is_none()
    }
}

#[derive(Default)]
pub struct Transfer {
    pub is_requested: bool,
    pub has_started: bool,
    /// Whether a NOOP is behind it, to see if the server queues commands.
    pub is_probe: bool,
    /// Whether a NOOP or an EPSV was sent right behind it.
    pub is_followed: bool,
    pub has_asked_for_port: bool,
    /// The MDTM that is to show whether the file changed on the way, and its reply.
    pub check: Option<Command>,
    pub has_sent_check: bool,
    pub time_after: Option<Reply>,
    /// Pure-FTPd ends a transfer that broke with a second 150, and owes its last reply for ever.
    pub has_started_twice: bool,
    /// Whether the server gave the next port in mid-transfer, which may have cut this one short.
    pub was_overtaken: bool,
    pub success: Option<Reply>,
    /// Of the other replies, the one that is most likely about the transfer.
    pub likeliest: Option<Reply>,
    /// Whether it was refused, or its data was read to the end.
    pub is_over: bool,
}

impl Transfer {
    pub fn unsent_check(&mut self) -> Option<Command> {
        self.check.clone().filter(|_| !std::mem::replace(&mut self.has_sent_check, true))
    }
    pub fn was_dropped(&self) -> bool {
        self.is_requested && !self.is_over
    }
}
