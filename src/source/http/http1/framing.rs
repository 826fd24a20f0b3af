//! Which of a socket's bytes are a body's, and where that ends.

use bytes::{Buf, Bytes, BytesMut};
use http::header::{self, HeaderMap};

use super::head::Malformed;

/// Of a chunk's size with its extensions, and of a trailer.
const LONGEST_LINE: usize = 16 * 1024;

/// What comes next. A body that has ended is `Length(0)`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Framing {
    Length(u64),
    UntilClose,
    ChunkSize,
    /// With 0 left, the line break after the data.
    ChunkData(u64),
    Trailer,
}

/// `chunked` counts only as the very last word. Not even a comma or `identity` may follow it.
pub fn is_chunked(headers: &HeaderMap) -> bool {
    let line = headers.get_all(header::TRANSFER_ENCODING).iter().next_back().and_then(|line| line.to_str().ok());
    line.and_then(|line| line.rsplit(',').next()).is_some_and(|last| last.trim().eq_ignore_ascii_case("chunked"))
}

impl Framing {
    /// For an answer that has a body.
    pub fn of(headers: &HeaderMap) -> Result<Self, Malformed> {
        if headers.contains_key(header::TRANSFER_ENCODING) {
            return Ok(if is_chunked(headers) { Self::ChunkSize } else { Self::UntilClose });
        }
        let lines = headers.get_all(header::CONTENT_LENGTH).into_iter().map(|line| line.to_str().unwrap_or_default());
        let number = |text: &str| text.parse().ok().filter(|_| !text.starts_with('+'));
        let mut lengths = lines.flat_map(|line| line.split(',')).map(|text| number(text.trim()));
        match lengths.next() {
            None => Ok(Self::UntilClose),
            Some(Some(length)) if lengths.all(|other| other == Some(length)) => Ok(Self::Length(length)),
            Some(_) => Err("Content-Length is not one number".into()),
        }
    }

    pub fn has_ended(self) -> bool {
        self == Self::Length(0)
    }

    /// Takes the body's next bytes from `received`. `None` if it has ended, or needs more.
    pub fn take(&mut self, received: &mut BytesMut) -> Result<Option<Bytes>, Malformed> {
        while !received.is_empty() && !self.has_ended() {
            let data = match self {
                Self::UntilClose => received.split(),
                Self::Length(left) | Self::ChunkData(left @ 1..) => {
                    let count = (*left).min(received.len() as u64);
                    *left -= count;
                    received.split_to(count as usize)
                }
                _ => {
                    let Some(length) = line_length(received)? else { break };
                    *self = self.after_line(&received[..length])?;
                    received.advance(length);
                    continue;
                }
            };
            return Ok(Some(data.freeze()));
        }
        Ok(None)
    }

    /// RFC 9112, 7.1.
    fn after_line(self, line: &[u8]) -> Result<Self, Malformed> {
        match (self, line) {
            (Self::ChunkData(_), b"\r\n") => Ok(Self::ChunkSize),
            (Self::Trailer, b"\r\n") => Ok(Self::Length(0)),
            (Self::Trailer, [.., b'\r', b'\n']) => Ok(self),
            // httparse would take a line without a digit for the last chunk.
            (Self::ChunkSize, [first, ..]) if first.is_ascii_hexdigit() => match httparse::parse_chunk_size(line) {
                Ok(httparse::Status::Complete((_, 0))) => Ok(Self::Trailer),
                Ok(httparse::Status::Complete((_, size))) => Ok(Self::ChunkData(size)),
                _ => Err("a chunk's size is not valid".into()),
            },
            _ => Err("its chunks are not valid".into()),
        }
    }
}

fn line_length(bytes: &[u8]) -> Result<Option<usize>, Malformed> {
    match bytes.iter().take(LONGEST_LINE).position(|byte| *byte == b'\n') {
        None if bytes.len() >= LONGEST_LINE => Err("a line between its chunks is too long".into()),
        end => Ok(end.map(|end| end + 1)),
    }
}
