//! The SSH connection beneath a session.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use russh::client::{self, DisconnectReason};
use russh::keys::PublicKeyOrCertificate;
use russh::{ChannelId, ChannelMsg, Disconnect, SshId, compression, kex};

use super::algorithms::{Algorithms, Purpose};
use super::carrier::Carrier;
use super::channel::Channel;
use super::failures::{self, BUSY, Refusal};
use super::host_key::{HostKeys, Offer};
use super::packet::Splitter;
use super::socket::{self, Closer};
use crate::model::{Code, Failure, Result};
use crate::net::Stream;

/// So large that it never holds the server back. What is asked for bounds what arrives.
const CHANNEL_WINDOW: u32 = 256 << 20;
/// Keeps a router from forgetting a session whose reader has paused.
const KEEP_ALIVE: Duration = Duration::from_secs(60);
const LONGEST_GOODBYE: Duration = Duration::from_millis(100);

/// These go with the key exchanges.
const EXTENSIONS: [kex::Name; 2] = [kex::EXTENSION_SUPPORT_AS_CLIENT, kex::EXTENSION_OPENSSH_STRICT_KEX_AS_CLIENT];

/// Some servers insist on one or the other, so all are always offered.
const COMPRESSED: &[compression::Name] = &[compression::ZLIB_LEGACY, compression::ZLIB, compression::NONE];
const UNCOMPRESSED: &[compression::Name] = &[compression::NONE, compression::ZLIB_LEGACY, compression::ZLIB];

/// What a connection is to be like.
pub struct Terms<'a> {
    pub host_keys: Arc<HostKeys>,
    pub offer: Offer,
    pub algorithms: &'a Algorithms,
    pub prefers_compression: bool,
    /// If not, its channels are streams to other servers.
    pub is_for_sftp: bool,
}

pub struct Transport {
    pub prefers_compression: bool,
    pub ssh: client::Handle<Receiver>,
    channel: Arc<Channel>,
    closer: Closer,
    carrier: Mutex<Option<Arc<dyn Carrier>>>,
}

impl Transport {
    /// Agrees on keys and checks the server's. Nothing about the user has been sent when this returns.
    pub async fn connect(
        stream: Box<dyn Stream>,
        carrier: Arc<dyn Carrier>,
        Terms { host_keys, offer, algorithms, prefers_compression, is_for_sftp }: Terms<'_>,
    ) -> std::result::Result<Self, Refusal> {
        let mut config = client::Config::default();
        config.client_id = SshId::Standard(concat!("SSH-2.0-pooled_download_", env!("CARGO_PKG_VERSION")).into());
        config.window_size = CHANNEL_WINDOW;
        (config.keepalive_interval, config.keepalive_max) = (Some(KEEP_ALIVE), 0);
        // RFC 8270 asks for no less, and many servers have no larger group.
        config.gex = client::GexParams::new(2048, 3072, 8192)?;
        config.preferred.kex = named(algorithms, Purpose::Kex).chain(EXTENSIONS).collect();
        config.preferred.key = offer.keys.into();
        config.preferred.host_key_certificates = offer.certificates.into();
        config.preferred.cipher = named(algorithms, Purpose::Cipher).collect();
        config.preferred.mac = named(algorithms, Purpose::Mac).collect();
        config.preferred.compression = if prefers_compression { COMPRESSED } else { UNCOMPRESSED }.into();
        let ((socket, closer), channel) = (socket::closable(stream), Channel::new());
        let receiver = Receiver { host_keys, channel: channel.clone(), splitter: is_for_sftp.then(Splitter::default) };
        Ok(Self {
            ssh: client::connect_stream(Arc::new(config), socket, receiver).await?,
            channel,
            closer,
            carrier: Some(carrier).into(),
            prefers_compression,
        })
    }

    /// Once the connection has ended: why.
    pub async fn ended(&self) -> Failure {
        self.channel.failed().await
    }

    pub async fn answers_within(&self, time: Duration) -> bool {
        // `russh` also ends the wait for an answer when the connection ends.
        let answer = tokio::time::timeout(time, self.ssh.send_ping()).await;
        matches!(answer, Ok(Ok(()))) && self.channel.failure().is_none() && !self.ssh.is_closed()
    }

    pub async fn start_sftp(&self, stall_timeout: Duration) -> Result<Arc<Channel>> {
        let (mut reader, writer) = match self.ssh.channel_open_session().await {
            Ok(channel) => channel.split(),
            Err(russh::Error::ChannelOpenFailure(_)) => {
                return Err(Failure::new(Code::ServerBusy, "The server refused to open a session").with_fault(BUSY));
            }
            Err(_) => return Err(self.ended().await),
        };
        let _ = writer.request_subsystem(true, "sftp").await;
        // The greeting need not wait for the answer. `Receiver` gets the data, and the window refills by itself.
        let channel = self.channel.clone();
        tokio::spawn(channel.clone().run(writer, stall_timeout));
        tokio::spawn(async move {
            while let Some(message) = reader.wait().await {
                match message {
                    ChannelMsg::Success => break,
                    ChannelMsg::Failure => {
                        channel.fail(Failure::new(Code::ConnectionFailed, "The server offers SSH, but not SFTP"));
                    }
                    _ => {}
                }
            }
        });
        Ok(self.channel.clone())
    }

    pub async fn close(&self) {
        let goodbye = async {
            let _ = self.ssh.disconnect(Disconnect::ByApplication, "", "").await;
            self.ended().await
        };
        let _ = tokio::time::timeout(LONGEST_GOODBYE, goodbye).await;
        if let Some(carrier) = self.cut() {
            carrier.close().await;
        }
    }

    /// Closes the socket at once, and lets go of what has carried it.
    pub fn cut(&self) -> Option<Arc<dyn Carrier>> {
        self.closer.close();
        self.carrier.lock().take()
    }
}

fn named<'a, Name: TryFrom<&'a str>>(algorithms: &'a Algorithms, purpose: Purpose) -> impl Iterator<Item = Name> {
    algorithms.names(purpose).filter_map(|name| name.try_into().ok())
}

/// Is called by the connection's task with what the server sends.
pub struct Receiver {
    host_keys: Arc<HostKeys>,
    channel: Arc<Channel>,
    /// A jump host has none, and outlives its channels.
    splitter: Option<Splitter>,
}

type Handled<T = ()> = std::result::Result<T, Refusal>;

impl Receiver {
    fn receive(&mut self, mut data: &[u8]) -> Result<()> {
        let Some(splitter) = &mut self.splitter else { return Ok(()) };
        self.channel.note_progress();
        while let Some(packet) = splitter.next(&mut data)? {
            self.channel.deliver(packet)?;
        }
        Ok(())
    }
}

impl client::Handler for Receiver {
    type Error = Refusal;

    async fn check_server_key(&mut self, presented: &PublicKeyOrCertificate) -> Handled<bool> {
        self.host_keys.check(presented).map(|()| true)
    }

    async fn data(&mut self, _: ChannelId, data: &[u8], _: &mut client::Session) -> Handled {
        self.receive(data).map_err(|failure| {
            self.channel.fail(failure);
            russh::Error::Disconnect.into()
        })
    }

    async fn channel_eof(&mut self, _: ChannelId, _: &mut client::Session) -> Handled {
        if self.splitter.is_some() {
            self.channel.fail(failures::hung_up());
        }
        Ok(())
    }

    async fn channel_close(&mut self, id: ChannelId, session: &mut client::Session) -> Handled {
        self.channel_eof(id, session).await
    }

    async fn disconnected(&mut self, reason: DisconnectReason<Refusal>) -> Handled {
        self.channel.fail(match reason {
            DisconnectReason::ReceivedDisconnect(goodbye) => failures::of_goodbye(&goodbye),
            DisconnectReason::Error(refusal) => Failure::from(&refusal),
        });
        Ok(())
    }
}

/// However the task ends, no request is left waiting.
impl Drop for Receiver {
    fn drop(&mut self) {
        self.channel.fail(failures::hung_up());
    }
}
