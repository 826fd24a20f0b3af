//! The SSH connection beneath a session.

use std::sync::Arc;
use std::time::Duration;

use russh::client::{self, DisconnectReason};
use russh::keys::PublicKeyOrCertificate;
use russh::{ChannelId, ChannelMsg, Disconnect, SshId, cipher, compression, kex, mac};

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

/// Fastest first.
const CIPHERS: &[cipher::Name] = &[
    cipher::AES_128_GCM,
    cipher::AES_256_GCM,
    cipher::CHACHA20_POLY1305,
    cipher::AES_128_CTR,
    cipher::AES_192_CTR,
    cipher::AES_256_CTR,
];
const MACS: &[mac::Name] = &[
    mac::HMAC_SHA256_ETM,
    mac::HMAC_SHA512_ETM,
    mac::HMAC_SHA256,
    mac::HMAC_SHA512,
    mac::HMAC_SHA1_ETM,
    mac::HMAC_SHA1,
];
/// Group exchange is last, as it takes a round trip more.
const KEY_EXCHANGES: &[kex::Name] = &[
    kex::MLKEM768X25519_SHA256,
    kex::CURVE25519,
    kex::CURVE25519_PRE_RFC_8731,
    kex::ECDH_SHA2_NISTP256,
    kex::ECDH_SHA2_NISTP384,
    kex::ECDH_SHA2_NISTP521,
    kex::DH_G14_SHA256,
    kex::DH_G16_SHA512,
    kex::DH_GEX_SHA256,
    kex::EXTENSION_SUPPORT_AS_CLIENT,
    kex::EXTENSION_OPENSSH_STRICT_KEX_AS_CLIENT,
];

/// Some servers insist on one or the other, so all are always offered.
const COMPRESSED: &[compression::Name] = &[compression::ZLIB_LEGACY, compression::ZLIB, compression::NONE];
const UNCOMPRESSED: &[compression::Name] = &[compression::NONE, compression::ZLIB_LEGACY, compression::ZLIB];

pub struct Transport {
    pub prefers_compression: bool,
    pub ssh: client::Handle<Receiver>,
    channel: Arc<Channel>,
    closer: Closer,
}

impl Transport {
    /// Agrees on keys and checks the server's. Nothing about the user has been sent when this returns.
    pub async fn connect(
        stream: Box<dyn Stream>,
        host_keys: Arc<HostKeys>,
        offer: Offer,
        prefers_compression: bool,
    ) -> std::result::Result<Self, Refusal> {
        let mut config = client::Config::default();
        config.client_id = SshId::Standard(concat!("SSH-2.0-pooled_download_", env!("CARGO_PKG_VERSION")).into());
        config.window_size = CHANNEL_WINDOW;
        (config.keepalive_interval, config.keepalive_max) = (Some(KEEP_ALIVE), 0);
        // RFC 8270 asks for no less, and many servers have no larger group.
        config.gex = client::GexParams::new(2048, 3072, 8192)?;
        config.preferred.kex = KEY_EXCHANGES.into();
        config.preferred.key = offer.keys.into();
        config.preferred.host_key_certificates = offer.certificates.into();
        config.preferred.cipher = CIPHERS.into();
        config.preferred.mac = MACS.into();
        config.preferred.compression = if prefers_compression { COMPRESSED } else { UNCOMPRESSED }.into();
        let ((socket, closer), channel) = (socket::closable(stream), Channel::new());
        let receiver = Receiver { host_keys, channel: channel.clone(), splitter: Splitter::default() };
        Ok(Self {
            ssh: client::connect_stream(Arc::new(config), socket, receiver).await?,
            channel,
            closer,
            prefers_compression,
        })
    }

    /// Once the connection has ended: why.
    pub async fn ended(&self) -> Failure {
        self.channel.failed().await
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
        self.closer.close();
    }
}

/// Is called by the connection's task with what the server sends.
pub struct Receiver {
    host_keys: Arc<HostKeys>,
    channel: Arc<Channel>,
    splitter: Splitter,
}

type Handled<T = ()> = std::result::Result<T, Refusal>;

impl Receiver {
    fn receive(&mut self, mut data: &[u8]) -> Result<()> {
        self.channel.note_progress();
        while let Some(packet) = self.splitter.next(&mut data)? {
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
        self.channel.fail(failures::hung_up());
        Ok(())
    }

    async fn channel_close(&mut self, id: ChannelId, session: &mut client::Session) -> Handled {
        self.channel_eof(id, session).await
    }

    async fn disconnected(&mut self, reason: DisconnectReason<Refusal>) -> Handled {
        self.channel.fail(match reason {
            DisconnectReason::ReceivedDisconnect(goodbye) => failures::of_goodbye(&goodbye),
            DisconnectReason::Error(refusal) => refusal.into(),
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
