//! The start line and the headers of a request and of an answer.

use std::mem::MaybeUninit;

use bytes::{Buf, BytesMut};
use http::header::{self, HeaderMap, HeaderName, HeaderValue};
use http::{Method, StatusCode};

use super::Malformed;
use super::framing::Framing;
use crate::source::http::version::elements;

const LONGEST_HEAD: usize = 256 * 1024;
const MOST_HEADERS: usize = 1000;

/// Neither a parsed URL nor a header can hold a line break.
pub fn write_request(method: &Method, target: &str, headers: &HeaderMap, bytes: &mut Vec<u8>) {
    for part in [method.as_str(), " ", target, " HTTP/1.1\r\n"] {
        bytes.extend_from_slice(part.as_bytes());
    }
    for (name, value) in headers {
        // Some servers know a name only with the usual capitals.
        let mut starts_word = true;
        bytes.extend(name.as_str().bytes().map(|byte| match std::mem::replace(&mut starts_word, byte == b'-') {
            true => byte.to_ascii_uppercase(),
            false => byte,
        }));
        for part in [b": ", value.as_bytes(), b"\r\n"] {
            bytes.extend_from_slice(part);
        }
    }
    bytes.extend_from_slice(b"\r\n");
}

pub struct Head {
    pub status: StatusCode,
    pub headers: HeaderMap,
    is_version_1_0: bool,
}

impl Head {
    /// Takes the final answer's head from `received`, passing over interim ones. `None` if it needs more bytes.
    pub fn take(received: &mut BytesMut) -> Result<Option<Self>, Malformed> {
        let is_interim = |status: StatusCode| status.is_informational() && status != StatusCode::SWITCHING_PROTOCOLS;
        while let Some((head, length)) = Self::parse(&received[..received.len().min(LONGEST_HEAD)])? {
            received.advance(length);
            if !is_interim(head.status) {
                return Ok(Some(head));
            }
        }
        if received.len() < LONGEST_HEAD { Ok(None) } else { Err("the headers are too long".into()) }
    }

    fn parse(bytes: &[u8]) -> Result<Option<(Self, usize)>, Malformed> {
        let (mut parsed, mut room) =
            (httparse::Response::new(&mut []), [const { MaybeUninit::uninit() }; MOST_HEADERS]);
        let progress = httparse::ParserConfig::default()
            .allow_obsolete_multiline_headers_in_responses(true)
            .allow_spaces_after_header_name_in_responses(true)
            .ignore_invalid_headers_in_responses(true)
            .parse_response_with_uninit_headers(&mut parsed, bytes, &mut room)?;
        let httparse::Status::Complete(length) = progress else { return Ok(None) };
        let mut headers = HeaderMap::try_with_capacity(parsed.headers.len())?;
        for httparse::Header { name, value } in parsed.headers {
            let value = HeaderValue::from_bytes(value).or_else(|_| HeaderValue::try_from(unfolded(value)))?;
            headers.try_append(HeaderName::from_bytes(name.as_bytes())?, value)?;
        }
        let status = StatusCode::from_u16(parsed.code.unwrap_or_default())?;
        Ok(Some((Self { status, headers, is_version_1_0: parsed.version == Some(0) }, length)))
    }

    /// RFC 9112, 6.3.
    pub fn framing(&self, method: &Method) -> Result<Framing, Malformed> {
        if method == Method::HEAD || matches!(self.status.as_u16(), 101 | 204 | 304) {
            Ok(Framing::Length(0))
        } else if self.is_version_1_0 && self.headers.contains_key(header::TRANSFER_ENCODING) {
            Err("HTTP/1.0 has no Transfer-Encoding".into())
        } else {
            Framing::of(&self.headers)
        }
    }

    /// Whether another request may follow on the socket (RFC 9112, 9.3).
    pub fn keeps_alive(&self, request: &HeaderMap) -> bool {
        self.status != StatusCode::SWITCHING_PROTOCOLS
            && !has_option(request, "close")
            && !has_option(&self.headers, "close")
            && (!self.is_version_1_0 || has_option(&self.headers, "keep-alive"))
    }
}

fn has_option(headers: &HeaderMap, option: &str) -> bool {
    elements(headers, header::CONNECTION).any(|given| given.eq_ignore_ascii_case(option))
}

/// A value that goes on over several lines, as one (RFC 9112, 5.2).
fn unfolded(value: &[u8]) -> Vec<u8> {
    value.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii).collect::<Vec<_>>().join(&b' ')
}
