//! The counts of a run, and how often they are reported.

use std::time::Duration;

use super::timers::Timer;
use super::{Command, Counts, Reporting, Scheduler, Wait, WaitReason};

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

impl Scheduler {
    pub fn counts(&self) -> Counts {
        let Progress { saved, failed, found, listed_folders, .. } = self.progress;
        let total = (self.look_ahead.length.unwrap_or(self.look_ahead.read) + found).saturating_sub(listed_folders);
        Counts { total, saved, failed, connections: self.in_service.max(self.active), waiting: self.longest_wait() }
    }

    pub fn is_backlogged(&self) -> bool {
        self.config.tells_saves && self.progress.saved >= self.progress.heard + MOST_UNHEARD
    }

    fn longest_wait(&self) -> Option<Wait> {
        let waits = self.troubled.iter().filter(|_| !self.is_halted()).filter_map(|&id| {
            let server = &self.servers[id];
            let is_held = server.active == 0 && server.queue.due() == 0 && !server.queue.held.is_empty();
            let held = is_held.then_some(match server.health.quiet_until {
                until if until > self.now => (until, WaitReason::RetryAfter),
                _ => (server.refused_until, WaitReason::Busy),
            });
            let (until, reason) = server.health.pause.or(held).filter(|(until, _)| *until > self.now)?;
            let left = Duration::from_secs((until - self.now).as_secs_f64().ceil() as u64);
            Some(Wait { server: id, reason, left })
        });
        waits.max_by_key(|wait| wait.left)
    }

    pub(super) fn report(&mut self) {
        if self.config.reporting == Reporting::Never || self.is_settled() {
            return;
        }
        if self.now < self.progress.not_before {
            return self.timers.set(self.progress.not_before, Timer::Step);
        }
        self.progress.not_before = self.now + INTERVAL;
        let counts = self.counts();
        let moves_bytes = self.active > 0 && self.config.reporting == Reporting::WhileDownloading;
        if moves_bytes || self.progress.last_report != Some(counts) {
            self.progress.last_report = Some(counts);
            self.commands.push(Command::Progress);
        }
        if moves_bytes || counts.waiting.is_some() {
            self.timers.set(self.now + INTERVAL, Timer::Step);
        }
    }
}
