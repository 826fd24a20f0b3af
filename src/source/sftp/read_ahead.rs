//! How far a download asks ahead of its reader: enough to fill the link, and not much more.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tokio::time::Instant;

/// What each download may ask for, whatever the others hold. So one that is not being read stalls no other.
const GUARANTEED: u64 = 256 << 10;
/// Beyond that, what all downloads of a session may have asked for and not yet handed on.
const SESSION_BUDGET: u64 = 16 << 20;

const FIRST_WINDOW: u64 = 1 << 20;
const SMALLEST_WINDOW: u64 = 512 << 10;
const LARGEST_WINDOW: u64 = 8 << 20;
/// The window, in round trips at the reader's pace. Above 2, it opens faster than TCP's own.
const GAIN: f64 = 2.5;
/// Added to the round trip for the time that both ends take to be scheduled.
const SLACK: Duration = Duration::from_millis(4);

const FIRST_BATCH: u64 = 64 << 10;
const LARGEST_BATCH: u64 = 1 << 20;

/// The bytes that a session's downloads hold.
#[derive(Clone, Default)]
pub struct Budget(Arc<AtomicU64>);

pub struct ReadAhead {
    budget: Budget,
    window: u64,
    /// What the user's limit on bytes allows.
    largest_window: u64,
    asked: u64,
    delivered: u64,
}

/// Taken when a batch is asked for, to tell the pace once it has been delivered.
#[derive(Clone, Copy)]
pub struct Mark {
    time: Instant,
    delivered: u64,
}

impl ReadAhead {
    pub fn new(budget: Budget, largest_window: u64) -> Self {
        Self { budget, window: FIRST_WINDOW, largest_window, asked: 0, delivered: 0 }
    }

    /// How many of the `left` bytes to ask for in the next batch, if any. Whole reads are preferred.
    pub fn grant(&mut self, left: u64, read_size: u32) -> Option<(u64, Mark)> {
        let held = self.asked - self.delivered;
        let has_room = self.budget.0.load(Relaxed) + LARGEST_BATCH <= SESSION_BUDGET;
        let window = if has_room { self.window } else { GUARANTEED }.min(self.largest_window);
        // The first batches are small, so that a slow link soon has something to show.
        let size = self.asked.clamp(FIRST_BATCH, (window / 4).clamp(GUARANTEED, LARGEST_BATCH)).min(window / 2);
        let size = if size > read_size.into() { size - size % u64::from(read_size) } else { size }.min(left);
        if size == 0 || held + size > window {
            return None;
        }
        self.asked += size;
        self.budget.0.fetch_add(size, Relaxed);
        Some((size, Mark { time: Instant::now(), delivered: self.delivered }))
    }

    pub fn release(&mut self, bytes: u64) {
        self.delivered += bytes;
        self.budget.0.fetch_sub(bytes, Relaxed);
    }

    /// A slow link and a slow reader both shrink the window, and a little at a time.
    pub fn adapt(&mut self, mark: Mark, round_trip: Duration) {
        let pace = (self.delivered - mark.delivered) as f64 / mark.time.elapsed().as_secs_f64();
        let needed = (pace * round_trip.saturating_add(SLACK).as_secs_f64() * GAIN) as u64;
        self.window = needed.max(self.window / 8 * 7).clamp(SMALLEST_WINDOW, LARGEST_WINDOW);
    }
}

impl Drop for ReadAhead {
    fn drop(&mut self) {
        self.release(self.asked - self.delivered);
    }
}
