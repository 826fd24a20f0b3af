//! What all the work of one run shares.

use std::sync::{Arc, Weak};
use std::time::Duration;

use super::meter::Meter;
use super::report::{Inbox, Report};
use super::stillness::Stillness;
use crate::source::{ListingBudget, Sources};
use crate::store::Directory;

/// How a built-in source's files reach the user's own `save`.
#[derive(Clone, Copy)]
pub enum Delivery {
    Buffer { limit: usize },
    Stream,
}

/// What a file has to be like.
#[derive(Clone, Copy)]
pub struct FileRules {
    pub stillness: Stillness,
    pub ignores_size: bool,
    pub largest: Option<u64>,
}

impl Default for FileRules {
    fn default() -> Self {
        let stillness = Stillness { still_for: Duration::from_secs(5), give_up_after: Duration::from_secs(120) };
        Self { stillness, ignores_size: false, largest: None }
    }
}

/// The built-in ends of a run, of which it has at least one.
pub struct Setup {
    /// `None` with the user's own `connect`.
    pub sources: Option<Sources>,
    /// `None` with the user's own `save`.
    pub directory: Option<Arc<Directory>>,
    pub delivery: Delivery,
    pub rules: FileRules,
    /// A URL for each host and scheme that the list is known to have.
    pub foreseen: Vec<String>,
    pub bytes_per_second: Option<f64>,
    pub is_dry_run: bool,
    pub tells_saves: bool,
    pub traces: bool,
}

pub struct Context {
    pub setup: Setup,
    pub meter: Arc<Meter>,
    pub listings: ListingBudget,
    pub timeout: Option<Duration>,
    /// Whether the pool has to hear of every request.
    pub is_paced: bool,
    /// The most connections that one file can have. With 1, none is split.
    pub most_parts: usize,
    /// Weak, so that all work stops when the host has gone.
    pub inbox: Weak<dyn Inbox>,
}

impl Context {
    pub fn report(&self, report: Report) {
        if let Some(inbox) = self.inbox.upgrade() {
            inbox.receive(report);
        }
    }

    /// Whether the run starts nothing more.
    pub fn is_halted(&self) -> bool {
        self.inbox.upgrade().is_none_or(|inbox| inbox.is_halted())
    }

    /// Blocks while the user is behind with the news of saves, and tells whether the run goes on.
    pub fn wait_for_user(&self) -> bool {
        while self.inbox.upgrade().is_some_and(|inbox| inbox.is_backlogged()) {
            std::thread::sleep(Duration::from_millis(2));
        }
        !self.is_halted()
    }

    pub fn trace(&self, line: impl FnOnce() -> String) {
        if self.setup.traces {
            self.report(Report::Trace(line()));
        }
    }
}
