//! Acknowledges a new socket's first packets at once. A server such as OpenSSH holds back a small write until the
//! one before is acknowledged, and Linux would wait 40 ms to do that.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;

/// Enough for any handshake and login.
const PROMPT_READS: u8 = 16;
/// Without a handshake, a shorter read is mostly a whole answer, which the next request acknowledges.
const LONG_READ: usize = 8 * 1024;

pub struct PromptAcks {
    tcp: TcpStream,
    reads_left: u8,
    has_handshake: bool,
}

impl PromptAcks {
    pub fn new(tcp: TcpStream, has_handshake: bool) -> Self {
        Self { tcp, reads_left: PROMPT_READS, has_handshake }
    }
}

impl AsyncRead for PromptAcks {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        ready!(Pin::new(&mut self.tcp).poll_read(context, buffer))?;
        if self.reads_left > 0 && (self.has_handshake || buffer.filled().len() >= LONG_READ) {
            self.reads_left -= 1;
            #[cfg(target_os = "linux")]
            let _ = self.tcp.set_quickack(true);
        }
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for PromptAcks {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.tcp).poll_write(context, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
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
