//! An item on its way through the pool, and one attempt at it.

use std::time::Duration;

use super::server::{History, Request};
use super::{ItemId, ServerId, Work};

#[derive(Clone, Copy, Eq, Ord, PartialEq, PartialOrd)]
pub struct Job {
    pub item: ItemId,
    pub work: Work,
    /// The server whose URL was listed, while a redirect has taken the job to another.
    pub home: Option<ServerId>,
    /// The retries used.
    pub failures: u32,
    /// Whether it last failed on a connection that had been idle, and may have died of that.
    pub met_idle_connection: bool,
    pub history: History,
}

impl Job {
    pub fn new(item: ItemId, work: Work) -> Self {
        Self { item, work, home: None, failures: 0, met_idle_connection: false, history: History::default() }
    }

    /// The same job, with nothing held against it.
    pub fn cleared(self) -> Self {
        Self { history: History::default(), ..self }
    }

    pub fn is_file(&self) -> bool {
        matches!(self.work, Work::File | Work::MirroredFile)
    }

    /// Whether it stands for an item of its run, and so has to end as saved or as failed.
    pub fn is_item(&self) -> bool {
        !matches!(self.work, Work::Part | Work::Check)
    }
}

/// The timeout of one operation.
#[derive(Clone, Copy, Default)]
pub struct Clock {
    /// `None` if it is not timed, or no longer.
    pub limit: Option<Duration>,
    pub deadline: Option<Duration>,
    pub slices: u8,
}

pub struct Attempt {
    pub job: Job,
    pub request: Request,
    pub is_silent: bool,
    pub is_streaming: bool,
    /// Whether it was both when it was last heard of.
    pub is_stalled: bool,
    /// Whether it was stopped to make room for another server.
    pub is_evicted: bool,
    /// Whether it has already counted as served, by sending bytes for a while.
    pub has_passed: bool,
    pub clock: Clock,
}

impl Attempt {
    pub fn new(job: Job, request: Request, timeout: Option<Duration>) -> Self {
        let (is_silent, is_streaming, is_stalled, is_evicted, has_passed) = Default::default();
        let clock = Clock { limit: timeout, ..Clock::default() };
        Self { job, request, is_silent, is_streaming, is_stalled, is_evicted, has_passed, clock }
    }
}
