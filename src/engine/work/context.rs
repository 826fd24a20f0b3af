//! What all the work of one pool shares, and all the work of one run.

use std::sync::{Arc, Weak};
use std::time::Duration;

use super::report::{Inbox, Report, RunKey, RunReport};
use crate::engine::folder::walk::Errands;
use crate::engine::request::meter::Totals;
use crate::engine::request::rules::FileRules;
use crate::net::Bandwidth;
use crate::pool::{Event, MOST_PARTS, PoolSettings, RunEvent, RunSettings};
use crate::source::{ListingBudget, Sources};
use crate::store::Directory;

/// How a built-in source's files reach the user's own `save`.
#[derive(Clone, Copy)]
pub enum Delivery {
    Buffer { limit: usize },
    Stream,
}

/// For a run that has a built-in end.
pub struct Setup {
    /// `None` with the user's own `save`.
    pub directory: Option<Arc<Directory>>,
    pub delivery: Delivery,
    pub rules: FileRules,
    /// A URL for each host and scheme that the list is known to have.
    pub foreseen: Vec<String>,
    pub is_dry_run: bool,
    pub errands: Errands,
}

pub struct PoolContext {
    pub settings: PoolSettings,
    /// `None` with the user's own `connect`.
    pub sources: Option<Sources>,
    pub listings: ListingBudget,
    bandwidth: Option<Arc<Bandwidth>>,
    /// Weak, so that all work stops when the host has gone.
    inbox: Weak<dyn Inbox>,
}

impl PoolContext {
    pub fn new(settings: PoolSettings, sources: Option<Sources>, inbox: Weak<dyn Inbox>) -> Self {
        let bandwidth = settings.bytes_per_second.map(|rate| Arc::new(Bandwidth::new(rate)));
        Self { settings, sources, listings: ListingBudget::default(), bandwidth, inbox }
    }

    pub fn report(&self, report: Report) {
        if let Some(inbox) = self.inbox.upgrade() {
            inbox.receive(report);
        }
    }
}

pub struct Context {
    pub pool: Arc<PoolContext>,
    pub key: RunKey,
    pub settings: RunSettings,
    pub setup: Setup,
    pub totals: Arc<Totals>,
}

impl Context {
    pub fn new(pool: &Arc<PoolContext>, key: RunKey, settings: RunSettings, setup: Setup) -> Self {
        Self { pool: pool.clone(), key, settings, setup, totals: Arc::new(Totals::new(pool.bandwidth.clone())) }
    }

    pub fn report(&self, report: RunReport) {
        self.pool.report(Report::Run(self.key, report));
    }

    pub fn tell(&self, event: RunEvent) {
        self.report(RunReport::Event(Event::Run(self.key.id, event)));
    }

    /// The most connections that one file can have. Under a limit on bytes, more than one would only share it.
    pub fn most_parts(&self) -> usize {
        let PoolSettings { max, max_sockets, bytes_per_second, .. } = self.pool.settings;
        if self.settings.split && bytes_per_second.is_none() { max.min(max_sockets).min(MOST_PARTS) } else { 1 }
    }

    /// Whether the run starts nothing more.
    pub fn is_halted(&self) -> bool {
        self.pool.inbox.upgrade().is_none_or(|inbox| inbox.is_halted(self.key))
    }

    /// Blocks while the user is behind with the news of saves, and tells whether the run goes on.
    pub fn wait_for_user(&self) -> bool {
        while self.pool.inbox.upgrade().is_some_and(|inbox| inbox.is_backlogged(self.key)) {
            std::thread::sleep(Duration::from_millis(2));
        }
        !self.is_halted()
    }
}
