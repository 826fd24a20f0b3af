//! The control channel: commands out, replies in, and a count of the replies still owed.

use std::io::{self, ErrorKind};
use std::time::{Duration, Instant};

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};

use super::command::Command;
use super::reply::{LONGEST_REPLY, Parser, Reply};
use crate::model::{Code, Failure, Fault, Result};
use crate::net::{self, StallTimer, Stream};

pub struct Control {
    stream: BufReader<Box<dyn Stream>>,
    line: Vec<u8>,
    parser: Parser,
    timeout: Duration,
    /// How many final replies are still to come.
    pub owed: usize,
    pub last_sent: Instant,
    pub is_broken: bool,
    /// As RFC 959 has it, until the server shows otherwise.
    pub is_telnet: bool,
}

pub fn lost(error: &io::Error) -> Failure {
    let failure = || Failure::caused_by(Code::ConnectionLost, "The connection was lost", error);
    net::tls_failure(error).unwrap_or_else(|| failure().with_fault(Fault::Transient))
}

/// Fails as a stall unless `work` ends within `limit`.
pub async fn within<T>(limit: Duration, work: impl Future<Output = Result<T>>) -> Result<T> {
    StallTimer::new(limit).watch(work).await?
}

impl Control {
    pub fn new(stream: Box<dyn Stream>, timeout: Duration) -> Self {
        let (stream, last_sent) = (BufReader::new(stream), Instant::now());
        Self {
            stream,
            line: Vec::new(),
            parser: Parser::default(),
            timeout,
            owed: 0,
            last_sent,
            is_broken: false,
            is_telnet: true,
        }
    }

    /// For TLS to take over. Whatever came before the handshake could be anyone's, so there must be nothing.
    pub fn into_stream(self) -> Result<Box<dyn Stream>> {
        if !self.stream.buffer().is_empty() {
            return Err(Failure::new(Code::Tls, "TLS failed: the server sent more in the clear after agreeing to TLS"));
        }
        Ok(self.stream.into_inner())
    }

    pub fn is_waiting(&self) -> bool {
        self.owed > 0 && !self.is_broken
    }

    /// In one write.
    pub async fn send(&mut self, commands: &[Command]) -> Result<()> {
        // It stays broken if this is dropped with half a line written.
        if std::mem::replace(&mut self.is_broken, true) {
            return Err(lost(&ErrorKind::NotConnected.into()));
        }
        let bytes: Vec<u8> = commands.iter().flat_map(|command| command.bytes(self.is_telnet)).collect();
        let write = async {
            self.stream.write_all(&bytes).await.map_err(|error| lost(&error))?;
            self.stream.flush().await.map_err(|error| lost(&error))
        };
        within(self.timeout, write).await?;
        self.owed += commands.len();
        (self.last_sent, self.is_broken) = (Instant::now(), false);
        Ok(())
    }

    /// The next reply, with no time limit. Dropping this loses nothing.
    pub async fn next(&mut self) -> Result<Reply> {
        let reply = self.read().await.inspect_err(|_| self.is_broken = true)?;
        self.owed = self.owed.saturating_sub(usize::from(!reply.is_preliminary()));
        // With 421 the server hangs up.
        self.is_broken |= reply.code == 421;
        Ok(reply)
    }

    async fn read(&mut self) -> Result<Reply> {
        loop {
            let room = (LONGEST_REPLY + 1).saturating_sub(self.line.len());
            let read = (&mut self.stream).take(room as u64).read_until(b'\n', &mut self.line).await;
            read.map_err(|error| lost(&error))?;
            if !self.line.ends_with(b"\n") && self.line.len() <= LONGEST_REPLY {
                return Err(lost(&io::Error::new(ErrorKind::UnexpectedEof, "the server hung up")));
            }
            let reply = self.parser.push(&self.line);
            self.line.clear();
            if let Some(reply) = reply? {
                return Ok(reply);
            }
        }
    }

    /// The next reply that is not preliminary.
    pub async fn receive(&mut self) -> Result<Reply> {
        let timeout = self.timeout;
        let last = async {
            loop {
                let reply = self.next().await?;
                if !reply.is_preliminary() {
                    return Ok(reply);
                }
            }
        };
        within(timeout, last).await.inspect_err(|_| self.is_broken = true)
    }

    pub async fn ask(&mut self, command: &Command) -> Result<Reply> {
        self.send(std::slice::from_ref(command)).await?;
        self.receive().await
    }

    pub async fn quit(mut self) {
        let goodbye = async {
            let _ = self.send(&[Command::new("QUIT")]).await;
            self.stream.shutdown().await
        };
        // One try: a socket that has no room for this is just closed.
        let _ = futures::FutureExt::now_or_never(tokio::task::unconstrained(goodbye));
    }
}
