//! Which compressions of an answer are the server's doing, and so are undone, and which is the file's own.

use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use bytes::Bytes;
use http::header::{self, HeaderMap, HeaderName};
use parking_lot::Mutex;

use super::body::{Hashed, peek};
use super::decoder::{Coding, Decoder, is_gzipped_twice};
use super::disposition;
use super::extension::{Extension, Kind};
use super::version::elements;
use crate::model::{Checksum, Code, Failure, Result, Verifier};
use crate::net::StallTimer;
use crate::source::{Body, Request};

/// Each one multiplies the memory and the time that a server can make us spend.
const MOST_CODINGS: usize = 5;

/// Both lists are in the order in which they were applied.
#[derive(Default)]
pub struct Codings {
    transfer: Vec<Coding>,
    content: Vec<Coding>,
    /// The innermost, if the name says that it is part of the file, as with a .tar.gz.
    own: Option<Coding>,
    /// Whether the answer has a length or chunks.
    is_framed: bool,
}

/// hyper undoes `chunked` only as the very last word. Not even a comma or `identity` may follow it.
fn is_unchunked(headers: &HeaderMap) -> bool {
    let line = headers.get_all(header::TRANSFER_ENCODING).iter().next_back().and_then(|line| line.to_str().ok());
    line.and_then(|line| line.rsplit(',').next()).is_some_and(|last| last.trim().eq_ignore_ascii_case("chunked"))
}

impl Codings {
    pub fn of(headers: &HeaderMap, request: Request<'_>) -> Result<Self> {
        let refuse = |reason: &str| Failure::new(Code::BadResponse, reason);
        let mut transfer: Vec<_> = tokens(headers, header::TRANSFER_ENCODING).collect();
        if is_unchunked(headers) {
            transfer.pop();
        }
        let transfer: Option<Vec<_>> = transfer.iter().map(|token| token.parse().ok()).collect();
        let transfer = transfer.ok_or_else(|| refuse("The server used a transfer coding that cannot be decoded"))?;
        // As `fetch` does, this passes over what servers put here by mistake, such as a charset.
        let mut content: Vec<_> = tokens(headers, header::CONTENT_ENCODING).flat_map(str::parse).collect();
        if transfer.len() + content.len() > MOST_CODINGS {
            return Err(refuse("The server compressed the file too many times over"));
        }
        let is_own = content.first().is_some_and(|innermost| Some(*innermost) == named_coding(headers, request));
        let own = is_own.then(|| content.remove(0));
        Ok(Self {
            transfer,
            content,
            own,
            is_framed: is_unchunked(headers) || headers.contains_key(header::CONTENT_LENGTH),
        })
    }

    /// Whether the bytes that are saved are other than those that are sent.
    pub fn changes_bytes(&self) -> bool {
        !self.transfer.is_empty() || !self.content.is_empty()
    }

    /// Whether parts are of no use, since all of the body is needed to decode it or to check its other form.
    pub fn needs_whole(&self, checksums: &[Checksum]) -> bool {
        self.changes_bytes() || (self.own.is_some() && !checksums.is_empty())
    }

    /// The one coding of an answer that is as `Accept-Encoding` asks for it.
    pub fn negotiated(&self) -> Option<Coding> {
        self.content
            .first()
            .copied()
            .filter(|_| self.content.len() == 1 && self.transfer.is_empty() && self.own.is_none())
    }

    pub fn has_own(&self) -> bool {
        self.own.is_some()
    }

    pub fn is_empty(&self) -> bool {
        !self.changes_bytes() && self.own.is_none()
    }

    /// Turns a whole body into the file. It may find that `changes_bytes` after all. The server's `digest` is taken,
    /// and checked here, unless it is that of the file.
    pub async fn undo(
        &mut self,
        mut body: Box<dyn Body>,
        request: Request<'_>,
        digest: &mut Option<Box<Checksum>>,
        stall_timeout: Duration,
    ) -> Box<dyn Body> {
        if self.own == Some(Coding::Gzip) && !self.changes_bytes() && !request.url.path().ends_with(".gz.gz") {
            // A server that compresses everything did mean its label.
            let is_twice;
            (is_twice, body) = peek(body, 4096, is_gzipped_twice).await;
            self.content.extend(self.own.take_if(|_| is_twice == Some(true)));
        }
        let is_framed = self.is_framed;
        let decode_all = |body, codings: &[Coding]| {
            let decode = |body, coding: &Coding| {
                Box::new(Decoded { body, decoder: Decoder::new(*coding), is_framed, stall_timeout }) as _
            };
            codings.iter().rev().fold(body, decode)
        };
        body = decode_all(body, &self.transfer);
        let checksums = &request.item.checksums;
        let digest = digest.take_if(|_| !self.content.is_empty()).filter(|_| checksums.is_empty());
        if let Some(digest) = digest {
            let decoded = Verifier::new(&[*digest]);
            let sent = Arc::new(Mutex::new(decoded.clone()));
            let body = decode_all(Box::new(Hashed { body, verifier: sent.clone() }), &self.content);
            return Box::new(CheckedInEitherForm { body, sent, decoded });
        }
        if checksums.is_empty() || (self.content.is_empty() && self.own.is_none()) {
            return decode_all(body, &self.content);
        }
        let verifier = Verifier::new(checksums);
        if let Some(own) = self.own {
            let body = decode_all(body, &self.content);
            return Box::new(CheckedInside { body, decoder: Some(Decoder::new(own)), verifier, length: 0 });
        }
        let verifier = Arc::new(Mutex::new(verifier));
        let body = decode_all(Box::new(Hashed { body, verifier: verifier.clone() }), &self.content);
        Box::new(CheckedAsSent { body, verifier })
    }
}

fn tokens(headers: &HeaderMap, name: HeaderName) -> impl Iterator<Item = &str> {
    elements(headers, name).filter(|token| !token.is_empty() && !token.eq_ignore_ascii_case("identity"))
}

/// The user's names for the file come before the server's.
pub fn named_coding(headers: &HeaderMap, request: Request<'_>) -> Option<Coding> {
    let suggested = disposition::file_name(headers).and_then(|name| Extension::of_name(&name));
    let mut extensions = Extension::of_item(request).chain(suggested).chain(Extension::of_url(request.url));
    match extensions.find(|extension| matches!(extension.kind(), Kind::Page | Kind::Format))?.as_str() {
        "gz" | "gzip" | "svgz" | "taz" | "tgz" | "crate" => Some(Coding::Gzip),
        "br" => Some(Coding::Brotli),
        "zst" => Some(Coding::Zstd),
        "z" => Some(Coding::Compress),
        _ => None,
    }
}

struct Decoded {
    body: Box<dyn Body>,
    decoder: Decoder,
    is_framed: bool,
    stall_timeout: Duration,
}

#[async_trait]
impl Body for Decoded {
    async fn chunk(&mut self) -> Result<Option<Bytes>> {
        let (mut first_input, mut fed) = (None, 0);
        loop {
            // A few bytes can expand for a long time, and other sockets share this thread.
            tokio::task::coop::consume_budget().await;
            if let Some(piece) = self.decoder.next_piece()? {
                return Ok(Some(Bytes::copy_from_slice(piece)));
            }
            let Some(input) = self.body.chunk().await? else {
                let started = if self.is_framed { Ok(()) } else { self.decoder.check_started() };
                return started.and(self.decoder.finish()).map(|()| None);
            };
            fed += input.len();
            // Input that decodes to nothing, such as empty members, is as good as silence.
            if first_input.get_or_insert_with(Instant::now).elapsed() > self.stall_timeout
                && fed > self.decoder.longest_lag()
            {
                return Err(StallTimer::new(self.stall_timeout).failure());
            }
            self.decoder.feed(input);
        }
    }
}

/// A decoded body with a digest from its server. That is of the bytes as sent, unless a proxy compressed them.
struct CheckedInEitherForm {
    body: Box<dyn Body>,
    sent: Arc<Mutex<Verifier>>,
    decoded: Verifier,
}

#[async_trait]
impl Body for CheckedInEitherForm {
    async fn chunk(&mut self) -> Result<Option<Bytes>> {
        let chunk = self.body.chunk().await?;
        match &chunk {
            Some(bytes) => self.decoded.update(bytes),
            None => self.decoded.verify().or_else(|_| self.sent.lock().verify())?,
        }
        Ok(chunk)
    }
}

/// A decoded body, whose checksums may be those of the bytes as they were sent.
struct CheckedAsSent {
    body: Box<dyn Body>,
    verifier: Arc<Mutex<Verifier>>,
}

#[async_trait]
impl Body for CheckedAsSent {
    async fn chunk(&mut self) -> Result<Option<Bytes>> {
        self.body.chunk().await
    }

    fn other_form_matches(&self) -> bool {
        self.verifier.lock().verify().is_ok()
    }

    fn other_form_length(&self) -> Option<u64> {
        Some(self.verifier.lock().length)
    }
}

/// A body that stays compressed, whose checksums may be those of what is inside.
struct CheckedInside {
    body: Box<dyn Body>,
    /// `None` once the body has turned out not to be what its label says.
    decoder: Option<Decoder>,
    verifier: Verifier,
    length: u64,
}

#[async_trait]
impl Body for CheckedInside {
    async fn chunk(&mut self) -> Result<Option<Bytes>> {
        while let Some(decoder) = &mut self.decoder {
            match decoder.next_piece() {
                Ok(Some(piece)) => self.verifier.update(piece),
                Ok(None) => break,
                Err(_) => self.decoder = None,
            }
            tokio::task::coop::consume_budget().await;
        }
        let chunk = self.body.chunk().await?;
        if let (Some(decoder), Some(chunk)) = (&mut self.decoder, &chunk) {
            decoder.feed(chunk.clone());
            self.length += chunk.len() as u64;
        }
        Ok(chunk)
    }

    fn other_form_matches(&self) -> bool {
        self.decoder.as_ref().is_some_and(|decoder| decoder.finish().is_ok()) && self.verifier.verify().is_ok()
    }

    /// Compression adds little to a file, so a far longer body is padding that decodes to nothing.
    fn other_form_length(&self) -> Option<u64> {
        const LONGEST_HEADER: u64 = 64 * 1024;
        self.decoder.as_ref().map(|_| self.verifier.length.max(self.length.saturating_sub(LONGEST_HEADER) / 2))
    }
}
