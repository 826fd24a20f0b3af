//! One pooled connection: it asks for one file at a time, and follows redirects.

use std::sync::Arc;

use hyper::header::{self, HeaderValue};
use hyper::{Method, StatusCode};
use url::Url;

use super::client::Client;
use super::request::Ask;
use super::response::{Answer, Response};
use super::shelf::{Loan, Owner, Shelf, same_origin};
use super::socket::Socket;
use super::version::{Version, range_to_end};
use crate::failure::{Code, Failure, Result};
use crate::item::is_http;
use crate::pool::Fault;

const MOST_REDIRECTS: usize = 20;
/// A connection keeps a socket alive to this many origins, those that it used last.
const MOST_ORIGINS: usize = 8;

fn is_whole_file(status: StatusCode) -> bool {
    matches!(status, StatusCode::OK | StatusCode::NON_AUTHORITATIVE_INFORMATION)
}

/// What came of asking for the rest of a file.
pub enum Part {
    Rest(Response),
    Whole(Response),
    /// Another range, or one that is not shown to be of the same version.
    Unusable,
}

pub struct Connection {
    client: Arc<Client>,
    owner: Owner,
    /// The most recently used is last.
    shelves: Vec<Arc<Shelf>>,
}

impl Connection {
    pub fn new(client: Arc<Client>) -> Self {
        Self { owner: client.shelves.new_owner(), client, shelves: Vec::new() }
    }

    pub async fn get(&mut self, url: &Url) -> Result<Response> {
        let answer = self.follow(Ask::new(Method::GET, url)).await?;
        self.whole_file(answer).await
    }

    /// `None` if the server will not say: a signed URL, for one, is often good for GET alone.
    pub async fn head(&mut self, url: &Url) -> Result<Option<Version>> {
        let answer = match self.follow(Ask::new(Method::HEAD, url)).await {
            Err(failure) if matches!(failure.code, Code::ConnectionLost | Code::BadResponse) => return Ok(None),
            answer => answer?,
        };
        if is_whole_file(answer.status) {
            let version = Version::of(&answer.headers);
            answer.drain().await;
            return Ok(Some(version));
        }
        let failure = answer.into_failure().await;
        if failure.code == Code::ServerBusy { Err(failure) } else { Ok(None) }
    }

    pub async fn get_rest(&mut self, url: &Url, from: u64, validator: &str, length: Option<u64>) -> Result<Part> {
        let Ok(if_range) = HeaderValue::from_str(validator) else { return Ok(Part::Unusable) };
        let answer = self.follow(Ask { rest: Some((from, if_range)), ..Ask::new(Method::GET, url) }).await?;
        let version = Version::of(&answer.headers);
        if !matches!(answer.status, StatusCode::PARTIAL_CONTENT | StatusCode::RANGE_NOT_SATISFIABLE) {
            // Some servers send the range and call it 200.
            let is_other_length = version.validator.as_deref() == Some(validator) && version.length != length;
            if is_whole_file(answer.status) && (is_other_length || answer.headers.contains_key(header::CONTENT_RANGE)) {
                return Ok(Part::Unusable);
            }
            return self.whole_file(answer).await.map(Part::Whole);
        }
        // Some servers ignore If-Range, so the answer itself must name the version.
        Ok(match range_to_end(&answer.headers) {
            Some((first, total))
                if answer.status == StatusCode::PARTIAL_CONTENT
                    && version.validator.as_deref() == Some(validator)
                    && first == from
                    && length.is_none_or(|length| length == total)
                    && version.length.is_none_or(|sent| sent == total - first) =>
            {
                Part::Rest(Response::new(answer, version, Some(total - first), self.client.clone()))
            }
            _ => Part::Unusable,
        })
    }

    async fn whole_file(&mut self, answer: Answer) -> Result<Response> {
        if !is_whole_file(answer.status) {
            return Err(Box::pin(answer.into_failure()).await);
        }
        let version = Version::of(&answer.headers);
        let length = version.length;
        Ok(Response::new(answer, version, length, self.client.clone()))
    }

    async fn follow(&mut self, mut ask: Ask<'_>) -> Result<Answer> {
        for _ in 0..=MOST_REDIRECTS {
            let answer = self.exchange(&ask).await?;
            let status = answer.status.as_u16();
            let Some(location) =
                answer.headers.get(header::LOCATION).filter(|_| matches!(status, 301..=303 | 307 | 308))
            else {
                return Ok(answer);
            };
            let refuse = |reason: &str| Failure { status: Some(status), ..Failure::new(Code::Redirect, reason) };
            let next = ask.url().join(&String::from_utf8_lossy(location.as_bytes())).ok().filter(is_http);
            let next =
                next.ok_or_else(|| refuse("The server redirects to something that is not an http or https URL"))?;
            if ask.url().scheme() == "https" && next.scheme() == "http" {
                return Err(refuse("The server redirects from https to http"));
            }
            Box::pin(answer.drain()).await;
            ask.has_left_origin |= !same_origin(ask.listed, &next);
            ask.redirected = Some((next, status));
        }
        let failure = Failure::new(Code::Redirect, format!("The server redirects more than {MOST_REDIRECTS} times"));
        Err(Failure { status: ask.redirected.map(|(_, status)| status), ..failure })
    }

    async fn exchange(&mut self, ask: &Ask<'_>) -> Result<Answer> {
        let shelf = self.shelf_for(ask.url());
        let (loan, kept_alive) = shelf.borrow(self.owner);
        if let Some(mut socket) = kept_alive {
            match self.send(&mut socket, ask).await {
                // A server may close an idle socket at any moment, and some say 408 as they do.
                Err(failure) if failure.code == Code::ConnectionLost => {}
                Ok(response) if response.status() == StatusCode::REQUEST_TIMEOUT => {}
                response => return Ok(Answer::new(response?, socket, loan)),
            }
        }
        let on_new_socket = async {
            let mut socket = self.client.dialer.dial(&shelf.origin).await?;
            Ok((self.send(&mut socket, ask).await?, socket))
        };
        match Box::pin(on_new_socket).await {
            Ok((response, socket)) => Ok(Answer::new(response, socket, loan)),
            Err(failure) => Err(classify_refusal(failure, &loan, ask)),
        }
    }

    async fn send(&mut self, socket: &mut Socket, ask: &Ask<'_>) -> Result<hyper::Response<hyper::body::Incoming>> {
        socket.send(ask.to_request(&socket.route, &self.client.user_headers)?).await
    }

    fn shelf_for(&mut self, url: &Url) -> Arc<Shelf> {
        let shelf = match self.shelves.iter().rposition(|shelf| shelf.serves(url)) {
            Some(index) => self.shelves.remove(index),
            None => self.client.shelves.shelf_for(url),
        };
        if self.shelves.len() == MOST_ORIGINS {
            self.shelves.remove(0).close_socket_of(self.owner);
        }
        self.shelves.push(shelf.clone());
        shelf
    }
}

/// A full server refuses a new socket or hangs up on it. The scheduler judges a refusal by the
/// listed server itself, but it cannot see sockets, nor the servers that redirects lead to.
fn classify_refusal(failure: Failure, loan: &Loan, ask: &Ask<'_>) -> Failure {
    if !matches!(failure.code, Code::ConnectionFailed | Code::ConnectionLost) {
        return failure;
    }
    loan.mark_crowded();
    if failure.fault == Fault::Unreachable && same_origin(ask.listed, ask.url()) {
        return failure;
    }
    failure.with_fault(if loan.has_company() { Fault::Crowded } else { Fault::Transient })
}

impl Drop for Connection {
    fn drop(&mut self) {
        for shelf in &self.shelves {
            shelf.close_socket_of(self.owner);
        }
    }
}
