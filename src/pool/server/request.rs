//! One request to a server, as its limiter, its breaker and its blame see it.

use std::time::Duration;

/// Requests to a server are numbered as they start, which tells what began after what.
pub type Turn = u64;

#[derive(Clone, Copy, Default)]
pub struct Request {
    pub turn: Turn,
    pub started_at: Duration,
    /// How many others were under way when it started.
    pub company: usize,
    /// How many the server had served by then.
    pub served_before: u64,
    /// The learnt interval, if that held it back.
    pub paced_at: Option<Duration>,
    /// Whether it went alone, to see if the server is back.
    pub is_trial: bool,
}
