//! A socket that can be closed from outside.
//!
//! `russh` moves the socket into a task of its own, which outlives its owner for as long as the server is silent.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite, BufReader, ReadBuf};
use tokio::runtime::Handle;

use crate::net::Stream;

/// Without one, each packet's length takes a system call of its own.
const READ_BUFFER: usize = 128 << 10;

type Buffered = BufReader<Box<dyn Stream>>;

struct Shared {
    stream: Option<Buffered>,
    /// One task both reads and writes.
    waker: Waker,
}

pub struct Socket(Arc<Mutex<Shared>>);

/// Closes the socket when it is dropped.
pub struct Closer(Arc<Mutex<Shared>>, Handle);

pub fn closable(stream: Box<dyn Stream>) -> (Socket, Closer) {
    let stream = Some(BufReader::with_capacity(READ_BUFFER, stream));
    let shared = Arc::new(Mutex::new(Shared { stream, waker: Waker::noop().clone() }));
    (Socket(shared.clone()), Closer(shared, Handle::current()))
}

impl Closer {
    pub fn close(&self) {
        // Dropping a jump host's channel spawns a task, and this may be any thread.
        let _runtime = self.1.enter();
        let mut shared = self.0.lock();
        shared.stream = None;
        shared.waker.wake_by_ref();
    }
}

impl Drop for Closer {
    fn drop(&mut self) {
        self.close();
    }
}

impl Socket {
    fn poll<T>(
        &self,
        context: &mut Context<'_>,
        poll: impl FnOnce(Pin<&mut Buffered>, &mut Context<'_>) -> Poll<io::Result<T>>,
    ) -> Poll<io::Result<T>> {
        let mut shared = self.0.lock();
        shared.waker.clone_from(context.waker());
        match &mut shared.stream {
            Some(stream) => poll(Pin::new(stream), context),
            None => Poll::Ready(Err(io::ErrorKind::NotConnected.into())),
        }
    }
}

impl AsyncRead for Socket {
    fn poll_read(self: Pin<&mut Self>, context: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        self.poll(context, |stream, context| stream.poll_read(context, buffer))
    }
}

impl AsyncWrite for Socket {
    fn poll_write(self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll(context, |stream, context| stream.poll_write(context, bytes))
    }

    fn poll_flush(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.poll(context, AsyncWrite::poll_flush)
    }

    fn poll_shutdown(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        // On an error here, `russh` would forget the reason that the server gave for hanging up.
        self.poll(context, AsyncWrite::poll_shutdown).map(|_| Ok(()))
    }
}
