//! How long to wait before trying again.

use std::time::Duration;

pub const FIRST_DELAY: Duration = Duration::from_millis(100);
/// What a user would still call at once.
pub const PROMPT: Duration = Duration::from_secs(1);
/// How long a limit, or a server's absence, is believed without a test.
pub const RETEST_AFTER: Duration = Duration::from_secs(30);
pub const LONGEST_DELAY: Duration = Duration::from_secs(10);

pub struct Backoff(fastrand::Rng);

impl Backoff {
    pub fn new(seed: u64) -> Self {
        Self(fastrand::Rng::with_seed(seed))
    }

    /// The wait after this many failures in a row.
    pub fn after(&mut self, failures: u32) -> Duration {
        self.between(FIRST_DELAY, LONGEST_DELAY, failures)
    }

    /// It doubles from `first` to `longest`, and jitter takes off up to half.
    pub fn between(&mut self, first: Duration, longest: Duration, failures: u32) -> Duration {
        let full = first.saturating_mul(2u32.saturating_pow(failures.saturating_sub(1))).min(longest);
        full.mul_f64(0.5 + self.0.f64() / 2.0)
    }

    /// The wait for a server that has been in trouble for `so_far`. It stays short next to that, so
    /// that little is lost when the server is back.
    pub fn for_server(&mut self, first: Duration, so_far: Duration, failures: u32) -> Duration {
        self.between(first, (so_far / 4).clamp(PROMPT, LONGEST_DELAY), failures)
    }
}
