//! An item's history in the pool, and one attempt at it.

use std::time::Duration;

use super::{ItemId, ServerId, Work};

/// Attempts on a server are numbered as they start, which tells what began after what.
pub type Turn = u64;

/// What went wrong, while it is not known whether the file or the server is to blame.
#[derive(Clone, Copy, Eq, Ord, PartialEq, PartialOrd)]
pub enum Charge {
    /// Nothing that the file could be blamed for.
    None,
    Failure,
    Refusal,
    /// A refusal with `Retry-After`.
    Deferral,
    Denial,
}

#[derive(Clone, Copy, Eq, Ord, PartialEq, PartialOrd)]
pub struct Job {
    pub item: ItemId,
    pub work: Work,
    /// The server whose URL was listed, while a redirect has taken the job to another.
    pub home: Option<ServerId>,
    /// The retries used.
    pub failures: u32,
    pub refusals: u32,
    /// The refusals that may have been its own fault.
    pub charges: u8,
    /// The refusals after which the server served something else.
    pub strikes: u8,
    pub was_cut: bool,
    pub was_denied: bool,
    /// Whether its last denial may pass on a retry, should it be the file's own.
    pub was_declined: bool,
    pub charge: Charge,
    /// The first turn that can speak for the server against `charge`.
    pub charged_at: Turn,
    /// The end of the wait after its first refusal, in whole seconds of the run.
    pub refused_since: u32,
}

impl Job {
    pub fn new(item: ItemId, work: Work) -> Self {
        Self {
            item,
            work,
            home: None,
            failures: 0,
            refusals: 0,
            charges: 0,
            strikes: 0,
            was_cut: false,
            was_denied: false,
            was_declined: false,
            charge: Charge::None,
            charged_at: 0,
            refused_since: 0,
        }
    }

    pub fn is_file(&self) -> bool {
        matches!(self.work, Work::File | Work::MirroredFile)
    }

    /// Whether it stands for an item of the run, and so has to end as saved or as failed.
    pub fn is_item(&self) -> bool {
        !matches!(self.work, Work::Part | Work::Check)
    }
}

/// The timeout of one operation.
#[derive(Clone, Copy, Default)]
pub struct Clock {
    pub deadline: Option<Duration>,
    pub slices: u8,
}

pub struct Attempt {
    pub job: Job,
    pub turn: Turn,
    pub started_at: Duration,
    /// How many others were running on its server when it started.
    pub company: usize,
    /// The learnt interval, if that held it back.
    pub paced_at: Option<Duration>,
    pub is_trial: bool,
    pub is_silent: bool,
    pub is_streaming: bool,
    /// Whether it has already counted as served, by sending bytes for a while.
    pub has_passed: bool,
    pub clock: Clock,
}
