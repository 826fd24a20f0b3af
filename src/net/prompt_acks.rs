//! Acknowledges at once where a server may be waiting for that. OpenSSH and many small HTTP servers hold back a short
//! write until the one before is acknowledged, and Linux would wait 40 ms to do so.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;

/// Enough for any handshake and login.
const MOST_ACKS: u8 = 16;

#[derive(Clone, Copy, PartialEq)]
pub enum Occasion {
    /// The socket's first reads.
    Handshake,
    /// The first waits for more after each request.
    UnfinishedAnswer,
}

pub struct PromptAcks {
    tcp: TcpStream,
    occasion: Occasion,
    acks_left: u8,
    has_read: bool,
}

impl PromptAcks {
    pub fn new(tcp: TcpStream, occasion: Occasion) -> Self {
        Self { tcp, occasion, acks_left: MOST_ACKS, has_read: false }
    }

    fn begin_request(&mut self) {
        if self.occasion == Occasion::UnfinishedAnswer {
            (self.acks_left, self.has_read) = (MOST_ACKS, false);
        }
    }
}

impl AsyncRead for PromptAcks {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let poll = Pin::new(&mut self.tcp).poll_read(context, buffer);
        let had_read = std::mem::replace(&mut self.has_read, poll.is_ready());
        let is_due = match self.occasion {
            Occasion::Handshake => poll.is_ready(),
            Occasion::UnfinishedAnswer => had_read && poll.is_pending(),
        };
        if is_due && self.acks_left > 0 {
            self.acks_left -= 1;
            #[cfg(target_os = "linux")]
            let _ = self.tcp.set_quickack(true);
        }
        poll
    }
}

impl AsyncWrite for PromptAcks {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.begin_request();
        Pin::new(&mut self.tcp).poll_write(context, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.begin_request();
        Pin::new(&mut self.tcp).poll_write_vectored(context, slices)
    }

    fn is_write_vectored(&self) -> bool {
        self.tcp.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.tcp).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.tcp).poll_shutdown(context)
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use futures::FutureExt;
    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    use super::*;

    #[test]
    fn a_wait_after_a_read_is_acknowledged_for_every_request() {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        tokio::runtime::Builder::new_current_thread().enable_io().build().unwrap().block_on(async {
            let tcp = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
            let (mut client, mut server) =
                (PromptAcks::new(tcp, Occasion::UnfinishedAnswer), listener.accept().unwrap().0);
            for _ in 0..=MOST_ACKS {
                client.write_all(b"?").await.unwrap();
                assert!(client.read_u8().now_or_never().is_none());
                assert_eq!(client.acks_left, MOST_ACKS);
                server.write_all(b"a").unwrap();
                client.read_u8().await.unwrap();
                assert!(client.read_u8().now_or_never().is_none());
                assert_eq!(client.acks_left, MOST_ACKS - 1);
            }
        });
    }
}
