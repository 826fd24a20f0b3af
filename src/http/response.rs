//! A response whose body is still to be read. Its socket is reused only if that is done to the end.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use bytes::Bytes;
use hyper::body::{Body, Incoming};
use hyper::{HeaderMap, StatusCode};

use super::client::Client;
use super::shelf::Loan;
use super::socket::Socket;
use super::version::{self, Version};
use crate::failure::{Code, Failure, Result};
use crate::item::Checksum;
use crate::pool::Fault;

/// An unwanted body is read to keep its socket, unless a new socket would be cheaper.
const MOST_DRAINED_BYTES: usize = 1024 * 1024;
const LONGEST_DRAIN: Duration = Duration::from_secs(1);

/// Any answer of a server.
pub struct Answer {
    pub status: StatusCode,
    pub headers: HeaderMap,
    body: Incoming,
    socket: Option<Socket>,
    loan: Loan,
}

impl Answer {
    pub fn new(response: hyper::Response<Incoming>, socket: Socket, loan: Loan) -> Self {
        let (head, body) = response.into_parts();
        Self { status: head.status, headers: head.headers, body, socket: Some(socket), loan }
    }

    pub async fn drain(mut self) {
        let read_all = async {
            let mut drained = 0;
            while drained <= MOST_DRAINED_BYTES
                && let Ok(Some(chunk)) = self.chunk().await
            {
                drained += chunk.len();
            }
        };
        let _ = tokio::time::timeout(LONGEST_DRAIN, read_all).await;
    }

    pub async fn into_failure(self) -> Failure {
        let status = self.status.as_u16();
        let reason = self.status.canonical_reason().unwrap_or_default();
        let message = format!("The server answered {status} {reason}").trim_end().to_owned();
        let (code, fault) = match status {
            429 | 503 => {
                self.loan.mark_crowded();
                (Code::ServerBusy, Fault::Busy { retry_after: version::retry_after(&self.headers).unwrap_or_default() })
            }
            408 | 425 | 500 | 502 | 504 | 506.. => (Code::HttpStatus, Fault::Transient),
            _ => (Code::HttpStatus, Fault::Permanent),
        };
        // A busy server may be counting this socket, so it is dropped.
        if code != Code::ServerBusy {
            self.drain().await;
        }
        Failure { status: Some(status), ..Failure::new(code, message).with_fault(fault) }
    }

    async fn chunk(&mut self) -> Result<Option<Bytes>> {
        while let Some(socket) = &mut self.socket {
            let frame = if self.body.is_end_stream() { None } else { socket.frame(&mut self.body).await? };
            match frame.map(|frame| frame.into_data()) {
                Some(Ok(bytes)) => return Ok(Some(bytes)),
                Some(Err(_trailers)) => {}
                None => self.socket.take().into_iter().for_each(|socket| self.loan.give_back(socket)),
            }
        }
        Ok(None)
    }
}

/// An answer that carries the file, or the rest of it.
pub struct Response {
    answer: Answer,
    version: Version,
    /// The announced bytes that have yet to arrive.
    awaited: Option<u64>,
    client: Arc<Client>,
}

impl Response {
    pub(super) fn new(answer: Answer, version: Version, awaited: Option<u64>, client: Arc<Client>) -> Self {
        client.awaited.fetch_add(awaited.unwrap_or(0), Relaxed);
        Self { answer, version, awaited, client }
    }

    pub fn version(&self) -> &Version {
        &self.version
    }

    pub async fn chunk(&mut self) -> Result<Option<Bytes>> {
        let status = Some(self.answer.status.as_u16());
        let chunk = self.answer.chunk().await.map_err(|failure| Failure { status, ..failure })?;
        let length = chunk.as_ref().map_or(0, |chunk| chunk.len() as u64);
        self.client.received.fetch_add(length, Relaxed);
        if let Some(awaited) = &mut self.awaited {
            // hyper holds a body to its Content-Length, but knows nothing of Content-Range.
            if length > *awaited || (chunk.is_none() && *awaited > 0) {
                let failure = Failure::new(Code::BadResponse, "The file does not have the announced length");
                return Err(Failure { status, ..failure.with_fault(Fault::Transient) });
            }
            *awaited -= length;
            self.client.awaited.fetch_sub(length, Relaxed);
        }
        Ok(chunk)
    }

    pub async fn collect(mut self, limit: usize, mut checksum: Checksum) -> Result<Vec<u8>> {
        let too_large = |reason: String| Failure {
            status: Some(StatusCode::OK.as_u16()),
            ..Failure::new(Code::TooLarge, format!("The file {reason}; toDirectory() streams files of any size"))
        };
        let make_room = |contents: &mut Vec<u8>, more: u64| {
            if more > (limit - contents.len()) as u64 {
                return Err(too_large(format!("is larger than `maxBufferSize`, {limit} bytes")));
            }
            contents.try_reserve(more as usize).map_err(|_| too_large("does not fit in memory".into()))
        };
        let mut contents = Vec::new();
        make_room(&mut contents, self.awaited.unwrap_or(0))?;
        while let Some(chunk) = self.chunk().await? {
            make_room(&mut contents, chunk.len() as u64)?;
            checksum.update(&chunk);
            contents.extend_from_slice(&chunk);
        }
        checksum.verify().map(|()| contents)
    }
}

impl Drop for Response {
    fn drop(&mut self) {
        self.client.awaited.fetch_sub(self.awaited.unwrap_or(0), Relaxed);
    }
}
