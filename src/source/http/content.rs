//! Whether an answer is the file or the part that was asked for, and the bytes to save if it is.

use std::time::Duration;

use http::{HeaderMap, StatusCode, header};

use super::coding::Codings;
use super::html::refuse_page;
use super::response::Response;
use super::{digest, disposition, version};
use crate::model::{Code, Failure, Fault, Result, Version};
use crate::source::{Body, Content, Part, Request};

/// What the headers say of a body that can be used.
pub struct Labels {
    pub version: Version,
    start: u64,
    offers_parts: bool,
    codings: Codings,
    /// Whether we asked for its compression, and so can ask for the rest of it without.
    is_negotiated: bool,
}

impl Labels {
    /// For the answer to a request that offered compression. `None` if it has to be asked for again without, because
    /// the server has compressed a file whose name, as it turns out, says that it is compressed anyway.
    pub fn negotiated(self, headers: &HeaderMap) -> Option<Self> {
        if let Some(coding) = self.codings.negotiated() {
            let version = version::before_compression(self.version, &coding.to_string());
            return Some(Self { version, offers_parts: true, is_negotiated: true, ..self });
        }
        let varies = version::elements(headers, header::VARY).any(|name| name.eq_ignore_ascii_case("accept-encoding"));
        let is_stored = !varies && self.version.length.is_some();
        (is_stored || !self.codings.has_own()).then_some(self)
    }
    /// `None` if the status says that this is not the file.
    pub fn of_whole(response: &Response, request: Request<'_>) -> Result<Option<Self>> {
        let (status, headers) = (response.status.as_u16(), &response.headers);
        let length = match status {
            200 | 203 => length_if_whole(headers).map_err(|failure| failure.with_status(status))?,
            206 if version::has_byte_range(headers) && length_if_whole(headers).is_ok() => length_if_whole(headers)?,
            _ => return Ok(None),
        };
        let codings = Codings::of(headers, request).map_err(|failure| failure.with_status(status))?;
        let mut version = version::of(headers, length.filter(|_| !codings.changes_bytes()));
        version.digest = digest::of_file(headers, true);
        let offers_parts = version::text(headers, header::ACCEPT_RANGES) != Some("none");
        Ok(Some(Self { version, start: 0, offers_parts, codings, is_negotiated: false }))
    }

    /// `None` unless this is shown to be either `part` or the whole file.
    pub fn of_part(response: &Response, request: Request<'_>, part: Part<'_>) -> Option<Self> {
        if response.status != StatusCode::PARTIAL_CONTENT {
            let whole = Self::of_whole(response, request).ok()??;
            let Version { length, validator, .. } = &whole.version;
            // Some servers send the range and call it 200, of a new version too. Only the length tells.
            let has_changed = validator.is_some() && *validator != part.of.validator;
            let is_whole = length.is_some() && *length == part.of.length;
            return is_whole.then_some(Self { offers_parts: whole.offers_parts && has_changed, ..whole });
        }
        let (span, codings) = (version::span(&response.headers)?, Codings::of(&response.headers, request).ok()?);
        let mut version = version::of(&response.headers, Some(span.file_length));
        version.modified = version.modified.or(part.of.modified);
        version.digest = digest::of_file(&response.headers, false);
        if version.modified == part.of.modified && version.validator.is_some() {
            // It may have been begun compressed, by a server whose tags are always weak.
            version = version.as_compressed().filter(|it| it.validator == part.of.validator).unwrap_or(version);
        }
        // Some servers ignore If-Range, so the answer itself must name the version.
        let is_usable = version.validator == part.of.validator
            && part.of.length.is_none_or(|length| length == span.file_length)
            && span.start == part.start
            && span.end >= part.end.unwrap_or(u64::MAX).min(span.file_length)
            && !codings.needs_whole(&request.item.checksums);
        let codings = Codings::default();
        is_usable.then_some(Self { version, start: span.start, offers_parts: true, codings, is_negotiated: false })
    }
}

/// Fails for an answer whose `Content-Range` shows a part.
fn length_if_whole(headers: &HeaderMap) -> Result<Option<u64>> {
    if !version::has_byte_range(headers) {
        return Ok(version::content_length(headers));
    }
    let whole = version::span(headers).filter(|span| span.start == 0 && span.end == span.file_length);
    let failure =
        || Failure::new(Code::BadResponse, "The server sent only a part of the file").with_fault(Fault::Transient);
    whole.map(|span| Some(span.file_length)).ok_or_else(failure)
}

/// For an answer that the user's own client has fetched, and perhaps decoded.
pub async fn open_foreign_answer(body: Box<dyn Body>, headers: &HeaderMap, request: Request<'_>) -> Result<Content> {
    length_if_whole(headers)?;
    let digest = digest::of_file(headers, true).filter(|_| !headers.contains_key(header::CONTENT_ENCODING));
    let body = refuse_page(body, StatusCode::OK.as_u16(), headers, request).await?;
    Ok(Content { version: Version { digest, ..Version::default() }, start: 0, offers_parts: false, name: None, body })
}

pub async fn open(
    response: Response,
    labels: Labels,
    request: Request<'_>,
    stall_timeout: Duration,
) -> Result<Content> {
    let Response { status, headers, mut body } = response;
    let Labels { mut version, start, offers_parts, mut codings, is_negotiated } = labels;
    if !codings.is_empty() {
        body = Box::pin(codings.undo(body, request, &mut version.digest, stall_timeout)).await;
        version.length.take_if(|_| codings.changes_bytes());
    }
    if start == 0 {
        body = refuse_page(body, status.as_u16(), &headers, request).await?;
    }
    let offers_parts = offers_parts && (is_negotiated || !codings.needs_whole(&request.item.checksums));
    Ok(Content { version, start, offers_parts, name: disposition::file_name(&headers), body })
}
