//! What a response's headers say about which file, and which part of it, this is.

use std::time::{Duration, SystemTime};

use headers::{ContentRange, HeaderMapExt};
use http::header::{self, HeaderMap, HeaderName};

use crate::model::Version;

/// `length` is that of the file, which the caller knows better than `Content-Length` does.
pub fn of(headers: &HeaderMap, length: Option<u64>) -> Version {
    let modified = date(headers, header::LAST_MODIFIED);
    let tag = text(headers, header::ETAG).filter(|tag| !tag.is_empty());
    let strong_tag = tag.filter(|tag| !tag.starts_with("W/"));
    // A file changed in this very second could change again without its date showing it (RFC 9110, 8.8.2.2).
    let settled_date = || {
        text(headers, header::LAST_MODIFIED)
            .filter(|_| modified.is_some_and(|at| at + Duration::from_secs(1) <= server_time(headers)))
    };
    // A tag that is weak, or not ASCII, cannot show two files to be the same, but does show them to differ.
    let other_tag = headers.get(header::ETAG).filter(|_| strong_tag.is_none());
    Version {
        length,
        modified,
        validator: strong_tag.or_else(settled_date).map(str::to_owned),
        context: other_tag.map(|tag| tag.as_bytes().iter().copied().map(char::from).collect()).unwrap_or_default(),
        weak_tag: tag.and_then(|tag| tag.strip_prefix("W/")).map(Into::into),
        digest: None,
    }
}

/// For an answer that was compressed because we asked: the version that the file presumably has without that.
/// nginx weakens its tag, and Apache and Caddy append the coding's name.
pub fn before_compression(mut version: Version, coding: &str) -> Version {
    let suffix = format!("-{coding}\"");
    let plain = |tag: &str| tag.strip_suffix(&suffix).map_or_else(|| tag.to_owned(), |start| format!("{start}\""));
    version.validator = version.validator.as_deref().map(plain);
    version.weak_tag = version.weak_tag.as_deref().map(|tag| plain(tag).into());
    // A weak tag is often made of the time, and so proves no more than that while it has not settled.
    version.as_compressed().filter(|_| version.validator.is_some() || version.modified.is_none()).unwrap_or(version)
}

pub fn content_length(headers: &HeaderMap) -> Option<u64> {
    // Transfer-Encoding overrides it (RFC 9112, 6.3).
    let lengths = text(headers, header::CONTENT_LENGTH).filter(|_| !headers.contains_key(header::TRANSFER_ENCODING))?;
    lengths.split(',').next()?.trim().parse().ok()
}

/// The bytes of a file that an answer holds.
pub struct Span {
    pub start: u64,
    pub end: u64,
    pub file_length: u64,
}

/// What `Content-Range` says, if it says all and `Content-Length` agrees.
pub fn span(headers: &HeaderMap) -> Option<Span> {
    let range: ContentRange = headers.typed_get()?;
    let ((start, last), file_length) = (range.bytes_range()?, range.bytes_len()?);
    // Some servers give the length for the last byte.
    let end = last.saturating_add(1).min(file_length);
    let count = end.checked_sub(start)?;
    content_length(headers).is_none_or(|sent| sent == count).then_some(Span { start, end, file_length })
}

/// Whether `Content-Range` speaks of bytes. APIs use it for rows too, and for an empty file it is often nonsense.
pub fn has_byte_range(headers: &HeaderMap) -> bool {
    text(headers, header::CONTENT_RANGE).is_some_and(|range| {
        range.get(..5).is_some_and(|unit| unit.eq_ignore_ascii_case("bytes")) && !range.ends_with("/0")
    })
}

pub fn server_time(headers: &HeaderMap) -> SystemTime {
    date(headers, header::DATE).unwrap_or_else(SystemTime::now)
}

pub fn date(headers: &HeaderMap, name: HeaderName) -> Option<SystemTime> {
    httpdate::parse_http_date(text(headers, name)?).ok()
}

pub fn text(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}

/// The elements of a list over all of a header's lines. A line that is not ASCII is the one element `?`.
pub fn elements(headers: &HeaderMap, name: HeaderName) -> impl Iterator<Item = &str> {
    headers.get_all(name).into_iter().flat_map(|line| line.to_str().unwrap_or("?").split(',')).map(str::trim)
}
