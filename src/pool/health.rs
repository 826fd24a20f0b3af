//! Whether a server is working, and what its other answers say about one file's failure.

use std::time::Duration;

use super::WaitReason;
use super::backoff::Backoff;
use super::job::Turn;

/// After this many failures in a row, one attempt runs at a time.
const FAILURES_BEFORE_CAUTION: u32 = 4;
/// So many of those follow each other without a pause, since the files may be at fault.
const PROMPT_TRIALS: u32 = 2;
const FIRST_PAUSE: Duration = Duration::from_millis(10);

/// What has happened on a server since a file failed there.
#[derive(PartialEq)]
pub enum Testimony {
    /// It served something else, so the fault was the file's.
    Against,
    /// It was failing everything.
    Cleared,
    Pending,
}

#[derive(Default)]
pub struct Health {
    pub has_worked: bool,
    /// In a row. Refusals while others are served count too, but do not begin any trouble.
    pub failures: u32,
    /// Whether an attempt runs alone to see if the server is back.
    pub is_on_trial: bool,
    failed_trials: u32,
    /// Since when nothing has got through. A first `Retry-After` moves it to the end of that wait.
    troubled_since: Option<Duration>,
    has_been_told_to_wait: bool,
    is_down: bool,
    /// One more than the latest turn that passed.
    passed_before: Turn,
    /// Failures before this turn were part of an outage.
    cleared_before: Turn,
    /// The end of the latest `Retry-After`.
    pub quiet_until: Duration,
    pub pause: Option<(Duration, WaitReason)>,
}

impl Health {
    pub fn is_cautious(&self) -> bool {
        self.failures >= FAILURES_BEFORE_CAUTION && self.troubled_since.is_some()
    }

    pub fn is_down(&self) -> bool {
        self.is_down
    }

    /// Once it is known to be down, the files that failed get every other chance.
    pub fn wants_witness(&self) -> bool {
        self.is_cautious() && (!self.is_down || self.failed_trials % 2 == 1)
    }

    pub fn testimony(&self, charged_at: Turn) -> Testimony {
        if charged_at <= self.cleared_before {
            Testimony::Cleared
        } else if charged_at < self.passed_before {
            Testimony::Against
        } else {
            Testimony::Pending
        }
    }

    /// `next_turn` is that of the next attempt to start.
    pub fn passed(&mut self, turn: Turn, next_turn: Turn) {
        self.has_worked = true;
        self.passed_before = self.passed_before.max(turn + 1);
        if std::mem::take(&mut self.is_down) {
            self.clear_files(next_turn);
        }
        (self.troubled_since, self.has_been_told_to_wait) = (None, false);
        self.relax();
    }

    /// No failure so far is held against its file.
    pub fn clear_files(&mut self, next_turn: Turn) {
        self.cleared_before = next_turn;
    }

    /// For the user's connections, a new one is all the proof there is that the server is back.
    pub fn reconnected(&mut self) {
        if self.failures == 0 {
            (self.troubled_since, self.is_down) = (None, false);
        }
    }

    pub fn relax(&mut self) {
        (self.failures, self.failed_trials, self.is_on_trial) = (0, 0, false);
    }

    /// Something failed that no file can be blamed for.
    pub fn found_down(&mut self, now: Duration) {
        self.is_down = true;
        self.troubled_since.get_or_insert(now);
    }

    pub fn told_to_wait(&mut self, until: Duration) {
        self.quiet_until = self.quiet_until.max(until);
        if !std::mem::replace(&mut self.has_been_told_to_wait, true) {
            self.troubled_since = Some(until);
        }
    }

    /// Returns the pause that is due, if it was a trial.
    pub fn failed(&mut self, was_trial: bool, now: Duration, backoff: &mut Backoff) -> Duration {
        self.failures = self.failures.saturating_add(1);
        let so_far = now.saturating_sub(*self.troubled_since.get_or_insert(now));
        if !was_trial || !self.is_cautious() {
            return Duration::ZERO;
        }
        self.failed_trials = self.failed_trials.saturating_add(1);
        if self.failed_trials < PROMPT_TRIALS {
            return Duration::ZERO;
        }
        self.is_down = true;
        backoff.for_server(FIRST_PAUSE, so_far, self.failed_trials - PROMPT_TRIALS + 1)
    }

    pub fn troubled_for(&self, now: Duration) -> Duration {
        now.saturating_sub(self.troubled_since.unwrap_or(now))
    }

    /// Nothing starts for `length`, cut to the patience that is left, nor before `Retry-After` has passed.
    pub fn pause_for(&mut self, length: Duration, reason: WaitReason, patience: Duration, now: Duration) {
        let until = now + length.min(patience.saturating_sub(self.troubled_for(now)));
        self.pause = if self.quiet_until > until {
            Some((self.quiet_until, WaitReason::RetryAfter))
        } else {
            (until > now).then_some((until, reason))
        };
    }
}
