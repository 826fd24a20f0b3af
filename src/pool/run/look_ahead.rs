//! How far the list is read beyond the items that have started.

use std::time::Duration;

const LEAST: u64 = 256;
/// Built-in transfers run on other threads, which would run dry while the reading thread wakes up.
const USUAL: u64 = 2048;
/// While the first items move slowly, there may be work for other servers further on.
const DEEPEST: u64 = 131_072;
const REVIEW_INTERVAL: Duration = Duration::from_millis(500);
/// Fewer starts than this between two reviews are slow.
const BRISK: u64 = 200;
/// Reading stops while this many items wait for another attempt.
const MOST_SET_ASIDE: u64 = 100_000;

#[derive(Default)]
pub struct LookAhead {
    pub length: Option<u64>,
    pub read: u64,
    requested: u64,
    depth: u64,
    /// When the last review was, and how many items had been taken by then.
    review: (Duration, u64),
}

impl LookAhead {
    pub fn new(length: Option<u64>) -> Self {
        Self { length, depth: LEAST, ..Self::default() }
    }

    pub fn is_read_out(&self) -> bool {
        self.length.is_some_and(|length| self.read >= length)
    }

    /// For built-in sources. `ahead` are the items that have been read and not started. Returns when to call it again.
    pub fn deepen(&mut self, ahead: u64, is_limited: impl FnOnce() -> bool, now: Duration) -> Option<Duration> {
        let taken = self.read.saturating_sub(ahead);
        // It starts small, since nothing starts before the first stretch has been read.
        self.depth = self.depth.max(USUAL.min(LEAST + 2 * taken));
        let (reviewed_at, taken_then) = self.review;
        if self.depth == DEEPEST || self.is_read_out() {
            return None;
        }
        if now >= reviewed_at + REVIEW_INTERVAL {
            if ahead >= self.depth / 4 && (taken.saturating_sub(taken_then) < BRISK || is_limited()) {
                self.depth = DEEPEST.min(self.depth * 8);
            }
            self.review = (now, taken);
        }
        (ahead > 0).then_some(self.review.0 + REVIEW_INTERVAL)
    }

    /// How far the list should be read, when that has moved on enough to be worth a message.
    pub fn read_further(&mut self, ahead: u64, set_aside: u64, most: u64) -> Option<u64> {
        let coming = ahead + self.requested.saturating_sub(self.read);
        let is_wanted = coming <= self.depth / 2
            && self.requested.max(self.read) < self.length.unwrap_or(u64::MAX).min(most)
            && set_aside < MOST_SET_ASIDE;
        is_wanted.then(|| {
            self.requested = most.min(self.read + self.depth - ahead);
            self.requested
        })
    }
}
