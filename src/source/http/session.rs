//! Asks for a file, a part of one, or its version.

use std::sync::Arc;

use async_trait::async_trait;
use http::{Method, StatusCode};

use super::client::{Client, Origin, endpoint_of};
use super::content::{self, Labels};
use super::request::{BaseHeaders, Outgoing, public_part};
use super::response::Response;
use super::transport::Transport;
use crate::model::{Code, Fault, Result, Version};
use crate::source::{Content, Endpoint, HeadersHook, Part, Reply, Request, Session};

/// How often a request is repeated for headers that keep expiring on the way.
const MOST_RENEWALS: usize = 8;

pub struct HttpSession {
    client: Arc<Client>,
    origin: Arc<Origin>,
    base_headers: BaseHeaders,
    transport: Transport,
}

impl HttpSession {
    pub async fn open(client: Arc<Client>, endpoint: &Endpoint) -> Result<Self> {
        let origin = client.origin(endpoint);
        let base_headers = BaseHeaders::new(&client.options, endpoint)?;
        let transport = Transport::open(client.clone(), endpoint, origin.http2.clone()).await?;
        Ok(Self { client, origin, base_headers, transport })
    }

    async fn read_whole(&self, request: Request<'_>) -> Result<Reply<Content>> {
        let request = Request { part: None, ..request };
        let response = match self.exchange(Method::GET, request).await? {
            Reply::Moved(url) => return Ok(Reply::Moved(url)),
            Reply::Here(response) => response,
        };
        match Labels::of_whole(&response, request)? {
            Some(labels) => self.open_content(response, labels, request).await.map(Reply::Here),
            None => Err(response.into_failure().await),
        }
    }

    async fn read_part(&self, request: Request<'_>, part: Part<'_>) -> Result<Reply<Content>> {
        let response = match self.exchange(Method::GET, request).await? {
            Reply::Moved(url) => return Ok(Reply::Moved(url)),
            Reply::Here(response) => response,
        };
        if let Some(labels) = Labels::of_part(&response, request, part) {
            return self.open_content(response, labels, request).await.map(Reply::Here);
        }
        let refusal = response.into_failure().await;
        let is_about_range = match refusal.fault {
            Fault::Busy { .. } => false,
            // A gateway's passing error is not worth starting over for.
            Fault::Transient => refusal.status == Some(500),
            _ => !matches!(refusal.status, Some(401 | 404 | 407 | 410)),
        };
        if !is_about_range {
            return Err(refusal);
        }
        match self.read_whole(request).await {
            // A new version explains the answer, and says nothing against ranges.
            Ok(Reply::Here(content)) if content.version.validator == part.of.validator => {
                Ok(Reply::Here(Content { offers_parts: false, ..content }))
            }
            Err(_) if refusal.fault == Fault::Transient => Err(refusal),
            other => other,
        }
    }

    async fn open_content(&self, response: Response, labels: Labels, request: Request<'_>) -> Result<Content> {
        content::open(response, labels, request, self.client.options.dialer.stall_timeout).await
    }

    async fn exchange(&self, method: Method, request: Request<'_>) -> Result<Reply<Response>> {
        let response = match self.client.hook.as_deref() {
            None => self.send(method, request, None).await?,
            Some(hook) => Box::pin(self.send_with_hook(hook, method, request)).await?,
        };
        let Some(target) = response.redirect(request.url) else { return Ok(Reply::Here(response)) };
        response.drain().await;
        target.map(Reply::Moved)
    }

    async fn send_with_hook(&self, hook: &dyn HeadersHook, method: Method, request: Request<'_>) -> Result<Response> {
        if request.has_left_origin && !self.client.options.hook_takes_url {
            let listed = request.item.location.url().unwrap_or(request.url);
            let answer = self.client.origin(&endpoint_of(listed)).hook_answers.get(hook, listed, None).await?;
            return self.send(method, request, Some(&public_part(&answer.headers))).await;
        }
        let answers = &self.origin.hook_answers;
        let mut answer = answers.get(hook, request.url, None).await?;
        let mut renewals = 0;
        loop {
            let response = self.send(method.clone(), request, Some(&answer.headers)).await?;
            if response.status != StatusCode::UNAUTHORIZED {
                answer.mark_accepted();
                return Ok(response);
            }
            let refusal = response.into_failure().await;
            renewals += 1;
            if renewals > MOST_RENEWALS {
                return Err(refusal);
            }
            // Only the first refusal is news to the function. After it, an answer that others asked for will do.
            let next = answers.get(hook, request.url, (renewals == 1).then_some(&answer)).await?;
            if Arc::ptr_eq(&next, &answer) {
                return Err(refusal);
            }
            answer = next;
        }
    }

    async fn send(&self, method: Method, request: Request<'_>, hook: Option<&http::HeaderMap>) -> Result<Response> {
        let outgoing = Outgoing { client: &self.client, base: &self.base_headers, method, request, from_hook: hook };
        let response = self.transport.send(&outgoing).await?;
        self.client.cookies.take_from(&response.headers, request.url);
        Ok(response)
    }
}

#[async_trait]
impl Session for HttpSession {
    fn width(&self) -> usize {
        self.transport.width()
    }

    fn is_usable(&self) -> bool {
        self.transport.is_usable()
    }

    async fn read(&self, request: Request<'_>) -> Result<Reply<Content>> {
        let reply = match request.part.filter(|part| part.of.validator.is_some()) {
            None => self.read_whole(request).await,
            Some(part) => Box::pin(self.read_part(request, part)).await,
        };
        reply.inspect_err(|failure| {
            if failure.fault == Fault::Crowded {
                self.transport.give_up(failure);
            }
        })
    }

    /// A signed URL, for one, is often good for GET alone, and some servers hang up on a HEAD.
    async fn stat(&self, request: Request<'_>) -> Result<Reply<Option<Version>>> {
        let request = Request { part: None, ..request };
        let failure = match self.exchange(Method::HEAD, request).await {
            Ok(Reply::Moved(url)) => return Ok(Reply::Moved(url)),
            Ok(Reply::Here(response)) => match Labels::of_whole(&response, request) {
                Ok(Some(labels)) => {
                    response.drain().await;
                    return Ok(Reply::Here(Some(labels.version)));
                }
                _ => response.into_failure().await,
            },
            Err(failure) => failure,
        };
        match failure.code {
            Code::BadResponse | Code::ConnectionLost | Code::HttpStatus | Code::Redirect if self.is_usable() => {
                Ok(Reply::Here(None))
            }
            _ => Err(failure),
        }
    }

    async fn close(&self) {
        self.transport.close();
    }
}
