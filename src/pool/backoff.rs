//! How long to wait before trying again.

use std::time::Duration;

const FIRST_DELAY: Duration = Duration::from_millis(100);
const LONGEST_DELAY: Duration = Duration::from_secs(10);
/// A server's own `Retry-After` is honoured up to this.
pub const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(60);
/// Retries to reach a server that has worked before, unless `retries` is higher.
const RECONNECT_RETRIES: u32 = 6;

pub struct Backoff {
    jitter: fastrand::Rng,
    retries: u32,
}

impl Backoff {
    pub fn new(seed: u64, retries: u32) -> Self {
        Self { jitter: fastrand::Rng::with_seed(seed), retries }
    }

    /// The wait after this many failures in a row: it doubles, and jitter takes off up to half.
    pub fn after(&mut self, failures: u32) -> Duration {
        let factor = 2u32.saturating_pow(failures.saturating_sub(1));
        let full = FIRST_DELAY.saturating_mul(factor).min(LONGEST_DELAY);
        full.mul_f64(0.5 + self.jitter.f64() / 2.0)
    }

    /// How often a refused connection is tried again.
    pub fn connect_retries(&self, has_worked: bool) -> u32 {
        if has_worked { self.retries.max(RECONNECT_RETRIES) } else { self.retries }
    }
}
