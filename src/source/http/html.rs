//! Tells a web page, such as a sign-in form, from the file that was asked for.

use async_trait::async_trait;
use bytes::Bytes;
use http::{HeaderMap, header};

use super::body::peek;
use super::extension::{Extension, Kind};
use super::version::text;
use crate::model::{Code, Failure, Result, Verifier};
use crate::source::{Body, Request};

/// How far into a body its first tag is looked for.
const LONGEST_PROLOGUE: usize = 16 * 1024;

/// The first four start nothing but a page. The others also start data in XML, and text.
const TAGS: [&str; 20] = [
    "!doctype html",
    "html",
    "head",
    "body",
    "a",
    "b",
    "br",
    "center",
    "div",
    "font",
    "form",
    "h1",
    "h2",
    "iframe",
    "link",
    "meta",
    "p",
    "script",
    "style",
    "title",
];
const SURE_TAGS: usize = 4;

const SIGN_IN_WORDS: [&str; 7] = ["login", "logon", "signin", "sign-in", "sign_in", "/authorize", "/sso"];

/// Grounds to look at a body before it is taken for the file.
struct Suspicion {
    /// `None` if the name does not tell.
    expected: Option<Extension>,
    tags: &'static [&'static str],
}

impl Suspicion {
    fn of(headers: &HeaderMap, request: Request<'_>) -> Option<Self> {
        let expected = Extension::of_item(request).find(|extension| extension.kind() != Kind::Script);
        let starts_with = |name, prefix| text(headers, name).is_some_and(|text| has_prefix(text.as_bytes(), prefix));
        let is_labelled =
            || ["text/html", "application/xhtml"].iter().any(|page| starts_with(header::CONTENT_TYPE, *page));
        let tags = match expected.as_ref().map(|extension| (extension.kind(), extension.as_str())) {
            Some((Kind::Page, _)) => return None,
            // Any text may be a text file's.
            Some((_, "txt")) if starts_with(header::CONTENT_TYPE, "text/plain") => return None,
            Some((_, "xml" | "svg")) => &TAGS[..SURE_TAGS],
            Some(_) if is_labelled() => &TAGS[..],
            Some(_) => &TAGS[..SURE_TAGS],
            None if is_labelled() && was_sent_to_sign_in(request) => &TAGS[..],
            None => return None,
        };
        // The server means it as a download, as with the tables that some export as .xls.
        (!starts_with(header::CONTENT_DISPOSITION, "attachment")).then_some(Self { expected, tags })
    }

    async fn check(self, body: Box<dyn Body>, status: u16, request: Request<'_>) -> Result<Box<dyn Body>> {
        let (is_page, body) = peek(body, LONGEST_PROLOGUE, |start| starts_as_page(start, self.tags)).await;
        if is_page != Some(true) {
            return Ok(body);
        }
        let how = match request.url.host_str() {
            Some(host) if is_redirected(request) => format!("redirects to an HTML page on {host}"),
            _ => "sent an HTML page".to_owned(),
        };
        let file = self.expected.map_or("the".to_owned(), |extension| format!("a .{}", extension.as_str()));
        let message = format!("The server {how} in place of {file} file; it may be a sign-in or error page");
        let failure = Failure::new(Code::HtmlPage, message).with_status(status);
        if request.item.checksums.is_empty() {
            return Err(failure);
        }
        Ok(Box::new(PageUnlessVerified { body, verifier: Verifier::new(&request.item.checksums), failure }))
    }
}

/// For the body of a whole file.
pub async fn refuse_page(
    body: Box<dyn Body>,
    status: u16,
    headers: &HeaderMap,
    request: Request<'_>,
) -> Result<Box<dyn Body>> {
    match Suspicion::of(headers, request) {
        Some(suspicion) => Box::pin(suspicion.check(body, status, request)).await,
        None => Ok(body),
    }
}

fn is_redirected(request: Request<'_>) -> bool {
    request.item.location.url() != Some(request.url)
}

fn was_sent_to_sign_in(request: Request<'_>) -> bool {
    let mentions = |url: &url::Url| {
        let place = format!("{}{}", url.host_str().unwrap_or_default(), url.path()).to_ascii_lowercase();
        SIGN_IN_WORDS.iter().any(|word| place.contains(word))
    };
    mentions(request.url) && !request.item.location.url().is_some_and(mentions)
}

fn has_prefix(bytes: &[u8], prefix: &str) -> bool {
    bytes.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix.as_bytes()))
}

/// `None` if it takes more bytes to tell.
fn starts_as_page(start: &[u8], tags: &[&str]) -> Option<bool> {
    const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";
    if BYTE_ORDER_MARK.starts_with(start) {
        return None;
    }
    let mut rest = start.strip_prefix(BYTE_ORDER_MARK).unwrap_or(start);
    loop {
        let (b'<', tag) = rest.trim_ascii_start().split_first()? else { return Some(false) };
        let end: &[u8] = match tag {
            [b'!', b'-', b'-', ..] => b"-->",
            [b'?', ..] => b">",
            _ => {
                let ends_name = |byte: &u8| byte.is_ascii_whitespace() || b">/".contains(byte);
                if tags.iter().any(|name| has_prefix(tag, name) && tag.get(name.len()).is_some_and(ends_name)) {
                    return Some(true);
                }
                return (tag.len() > TAGS[0].len()).then_some(false);
            }
        };
        rest = &tag[tag.windows(end.len()).position(|window| window == end)? + end.len()..];
    }
}

/// A checksum knows better than a name what the file is.
struct PageUnlessVerified {
    body: Box<dyn Body>,
    verifier: Verifier,
    failure: Failure,
}

#[async_trait]
impl Body for PageUnlessVerified {
    async fn chunk(&mut self) -> Result<Option<Bytes>> {
        let chunk = self.body.chunk().await?;
        match &chunk {
            Some(bytes) => self.verifier.update(bytes),
            None if self.verifier.verify().is_err() && !self.other_form_matches() => return Err(self.failure.clone()),
            None => {}
        }
        Ok(chunk)
    }

    fn other_form_matches(&self) -> bool {
        self.body.other_form_matches()
    }

    fn other_form_length(&self) -> Option<u64> {
        self.body.other_form_length()
    }
}
