//! A server's answer, and what it means when it is not the file.

use std::time::Duration;

use http::{HeaderMap, StatusCode, header};
use percent_encoding::{AsciiSet, percent_encode};
use url::Url;

use super::{version, wait};
use crate::model::{Code, Failure, Fault, Result};
use crate::source::Body;

/// An unwanted body is read to keep its socket, unless a new socket would be cheaper.
const MOST_DRAINED_BYTES: u64 = 256 * 1024;
const LONGEST_DRAIN: Duration = Duration::from_secs(1);

pub struct Response {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Box<dyn Body>,
}

impl Response {
    pub async fn drain(mut self) {
        if version::content_length(&self.headers).is_some_and(|length| length > MOST_DRAINED_BYTES) {
            return;
        }
        let read_all = async {
            let mut drained = 0;
            while drained <= MOST_DRAINED_BYTES
                && let Ok(Some(chunk)) = self.body.chunk().await
            {
                drained += chunk.len() as u64;
            }
        };
        let _ = Box::pin(tokio::time::timeout(LONGEST_DRAIN, read_all)).await;
    }

    /// Where a redirect leads, or why it must not be followed. `None` for any other answer.
    pub fn redirect(&self, from: &Url) -> Option<Result<Url>> {
        let status = self.status.as_u16();
        let location = matches!(status, 301..=303 | 307 | 308).then(|| self.headers.get(header::LOCATION))??;
        let refuse = |reason: &str| Err(Failure::new(Code::Redirect, reason).with_status(status));
        // Whatever the charset of its bytes, the server gets the same ones back.
        let target = from.join(&percent_encode(location.as_bytes(), &AsciiSet::EMPTY).to_string());
        Some(match target.ok().filter(|target| matches!(target.scheme(), "http" | "https")) {
            None => refuse("The server redirects to something that is not an http or https URL"),
            Some(target) if from.scheme() == "https" && target.scheme() == "http" => {
                refuse("The server redirects from https to http")
            }
            Some(mut target) => {
                target.set_fragment(None);
                Ok(target)
            }
        })
    }

    pub async fn into_failure(self) -> Failure {
        let failure = failure_of_status(self.status.as_u16(), &self.headers);
        self.drain().await;
        failure
    }
}

/// For an answer that is not the file.
pub fn failure_of_status(status: u16, headers: &HeaderMap) -> Failure {
    let reason = StatusCode::from_u16(status).ok().and_then(|status| status.canonical_reason()).unwrap_or_default();
    let message = format!("The server answered {status} {reason}").trim_end().to_owned();
    let fault = fault_of(status, wait::retry_after(headers).or_else(|| wait::until_quota_returns(headers)));
    let code = if matches!(fault, Fault::Busy { .. }) { Code::ServerBusy } else { Code::HttpStatus };
    Failure::new(code, message).with_fault(fault).with_status(status)
}

fn fault_of(status: u16, retry_after: Option<Duration>) -> Fault {
    match (status, retry_after) {
        (404 | 410, _) => Fault::Permanent,
        (400.., Some(retry_after)) => Fault::Busy { retry_after },
        (429 | 503, None) => Fault::Busy { retry_after: Duration::ZERO },
        (408 | 425 | 500 | 502 | 504 | 506.., _) => Fault::Transient,
        // A login that is asked for again and again may get locked.
        (..400 | 401 | 407, _) => Fault::Permanent,
        // Servers say that they are full with 403, 400, 420 and whatever else.
        _ => Fault::Denied,
    }
}
