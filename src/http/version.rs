//! What a response's headers say about which file, and which part of it, this is.

use std::time::{Duration, SystemTime};

use hyper::HeaderMap;
use hyper::header::{self, HeaderName};

pub struct Version {
    pub length: Option<u64>,
    /// A strong validator (RFC 9110, 8.8): the same only for the same bytes.
    pub validator: Option<String>,
    pub modified: Option<SystemTime>,
}

impl Version {
    pub fn of(headers: &HeaderMap) -> Self {
        let modified = date(headers, header::LAST_MODIFIED);
        let tag = text(headers, header::ETAG).filter(|tag| !tag.is_empty() && !tag.starts_with("W/"));
        // A file changed in this very second could change again without its date showing it.
        let settled_date = || {
            text(headers, header::LAST_MODIFIED)
                .filter(|_| modified.is_some_and(|at| at + Duration::from_secs(1) <= server_time(headers)))
        };
        // Transfer-Encoding overrides Content-Length (RFC 9112, 6.3).
        let length = text(headers, header::CONTENT_LENGTH).filter(|_| !headers.contains_key(header::TRANSFER_ENCODING));
        Self {
            length: length.and_then(|text| text.parse().ok()),
            validator: tag.or_else(settled_date).map(str::to_owned),
            modified,
        }
    }
}

/// The first byte and the file's length, if `Content-Range` runs to the end of the file.
pub fn range_to_end(headers: &HeaderMap) -> Option<(u64, u64)> {
    let (range, length) = text(headers, header::CONTENT_RANGE)?.strip_prefix("bytes ")?.split_once('/')?;
    let (first, last) = range.split_once('-')?;
    let (first, last, length): (u64, u64, u64) = (first.parse().ok()?, last.parse().ok()?, length.parse().ok()?);
    (first <= last && last.checked_add(1) == Some(length)).then_some((first, length))
}

/// A date is measured against the server's own clock, which may differ from ours.
pub fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    match text(headers, header::RETRY_AFTER)?.parse() {
        Ok(seconds) => Some(Duration::from_secs(seconds)),
        Err(_) => Some(date(headers, header::RETRY_AFTER)?.duration_since(server_time(headers)).unwrap_or_default()),
    }
}

fn server_time(headers: &HeaderMap) -> SystemTime {
    date(headers, header::DATE).unwrap_or_else(SystemTime::now)
}

fn date(headers: &HeaderMap, name: HeaderName) -> Option<SystemTime> {
    httpdate::parse_http_date(text(headers, name)?).ok()
}

fn text(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}
