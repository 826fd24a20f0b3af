//! A limit on bytes per second, shared by any number of transfers.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

/// Time that went unused is made up for up to this, which covers late timers and round trips between files.
const CATCH_UP: Duration = Duration::from_millis(250);
const PORTIONS_PER_SECOND: f64 = 50.0;

pub struct Bandwidth {
    bytes_per_second: f64,
    /// When the bytes so far are paid for.
    paid_at: Mutex<Option<Instant>>,
}

impl Bandwidth {
    pub fn new(bytes_per_second: f64) -> Self {
        Self { bytes_per_second: bytes_per_second.max(1.0), paid_at: Mutex::default() }
    }

    /// The most to `spend` at once, so that transfers take turns.
    pub fn portion(&self) -> usize {
        (self.bytes_per_second / PORTIONS_PER_SECOND).ceil() as usize
    }

    pub async fn spend(&self, bytes: usize) {
        let now = Instant::now();
        let earliest = now.checked_sub(CATCH_UP).unwrap_or(now);
        let due = {
            let mut paid_at = self.paid_at.lock();
            let from = paid_at.map_or(now, |at| at.max(earliest));
            *paid_at.insert(from + Duration::from_secs_f64(bytes as f64 / self.bytes_per_second))
        };
        if due > now {
            tokio::time::sleep_until(due).await;
        }
    }
}
