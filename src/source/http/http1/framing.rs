//! Which of a socket's bytes are a body's, and where that ends.

use bytes::{Buf, Bytes, BytesMut};
use http::header::{self, HeaderMap};
use httparse::Status::{Complete, Partial};

use super::Malformed;
use crate::source::http::version::elements;

/// Of a chunk's size with its extensions, and of all trailers together.
const LONGEST_TEXT: usize = 16 * 1024;
const MOST_TRAILERS: usize = 100;
const BAD_CHUNKS: &str = "its chunks are not valid";

/// What comes next. A body that has ended is `Length(0)`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Framing {
    Length(u64),
    UntilClose,
    ChunkSize,
    /// With 0 left, the line break after the data.
    ChunkData(u64),
    Trailers,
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
        let number =
            |text: &str| text.parse().ok().filter(|length| *length <= i64::MAX as u64 && !text.starts_with('+'));
        let mut lengths = elements(headers, header::CONTENT_LENGTH).map(number);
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
                _ => match self.pass_text(&received[..received.len().min(LONGEST_TEXT)])? {
                    Some((length, next)) => {
                        received.advance(length);
                        *self = next;
                        continue;
                    }
                    None if received.len() < LONGEST_TEXT => break,
                    None => return Err(BAD_CHUNKS.into()),
                },
            };
            return Ok(Some(data.freeze()));
        }
        Ok(None)
    }

    /// The length of what stands between chunks or after the last (RFC 9112, 7.1), and what follows it.
    /// `None` if it has yet to end.
    fn pass_text(self, bytes: &[u8]) -> Result<Option<(usize, Self)>, Malformed> {
        let passed = match (self, bytes) {
            (Self::ChunkData(_), [b'\r']) => None,
            (Self::ChunkData(_), [b'\r', b'\n', ..]) => Some((2, Self::ChunkSize)),
            // httparse would take a line without a digit for the last chunk, and refuses over 16 digits.
            (Self::ChunkSize, [first, ..]) if first.is_ascii_hexdigit() => {
                let zeros = bytes.iter().take_while(|digit| **digit == b'0').count();
                match httparse::parse_chunk_size(&bytes[zeros..]).map_err(|_| BAD_CHUNKS)? {
                    Complete((length, 0)) => Some((zeros + length, Self::Trailers)),
                    Complete((length, size)) => Some((zeros + length, Self::ChunkData(size))),
                    Partial => None,
                }
            }
            (Self::Trailers, _) => {
                match httparse::parse_headers(bytes, &mut [httparse::EMPTY_HEADER; MOST_TRAILERS])? {
                    Complete((length, _)) => Some((length, Self::Length(0))),
                    Partial => None,
                }
            }
            _ => return Err(BAD_CHUNKS.into()),
        };
        // httparse lets a bare line feed pass, which here may be a byte of the file.
        let is_bare = |pair: &[u8]| pair[1] == b'\n' && pair[0] != b'\r';
        match passed {
            Some((length, _)) if bytes[0] == b'\n' || bytes[..length].windows(2).any(is_bare) => Err(BAD_CHUNKS.into()),
            passed => Ok(passed),
        }
    }
}
