//! Counts a run's bytes and the files that needed none, and holds the bytes to its limit.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use async_trait::async_trait;
use bytes::Bytes;

use crate::model::Result;
use crate::net::Bandwidth;
use crate::source::Body;
use crate::store::Status;

/// After a chunk this large, a fast transfer lets the other connections of its thread run.
const LARGE_CHUNK: usize = 128 * 1024;

#[derive(Default)]
pub struct Meter {
    received: AtomicU64,
    awaited: AtomicU64,
    unchanged: AtomicU64,
    skipped: AtomicU64,
    bandwidth: Option<Bandwidth>,
}

impl Meter {
    pub fn new(bytes_per_second: Option<f64>) -> Self {
        Self { bandwidth: bytes_per_second.map(Bandwidth::new), ..Self::default() }
    }

    pub fn received(&self) -> u64 {
        self.received.load(Relaxed)
    }

    pub fn awaited(&self) -> u64 {
        self.awaited.load(Relaxed)
    }

    pub fn count(&self, status: Status) {
        match status {
            Status::Downloaded => 0,
            Status::Unchanged => self.unchanged.fetch_add(1, Relaxed),
            Status::Skipped => self.skipped.fetch_add(1, Relaxed),
        };
    }

    pub fn unchanged_and_skipped(&self) -> (u64, u64) {
        (self.unchanged.load(Relaxed), self.skipped.load(Relaxed))
    }

    pub fn expect(self: &Arc<Self>, bytes: u64) -> Tally {
        self.awaited.fetch_add(bytes, Relaxed);
        Tally { meter: self.clone(), left: bytes }
    }

    /// `has_heard` is set by every chunk.
    pub fn watch(self: &Arc<Self>, body: Box<dyn Body>, has_heard: Arc<AtomicBool>) -> Box<dyn Body> {
        Box::new(Watched { meter: self.clone(), body, has_heard, unpaid: Bytes::new(), owes_turn: false })
    }
}

/// One file's part of the counts.
pub struct Tally {
    meter: Arc<Meter>,
    left: u64,
}

impl Tally {
    pub fn add(&mut self, bytes: usize) {
        let awaited = self.left.min(bytes as u64);
        self.left -= awaited;
        self.meter.awaited.fetch_sub(awaited, Relaxed);
        self.meter.received.fetch_add(bytes as u64, Relaxed);
    }
}

impl Drop for Tally {
    fn drop(&mut self) {
        self.meter.awaited.fetch_sub(self.left, Relaxed);
    }
}

struct Watched {
    meter: Arc<Meter>,
    body: Box<dyn Body>,
    has_heard: Arc<AtomicBool>,
    unpaid: Bytes,
    owes_turn: bool,
}

#[async_trait]
impl Body for Watched {
    async fn chunk(&mut self) -> Result<Option<Bytes>> {
        if std::mem::take(&mut self.owes_turn) {
            tokio::task::yield_now().await;
        }
        let mut chunk = std::mem::take(&mut self.unpaid);
        if chunk.is_empty() {
            let Some(next) = self.body.chunk().await? else { return Ok(None) };
            chunk = next;
        }
        if let Some(bandwidth) = &self.meter.bandwidth {
            self.unpaid = chunk.split_off(bandwidth.portion().min(chunk.len()));
            bandwidth.spend(chunk.len()).await;
        }
        self.has_heard.store(true, Relaxed);
        self.owes_turn = chunk.len() >= LARGE_CHUNK;
        Ok(Some(chunk))
    }

    fn other_form_matches(&self) -> bool {
        self.body.other_form_matches()
    }

    fn other_form_length(&self) -> Option<u64> {
        self.body.other_form_length()
    }
}
