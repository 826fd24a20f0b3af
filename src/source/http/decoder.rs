//! Undoes one compression, in pieces of bounded size however much the input expands.

use brotli_decompressor::{BrotliDecompressStream, BrotliResult, BrotliState, StandardAlloc};
use bytes::{Buf, Bytes};
use flate2::{Decompress, FlushDecompress, Status};
use strum::{Display, EnumString};
use zstd::stream::raw::{self, DParameter, Operation};

use crate::model::{Code, Failure, Fault, Result};

const PIECE: usize = 64 * 1024;
/// What RFC 9659 allows in HTTP.
const LARGEST_ZSTD_WINDOW: u32 = 8 << 20;
const ZSTD_BLOCK: usize = 128 * 1024;
const GZIP_MAGIC: [u8; 3] = [0x1f, 0x8b, 8];

#[derive(Clone, Copy, Display, EnumString, PartialEq)]
#[strum(ascii_case_insensitive)]
pub enum Coding {
    #[strum(to_string = "gzip", serialize = "x-gzip")]
    Gzip,
    #[strum(to_string = "deflate")]
    Deflate,
    #[strum(to_string = "br")]
    Brotli,
    #[strum(to_string = "zstd")]
    Zstd,
    /// It is known only so that it is never saved undecoded.
    #[strum(to_string = "compress", serialize = "x-compress")]
    Compress,
}

enum Decoding {
    /// Before the first byte, and between two members of a gzip or zstd file.
    Between,
    Inflating(Decompress),
    Brotli(Box<BrotliState<StandardAlloc, StandardAlloc, StandardAlloc>>),
    Zstd(raw::Decoder<'static>),
    /// What follows is ignored, as `fetch` ignores it.
    Ended,
}

pub struct Decoder {
    coding: Coding,
    state: Decoding,
    has_started: bool,
    input: Bytes,
    output: Box<[u8]>,
}

impl Decoder {
    pub fn new(coding: Coding) -> Self {
        Self {
            coding,
            state: Decoding::Between,
            has_started: false,
            input: Bytes::new(),
            output: vec![0; PIECE].into(),
        }
    }

    /// Only once `next_piece` has given `None`.
    pub fn feed(&mut self, input: Bytes) {
        self.input = input;
    }

    /// `None` when it needs more input.
    pub fn next_piece(&mut self) -> Result<Option<&[u8]>> {
        loop {
            let (consumed, produced, is_end) = match &mut self.state {
                Decoding::Ended => return Ok(None),
                Decoding::Between => {
                    let Some(&first) = self.input.first() else { return Ok(None) };
                    self.state = self.start(first)?;
                    continue;
                }
                Decoding::Inflating(inflater) => inflate(inflater, &self.input, &mut self.output),
                Decoding::Brotli(state) => unbrotli(state, &self.input, &mut self.output),
                Decoding::Zstd(decoder) => decoder
                    .run_on_buffers(&self.input, &mut self.output)
                    .ok()
                    .map(|step| (step.bytes_read, step.bytes_written, step.remaining == 0)),
            }
            .ok_or_else(|| Failure { taints: true, ..self.failure("is damaged") })?;
            self.input.advance(consumed);
            if is_end {
                self.state = if matches!(self.coding, Coding::Gzip | Coding::Zstd) {
                    Decoding::Between
                } else {
                    Decoding::Ended
                };
            }
            match (consumed, produced) {
                (_, 1..) => return Ok(Some(&self.output[..produced])),
                (0, 0) if !is_end => return Ok(None),
                _ => {}
            }
        }
    }

    pub fn finish(&self) -> Result<()> {
        match self.state {
            Decoding::Between | Decoding::Ended => Ok(()),
            _ => Err(self.failure("is cut short")),
        }
    }

    /// For an answer that only the end of its socket ends, where no byte at all is no empty file.
    pub fn check_started(&self) -> Result<()> {
        if self.has_started { Ok(()) } else { Err(Failure { taints: true, ..self.failure("is cut short") }) }
    }

    /// The most input that may give no output. zstd gives a block only once it has all of it.
    pub fn longest_lag(&self) -> usize {
        if self.coding == Coding::Zstd { 2 * ZSTD_BLOCK } else { 0 }
    }

    fn start(&mut self, first_byte: u8) -> Result<Decoding> {
        let has_started = std::mem::replace(&mut self.has_started, true);
        Ok(match self.coding {
            Coding::Gzip if has_started && first_byte != GZIP_MAGIC[0] => Decoding::Ended,
            Coding::Gzip => Decoding::Inflating(Decompress::new_gzip(15)),
            // Some servers leave out the zlib header.
            Coding::Deflate => Decoding::Inflating(Decompress::new(first_byte & 0x0f == 8)),
            // Strict, since the extension for large windows lets a server claim 1 GiB.
            Coding::Brotli => {
                let new = StandardAlloc::default;
                Decoding::Brotli(Box::new(BrotliState::new_strict(new(), new(), new())))
            }
            Coding::Zstd => {
                let bounded = |mut decoder: raw::Decoder<'static>| {
                    decoder.set_parameter(DParameter::WindowLogMax(LARGEST_ZSTD_WINDOW.ilog2())).map(|()| decoder)
                };
                Decoding::Zstd(raw::Decoder::new().and_then(bounded).map_err(|_| self.failure("cannot be decoded"))?)
            }
            Coding::Compress => {
                return Err(self.failure("cannot be decoded").with_fault(Fault::Permanent));
            }
        })
    }

    fn failure(&self, what: &str) -> Failure {
        let message = format!("The server sent the file as {} data, which {what}", self.coding);
        Failure::new(Code::BadResponse, message).with_fault(Fault::Transient)
    }
}

/// Whether gzip data holds more gzip data. `None` if it takes more bytes to tell.
pub fn is_gzipped_twice(start: &[u8]) -> Option<bool> {
    let mut inner = [0; GZIP_MAGIC.len()];
    match inflate(&mut Decompress::new_gzip(15), start, &mut inner) {
        Some((_, produced, false)) if produced < inner.len() => None,
        _ => Some(inner == GZIP_MAGIC),
    }
}

/// The bytes consumed and produced, and whether the stream has ended. `None` for bad data.
type Step = Option<(usize, usize, bool)>;

fn inflate(inflater: &mut Decompress, input: &[u8], output: &mut [u8]) -> Step {
    let (consumed, produced) = (inflater.total_in(), inflater.total_out());
    let status = inflater.decompress(input, output, FlushDecompress::None).ok()?;
    let (consumed, produced) = (inflater.total_in() - consumed, inflater.total_out() - produced);
    Some((consumed as usize, produced as usize, status == Status::StreamEnd))
}

fn unbrotli(
    state: &mut BrotliState<StandardAlloc, StandardAlloc, StandardAlloc>,
    input: &[u8],
    output: &mut [u8],
) -> Step {
    let (mut consumed, mut produced, mut total) = (0, 0, 0);
    let (mut unread, mut room) = (input.len(), output.len());
    match BrotliDecompressStream(&mut unread, &mut consumed, input, &mut room, &mut produced, output, &mut total, state)
    {
        BrotliResult::ResultFailure => None,
        result => Some((consumed, produced, matches!(result, BrotliResult::ResultSuccess))),
    }
}
