//! A control connection that is logged in, and what it has under way.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use rustls::ClientConfig;

use super::command::{self, Command};
use super::control::{Control, within};
use super::greeting::Greeted;
use super::reply::Reply;
use super::server::FtpServer;
use super::transfer::{Passive, Transfer};
use crate::model::{Code, Failure, Fault, Result};

pub struct FtpConnection {
    pub server: Arc<FtpServer>,
    pub control: Control,
    pub address: Option<SocketAddr>,
    pub tls: Option<Arc<ClientConfig>>,
    /// How long to wait for a reply that may never come.
    pub grace: Duration,
    /// The folder that the login led to. Empty if its path is not of the Unix kind.
    pub home: Vec<u8>,
    pub has_left_home: bool,
    /// For the next transfer.
    pub passive: Option<Passive>,
    /// The latest one, until all of its replies are in.
    pub transfer: Transfer,
    /// Whether a REST may still be in force, since its RETR did not start.
    pub has_offset: bool,
    /// Whether an operation failed for a shortcut that the server does not bear, and that is no longer taken.
    pub was_too_bold: bool,
}

impl FtpConnection {
    pub fn new(server: Arc<FtpServer>, Greeted { control, address, tls, grace }: Greeted) -> Self {
        Self {
            server,
            control,
            address,
            tls,
            grace,
            home: Vec::new(),
            has_left_home: false,
            passive: None,
            transfer: Transfer::default(),
            has_offset: false,
            was_too_bold: false,
        }
    }

    /// A URL's path, as it is to be sent wherever the working folder is.
    pub fn locate(&self, path: &[u8]) -> Vec<u8> {
        command::join(&self.home, path)
    }

    pub fn is_usable(&self) -> bool {
        // Without the home's path, only a new login leads back there.
        !(self.control.is_broken || self.has_left_home && self.home.is_empty())
    }

    /// Reads the replies that the last operation left. If that was dropped, so was its data socket, which makes the
    /// server give up. ABOR would add nothing but replies that servers do not agree on.
    pub async fn settle(&mut self) {
        let grace = self.grace;
        let drain = async {
            while self.control.is_waiting() {
                let reply = self.control.next().await?;
                self.absorb(reply);
                self.control.is_broken |= self.transfer.has_started_twice && !self.transfer.is_over;
            }
            Ok(())
        };
        if within(grace, drain).await.is_err() {
            self.control.is_broken = true;
            if self.transfer.is_over && self.transfer.is_followed {
                self.server.known.lock().queues = Some(false);
            }
        }
        if std::mem::take(&mut self.transfer).was_dropped() {
            // Asking anew shows that commands and replies are still in step.
            self.passive = None;
        }
    }

    /// The replies to `commands`, in one round trip if the server bears it.
    pub async fn ask_all(&mut self, commands: &[Command]) -> Result<Vec<Reply>> {
        self.learn_escaping_for(commands).await?;
        if self.server.pipelines() {
            self.control.send(commands).await?;
            return self.receive_all(commands.len()).await;
        }
        let mut replies = Vec::new();
        for command in commands {
            replies.push(self.ask(command).await?);
        }
        Ok(replies)
    }

    /// Many servers take a doubled byte 255 for two, and the others take a single one for the start of a command.
    pub async fn learn_escaping_for(&mut self, commands: &[Command]) -> Result<()> {
        if commands.iter().any(|command| command.needs_escaping) {
            let known = self.server.known.lock().speaks_telnet;
            self.control.is_telnet = match known {
                Some(speaks_telnet) => speaks_telnet,
                None => self.ask(&Command::telnet_probe()).await?.is_done(),
            };
            self.server.known.lock().speaks_telnet = Some(self.control.is_telnet);
        }
        Ok(())
    }

    pub async fn ask(&mut self, command: &Command) -> Result<Reply> {
        unless_closing(self.control.ask(command).await?)
    }

    /// The replies to commands that were sent together.
    pub async fn receive_all(&mut self, count: usize) -> Result<Vec<Reply>> {
        let mut replies = Vec::new();
        while replies.len() < count {
            match within(self.server.dialer.stall_timeout, self.control.next()).await {
                Ok(reply) if reply.is_preliminary() || reply.port().is_some() => return Err(self.garbled()),
                Ok(reply) => replies.push(unless_closing(reply)?),
                Err(failure) if failure.code == Code::Timeout && !replies.is_empty() => return Err(self.garbled()),
                Err(failure) => {
                    self.control.is_broken = true;
                    return Err(failure);
                }
            }
        }
        Ok(replies)
    }

    /// For replies that do not fit their commands. From now on, the server gets one command at a time.
    pub fn garbled(&mut self) -> Failure {
        self.server.known.lock().pipelines = Some(false);
        (self.control.is_broken, self.was_too_bold) = (true, true);
        Failure::new(Code::BadResponse, "The server's replies do not fit the commands").with_fault(Fault::Transient)
    }
}

fn unless_closing(reply: Reply) -> Result<Reply> {
    if reply.code == 421 { Err(reply.failure()) } else { Ok(reply) }
}
