//! What the user has asked of a pool, and of each run on it.

use std::time::Duration;

#[derive(Clone, Copy, Debug)]
pub struct PoolSettings {
    /// The most downloads at once, and the most connections to one server.
    pub max: usize,
    pub max_sockets: usize,
    /// Whether a server gets only a few of those, until it turns out to be an object store.
    pub spares_sockets: bool,
    /// To all servers together. Beyond it, idle ones make room.
    pub most_connections: usize,
    /// How many files may wait on disk for their saves, beside the `max` that are downloading.
    pub most_saves: usize,
    /// Whether the connections are sessions of a built-in source.
    pub built_in: bool,
    pub give_up_after: Duration,
    /// The least time between two requests to one server.
    pub request_interval: Duration,
    pub bytes_per_second: Option<f64>,
    /// `None` for the pool of a single call, which keeps its connections and all that it has learnt.
    pub idle_timeout: Option<Duration>,
    /// For opening, verifying and closing. Connections are shared, so no one run's `timeout` applies.
    pub connection_timeout: Option<Duration>,
    /// Seeds the jitter of back-offs.
    pub seed: u64,
}

#[derive(Clone, Copy, Debug)]
pub struct RunSettings {
    /// `None` for a streamed list.
    pub length: Option<u64>,
    pub even: bool,
    pub split: bool,
    pub timeout: Option<Duration>,
    pub retries: u32,
    pub asks_before_retry: bool,
    pub stop_on_error: bool,
    /// Whether a file that waits for its save is in memory, so that a connection may have only two.
    pub saves_hold_memory: bool,
    /// How many items may start beyond those that a reader has `Taken`.
    pub lead: Option<u64>,
    pub reporting: Reporting,
    /// Whether the user is told of each save, and answers with `Heard`.
    pub tells_saves: bool,
    pub tells_lessons: bool,
}

impl RunSettings {
    /// Whether the user asked the run to outlast failures.
    pub fn is_persistent(&self) -> bool {
        self.retries > 0 || !self.stop_on_error
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reporting {
    Never,
    OnChange,
    /// Bytes move without any event, so report for as long as a download runs.
    WhileDownloading,
}
