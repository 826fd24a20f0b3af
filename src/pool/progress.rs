//! The counts of a run, and how often they are reported.

use std::time::Duration;

use super::timers::{Timer, Timers};
use super::{Command, Reporting};

const INTERVAL: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct Progress {
    pub saved: u64,
    pub failed: u64,
    last_report: Option<Command>,
    not_before: Duration,
}

impl Progress {
    pub fn counts(&self, total: u64, connections: usize) -> Command {
        Command::Progress { total, saved: self.saved, failed: self.failed, connections }
    }

    /// Whether `counts` are to be reported now. If it is too soon, a timer brings them up again.
    pub fn is_due(
        &mut self,
        counts: Command,
        reporting: Reporting,
        downloading: bool,
        now: Duration,
        timers: &mut Timers,
    ) -> bool {
        let ticking = downloading && reporting == Reporting::WhileDownloading;
        if !ticking && self.last_report == Some(counts) {
            return false;
        }
        let due = now >= self.not_before;
        if due {
            self.last_report = Some(counts);
            self.not_before = now + INTERVAL;
        }
        if ticking || !due {
            timers.set(self.not_before, Timer::Poll);
        }
        due
    }
}
