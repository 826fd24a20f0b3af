//! Counts the bytes of a file, of its run and of its server, and holds them to the pool's limit.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use async_trait::async_trait;
use bytes::Bytes;

use super::address::Address;
use crate::model::Result;
use crate::net::Bandwidth;
use crate::source::Body;
use crate::store::Status;

/// After a chunk this large, a fast transfer lets the other connections of its thread run.
const LARGE_CHUNK: usize = 128 * 1024;

/// Those of one run.
#[derive(Default)]
pub struct Totals {
    pub received: AtomicU64,
    pub awaited: AtomicU64,
    pub unchanged: AtomicU64,
    pub skipped: AtomicU64,
    bandwidth: Option<Arc<Bandwidth>>,
}

impl Totals {
    pub fn new(bandwidth: Option<Arc<Bandwidth>>) -> Self {
        Self { bandwidth, ..Self::default() }
    }

    pub fn count(&self, status: Status) {
        match status {
            Status::Downloaded => 0,
            Status::Unchanged => self.unchanged.fetch_add(1, Relaxed),
            Status::Skipped => self.skipped.fetch_add(1, Relaxed),
        };
    }
}

/// That of one attempt.
#[derive(Default)]
pub struct Meter {
    pub totals: Arc<Totals>,
    /// How much of the file there is, and one more than its length if that is known.
    bytes: AtomicU64,
    length_and_one: AtomicU64,
    /// Set by every chunk.
    pub has_heard: AtomicBool,
}

impl Meter {
    pub fn new(totals: &Arc<Totals>) -> Arc<Self> {
        Arc::new(Self { totals: totals.clone(), bytes: 0.into(), length_and_one: 0.into(), has_heard: false.into() })
    }

    pub fn bytes_and_length(&self) -> (u64, Option<u64>) {
        (self.bytes.load(Relaxed), self.length_and_one.load(Relaxed).checked_sub(1))
    }

    /// For a file of which there are `bytes` already.
    pub fn expect(self: &Arc<Self>, bytes: u64, length: Option<u64>) -> Tally {
        let left = length.unwrap_or(0).saturating_sub(bytes);
        self.bytes.store(bytes, Relaxed);
        self.length_and_one.store(length.map_or(0, |length| length.saturating_add(1)), Relaxed);
        self.totals.awaited.fetch_add(left, Relaxed);
        Tally { meter: self.clone(), left }
    }

    pub fn watch(self: &Arc<Self>, body: Box<dyn Body>, address: &Arc<Address>) -> Box<dyn Body> {
        Box::new(Watched {
            meter: self.clone(),
            address: address.clone(),
            body,
            unpaid: Bytes::new(),
            owes_turn: false,
        })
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
        self.meter.bytes.fetch_add(bytes as u64, Relaxed);
        self.meter.totals.awaited.fetch_sub(awaited, Relaxed);
        self.meter.totals.received.fetch_add(bytes as u64, Relaxed);
    }
}

impl Drop for Tally {
    fn drop(&mut self) {
        self.meter.totals.awaited.fetch_sub(self.left, Relaxed);
    }
}

struct Watched {
    meter: Arc<Meter>,
    address: Arc<Address>,
    body: Box<dyn Body>,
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
        if let Some(bandwidth) = &self.meter.totals.bandwidth {
            self.unpaid = chunk.split_off(bandwidth.portion().min(chunk.len()));
            bandwidth.spend(chunk.len()).await;
        }
        self.meter.has_heard.store(true, Relaxed);
        self.address.received.fetch_add(chunk.len() as u64, Relaxed);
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
