//! One list on its way through the pool: what waits, what is under way, and how it ends.

mod lead;
mod look_ahead;
mod progress;
mod queue;

use std::time::Duration;

use rustc_hash::FxHashMap;

use super::job::Job;
use super::{Outcome, RunSettings, ServerId};
pub use lead::{Lead, Stretch};
use look_ahead::LookAhead;
use progress::Progress;
pub use queue::{Backlog, Queue};

pub type LaneId = usize;

/// Where one run meets one server.
#[derive(Default)]
pub struct Lane {
    pub server: ServerId,
    pub queue: Queue,
    /// Its place in the server's turns, while it has something due.
    pub ticket: Option<i64>,
    /// The attempts to connect that have failed while it waited, in a row.
    pub failed_connects: u32,
    pub has_started: bool,
    /// Until then, its jobs fail without a request.
    pub given_up_until: Option<Duration>,
    /// An item that failed because the server was given up.
    pub casualty: Option<u64>,
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Phase {
    Running,
    /// Nothing new starts, and what is under way finishes.
    Draining,
    /// What is under way is stopped.
    Aborted,
    Settled,
}

pub struct Run {
    pub settings: RunSettings,
    pub phase: Phase,
    pub first_failure: Option<Outcome>,
    pub has_met_fatal: bool,
    pub look_ahead: LookAhead,
    pub lead: Option<Lead>,
    pub progress: Progress,
    pub lanes: FxHashMap<ServerId, LaneId>,
    /// Whether it has dropped the lane to a server that it had not given up.
    pub has_left_a_server: bool,
    /// The lanes that left their turns because the run could take no more.
    pub blocked: Vec<LaneId>,
    /// The jobs that wait for an answer to `AskRetry`, by their item's index.
    pub asking: FxHashMap<u64, (ServerId, Job)>,
    /// The items that are known and have yet to be queued, and those of them that wait for the list's end.
    pub unqueued: u64,
    pub postponed: u64,
    pub backlog: Backlog,
    pub active: usize,
    pub saving: usize,
    /// Whether it is to be looked at in this step.
    pub is_touched: bool,
}

impl Run {
    pub fn new(settings: RunSettings) -> Self {
        Self {
            settings,
            phase: Phase::Running,
            first_failure: None,
            has_met_fatal: false,
            look_ahead: LookAhead::new(settings.length),
            lead: settings.lead.map(Lead::new),
            progress: Progress::default(),
            lanes: FxHashMap::default(),
            has_left_a_server: false,
            blocked: Vec::new(),
            asking: FxHashMap::default(),
            unqueued: 0,
            postponed: 0,
            backlog: Backlog::default(),
            active: 0,
            saving: 0,
            is_touched: false,
        }
    }

    /// Whether none of its downloads may start any more.
    pub fn is_halted(&self) -> bool {
        self.phase != Phase::Running
    }

    pub fn is_working(&self) -> bool {
        self.saving > 0 || self.active > 0 || !self.asking.is_empty()
    }

    pub fn is_exhausted(&self) -> bool {
        self.look_ahead.is_read_out() && self.backlog.waiting == 0 && self.unqueued == 0
    }

    /// Whether the user is too far behind with the news of saves.
    pub fn is_backlogged(&self) -> bool {
        self.settings.tells_saves && self.progress.is_backlogged()
    }

    /// Whether it may start one more download, where `slots` can be under way.
    pub fn has_room(&self, slots: usize) -> bool {
        let is_memory_full = self.settings.saves_hold_memory && self.active + self.saving >= slots.saturating_mul(2);
        !is_memory_full && !self.is_backlogged()
    }

    pub fn total(&self) -> u64 {
        let Progress { found, listed_folders, .. } = self.progress;
        (self.look_ahead.length.unwrap_or(self.look_ahead.read) + found).saturating_sub(listed_folders)
    }

    /// The items that have been read and not started.
    pub fn ahead(&self) -> u64 {
        // Postponed names need the whole list, however little of it may start.
        let parked = self.lead.as_ref().filter(|_| self.postponed > 0).map_or(0, |lead| lead.parked_count);
        self.backlog.untried + self.unqueued - self.postponed - parked
    }

    /// How far the list should be read, if that has moved on.
    pub fn read_further(&mut self) -> Option<u64> {
        let most = self.lead.as_ref().filter(|_| self.postponed == 0).map_or(u64::MAX, Lead::listed_horizon);
        self.look_ahead.read_further(self.ahead(), self.backlog.waiting - self.backlog.untried, most)
    }
}
