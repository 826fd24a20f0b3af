//! Joins the chunks that have arrived already, so that a slow disk gets few and large writes.

use std::pin::Pin;

use bytes::Bytes;
use futures::FutureExt;

use crate::model::Result;
use crate::source::{Body, joined};

/// With the transport's own window, this bounds what a file holds in memory.
const MOST_GATHERED: usize = 1024 * 1024;

type Read = (Box<dyn Body>, Result<Option<Bytes>>);

pub struct Gathering {
    body: Option<Box<dyn Body>>,
    /// A read that has been begun has the body, since dropping it could lose bytes.
    begun: Option<Pin<Box<dyn Future<Output = Read> + Send>>>,
    /// What came after the bytes that were last given, in place of more.
    ending: Option<Result<()>>,
}

impl Gathering {
    pub fn new(body: Box<dyn Body>) -> Self {
        Self { body: Some(body), begun: None, ending: None }
    }

    pub async fn next(&mut self, gathers: bool) -> Result<Option<Bytes>> {
        if let Some(ending) = self.ending.clone() {
            return ending.map(|()| None);
        }
        let first = match (self.begun.take(), &mut self.body) {
            (Some(begun), _) => self.finish(begun.await),
            (None, Some(body)) => body.chunk().await,
            (None, None) => Ok(None),
        };
        let Some(mut bytes) = first? else { return Ok(None) };
        while let Some(mut body) =
            self.body.take_if(|_| gathers && self.ending.is_none() && bytes.len() < MOST_GATHERED)
        {
            let read = async move {
                let chunk = body.chunk().await;
                (body, chunk)
            };
            let Some(read) = self.begun.insert(Box::pin(read)).now_or_never() else { break };
            self.begun = None;
            match self.finish(read) {
                Ok(Some(chunk)) => bytes = joined(bytes, chunk),
                other => self.ending = Some(other.map(drop)),
            }
        }
        Ok(Some(bytes))
    }

    fn finish(&mut self, (body, chunk): Read) -> Result<Option<Bytes>> {
        self.body = Some(body);
        chunk
    }

    pub fn other_form_matches(&self) -> bool {
        self.body.as_ref().is_some_and(|body| body.other_form_matches())
    }
}
