//! The counts of a run, and how often they are reported.

use std::time::Duration;

use crate::pool::Counts;

const INTERVAL: Duration = Duration::from_millis(100);
/// Nothing more starts while the user has yet to deal with this many saves.
const MOST_UNHEARD: u64 = 2048;

#[derive(Default)]
pub struct Progress {
    pub saved: u64,
    pub heard: u64,
    pub failed: u64,
    /// The items found in folders, and the folders that have been listed and so count no more.
    pub found: u64,
    pub listed_folders: u64,
    last_report: Option<Counts>,
    not_before: Duration,
}

impl Progress {
    pub fn is_backlogged(&self) -> bool {
        self.saved >= self.heard + MOST_UNHEARD
    }

    /// The time of the next report, if that is not yet.
    pub fn wait(&self, now: Duration) -> Option<Duration> {
        (now < self.not_before).then_some(self.not_before)
    }

    /// Returns whether the counts are news.
    pub fn report(&mut self, counts: Counts, now: Duration) -> bool {
        self.not_before = now + INTERVAL;
        self.last_report.replace(counts) != Some(counts)
    }
}
