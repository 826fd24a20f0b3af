//! Ways to look at a body as it passes.

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use parking_lot::Mutex;

use crate::model::{Result, Verifier};
use crate::source::{Body, joined};

/// A body whose start has been read, and is given again.
struct Replayed {
    start: Bytes,
    /// What came after the start in place of more bytes, if anything did.
    ending: Option<Result<()>>,
    rest: Box<dyn Body>,
}

/// Reads until `judge` can tell from the bytes so far, or there are `limit` of them. The body stays whole.
pub async fn peek<T>(
    mut body: Box<dyn Body>,
    limit: usize,
    judge: impl Fn(&[u8]) -> Option<T>,
) -> (Option<T>, Box<dyn Body>) {
    let (mut start, mut verdict, mut ending) = (Bytes::new(), None, None);
    while verdict.is_none() && ending.is_none() && start.len() < limit {
        match body.chunk().await {
            Ok(Some(chunk)) => start = joined(start, chunk),
            other => ending = Some(other.map(drop)),
        }
        verdict = judge(&start[..start.len().min(limit)]);
    }
    (verdict, Box::new(Replayed { start, ending, rest: body }))
}

#[async_trait]
impl Body for Replayed {
    async fn chunk(&mut self) -> Result<Option<Bytes>> {
        match &self.ending {
            _ if !self.start.is_empty() => Ok(Some(std::mem::take(&mut self.start))),
            Some(ending) => ending.clone().map(|()| None),
            None => self.rest.chunk().await,
        }
    }

    fn other_form_matches(&self) -> bool {
        self.rest.other_form_matches()
    }

    fn other_form_length(&self) -> Option<u64> {
        self.rest.other_form_length()
    }
}

/// A body whose bytes also go to a verifier.
pub struct Hashed {
    pub body: Box<dyn Body>,
    pub verifier: Arc<Mutex<Verifier>>,
}

#[async_trait]
impl Body for Hashed {
    async fn chunk(&mut self) -> Result<Option<Bytes>> {
        let chunk = self.body.chunk().await?;
        self.verifier.lock().update(chunk.as_deref().unwrap_or_default());
        Ok(chunk)
    }
}
