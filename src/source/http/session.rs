//! Asks for a file, a part of one, or its version.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use async_trait::async_trait;
use http::{HeaderMap, Method, StatusCode};

use super::asked_password::AskedPassword;
use super::challenge::Challenge;
use super::client::{Client, Origin, endpoint_of};
use super::coding::named_coding;
use super::content::{self, Labels};
use super::index;
use super::request::{BaseHeaders, Outgoing, public_part};
use super::response::Response;
use super::transport::Transport;
use crate::model::{Code, Fault, Result, Version};
use crate::source::{Content, Endpoint, HeadersHook, Listing, ListingBudget, Part, Reply, Request, Session};

/// How often a request is repeated for headers or nonces that keep expiring on the way.
const MOST_RENEWALS: usize = 8;

/// Every answer of S3 and its like, Google Cloud Storage or Azure Storage has one of these.
const OBJECT_STORE_HEADERS: [&str; 3] = ["x-amz-request-id", "x-guploader-uploadid", "x-ms-request-id"];

/// What to ask of a file.
#[derive(Clone)]
struct Question {
    method: Method,
    offers_compression: bool,
}

const PLAIN_GET: Question = Question { method: Method::GET, offers_compression: false };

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
        let transport = Transport::open(client.clone(), endpoint, origin.clone()).await?;
        Ok(Self { client, origin, base_headers, transport })
    }

    /// A file that is compressed anyway gains nothing, and its label would then be ambiguous.
    fn offers_compression(&self, request: Request<'_>) -> bool {
        !request.needs_length && self.origin.compression.is_on() && named_coding(&HeaderMap::new(), request).is_none()
    }

    /// An answer that is the whole file, or its head.
    async fn ask(&self, mut question: Question, request: Request<'_>) -> Result<Reply<(Response, Labels)>> {
        loop {
            let response = match self.exchange(question.clone(), request).await? {
                Reply::Moved(url) => return Ok(Reply::Moved(url)),
                Reply::Here(response) => response,
            };
            let Some(labels) = Labels::of_whole(&response, request)? else { return Err(response.into_failure().await) };
            match if question.offers_compression { labels.negotiated(&response.headers) } else { Some(labels) } {
                Some(labels) => return Ok(Reply::Here((response, labels))),
                None => response.drain().await,
            }
            question.offers_compression = false;
        }
    }

    async fn read_whole(&self, request: Request<'_>, offers_compression: bool) -> Result<Reply<Content>> {
        let request = Request { part: None, ..request };
        let observation = self.origin.compression.observe(offers_compression);
        Ok(match self.ask(Question { offers_compression, ..PLAIN_GET }, request).await? {
            Reply::Moved(url) => Reply::Moved(url),
            Reply::Here((response, labels)) => {
                let content = self.open_content(response, labels, request).await?;
                Reply::Here(Content { body: observation.watch(content.body), ..content })
            }
        })
    }

    async fn head(&self, request: Request<'_>) -> Result<Reply<Option<Version>>> {
        let question = Question { method: Method::HEAD, offers_compression: self.offers_compression(request) };
        Ok(match self.ask(question, request).await? {
            Reply::Moved(url) => Reply::Moved(url),
            Reply::Here((response, Labels { version, .. })) => {
                response.drain().await;
                Reply::Here(Some(version))
            }
        })
    }

    async fn read_part(&self, request: Request<'_>, part: Part<'_>) -> Result<Reply<Content>> {
        let response = match self.exchange(PLAIN_GET, request).await? {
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
        // Without compression, so that it has a length and the file's own tag if it is cut again.
        match self.read_whole(request, false).await {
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

    async fn exchange(&self, question: Question, request: Request<'_>) -> Result<Reply<Response>> {
        let response = match self.client.hook.as_deref() {
            None => self.send(question, request, None).await?,
            Some(hook) => Box::pin(self.send_with_hook(hook, question, request)).await?,
        };
        let Some(target) = response.redirect(request.url) else { return Ok(Reply::Here(response)) };
        response.drain().await;
        target.map(Reply::Moved)
    }

    async fn send_with_hook(
        &self,
        hook: &dyn HeadersHook,
        question: Question,
        request: Request<'_>,
    ) -> Result<Response> {
        if request.has_left_origin && !self.client.options.hook_takes_url {
            let listed = request.item.location.url().unwrap_or(request.url);
            let answer = self.client.origin(&endpoint_of(listed)).hook_answers.get(hook, listed, None).await?;
            return self.send(question, request, Some(&public_part(&answer.headers))).await;
        }
        let answers = &self.origin.hook_answers;
        let mut answer = answers.get(hook, request.url, None).await?;
        let mut renewals = 0;
        loop {
            let response = self.send(question.clone(), request, Some(&answer.headers)).await?;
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

    async fn send(&self, question: Question, request: Request<'_>, from_hook: Option<&HeaderMap>) -> Result<Response> {
        let Self { client, base_headers: base, origin, .. } = self;
        let mut asked = AskedPassword::of(client, request, from_hook).await?;
        let (mut challenge, mut renewals) = (origin.challenge.lock().clone(), 0);
        let response = loop {
            let Question { method, offers_compression } = question.clone();
            let outgoing = Outgoing {
                client,
                base,
                method,
                request,
                from_hook,
                asked_password: asked.text.as_deref(),
                offers_compression,
                challenge: &challenge,
            };
            let response = self.send_once(&outgoing).await?;
            if renewals > 0 {
                // Any sooner, another request could spend the nonce's first count.
                *origin.challenge.lock() = challenge.clone();
            }
            if response.status != StatusCode::UNAUTHORIZED || renewals == MOST_RENEWALS {
                break response;
            }
            let next = Challenge::of(&response.headers);
            let has_better_form = outgoing.has_login() && next.improves_on(&challenge, renewals > 0);
            if !(asked.ask().await? || has_better_form) {
                break response;
            }
            response.drain().await;
            asked.wait_for_turn().await?;
            (challenge, renewals) = (Arc::new(next), renewals + 1);
        };
        asked.judge(response.status);
        Ok(response)
    }

    async fn send_once(&self, outgoing: &Outgoing<'_>) -> Result<Response> {
        let sent_at = Instant::now();
        let response = self.transport.send(outgoing).await?;
        self.origin.compression.note_round_trip(sent_at.elapsed());

        if OBJECT_STORE_HEADERS.iter().any(|name| response.headers.contains_key(*name)) {
            self.origin.is_object_store.store(true, Relaxed);
        }
        self.client.cookies.take_from(&response.headers, outgoing.request.url);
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

    fn is_object_store(&self) -> bool {
        self.origin.is_object_store.load(Relaxed)
    }

    fn must_compress(&self) -> bool {
        self.origin.compression.wish == Some(true)
    }

    fn may_give_copies(&self) -> bool {
        self.origin.compression.is_on()
    }

    async fn read(&self, request: Request<'_>) -> Result<Reply<Content>> {
        let reply = match request.part.filter(|part| part.of.validator.is_some()) {
            None => self.read_whole(request, self.offers_compression(request)).await,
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
        let failure = match self.head(Request { part: None, ..request }).await {
            Ok(reply) => return Ok(reply),
            Err(failure) => failure,
        };
        match failure.code {
            Code::BadResponse | Code::ConnectionLost | Code::HttpStatus | Code::Redirect if self.is_usable() => {
                Ok(Reply::Here(None))
            }
            _ => Err(failure),
        }
    }

    async fn list(&self, request: Request<'_>, _: bool, budget: &ListingBudget) -> Result<Reply<Listing>> {
        index::list(self, request, budget).await
    }

    async fn close(&self) {
        self.transport.close();
    }
}
