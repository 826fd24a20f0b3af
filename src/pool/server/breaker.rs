//! Whether a server is working, and when it is to be tried next.

use std::time::Duration;

use super::request::{Request, Turn};
use crate::pool::WaitReason;
use crate::pool::backoff::{Backoff, FIRST_DELAY, PROMPT};

/// After this many failures in a row, one request goes at a time. The first two of those go without a pause, since
/// the files may be at fault.
const FAILURES_BEFORE_TRIALS: u32 = 4;

#[derive(Default)]
pub struct Breaker {
    has_worked: bool,
    /// In a row. Refusals while others are served count too, but do not begin any trouble.
    failures: u32,
    is_on_trial: bool,
    failed_trials: u32,
    /// Since when nothing has got through. A first `Retry-After` moves it to the end of that wait.
    troubled_since: Option<Duration>,
    has_been_told_to_wait: bool,
    /// Whether something has failed that no file can be blamed for.
    is_down: bool,
    /// The end of the latest `Retry-After`.
    quiet_until: Duration,
    paused_at: Duration,
    pause: Option<(Duration, WaitReason)>,
    /// A trial that counts as served if it lasts until then, since the user's `download` tells nothing sooner.
    probation: Option<(Turn, Duration)>,
    /// It refused the login, or we its key.
    is_barred: bool,
}

impl Breaker {
    pub fn has_worked(&self) -> bool {
        self.has_worked
    }

    /// Whether one request goes at a time.
    pub fn is_cautious(&self) -> bool {
        self.failures >= FAILURES_BEFORE_TRIALS && self.troubled_since.is_some()
    }

    pub fn is_on_trial(&self) -> bool {
        self.is_on_trial
    }

    pub fn is_barred(&self) -> bool {
        self.is_barred
    }

    pub fn is_failing(&self) -> bool {
        self.failures > 1
    }

    /// Whether so many have failed, alone too, that the server means all files.
    pub fn fails_everything(&self) -> bool {
        self.is_down && self.failures >= 2 * FAILURES_BEFORE_TRIALS
    }

    /// Whether the next trial should be another file. Once it is known to be down, those that failed get every other.
    pub fn wants_other_file(&self) -> bool {
        self.is_cautious() && (!self.is_down || self.failed_trials % 2 == 1)
    }

    pub fn quiet_until(&self) -> Duration {
        self.quiet_until
    }

    pub fn pause(&self) -> Option<(Duration, WaitReason)> {
        self.pause
    }

    pub fn troubled_for(&self, now: Duration) -> Duration {
        now.saturating_sub(self.troubled_since.unwrap_or(now))
    }

    /// Returns whether it is a trial.
    pub fn started(&mut self) -> bool {
        self.is_on_trial = self.is_cautious();
        self.is_on_trial
    }

    /// Returns when the probation ends.
    pub fn put_on_probation(&mut self, request: &Request) -> Duration {
        self.probation.insert((request.turn, request.started_at + PROMPT)).1
    }

    pub fn ended(&mut self, request: &Request) {
        self.is_on_trial &= !request.is_trial;
        self.probation.take_if(|(turn, _)| *turn == request.turn);
    }

    /// Returns the turn whose probation has passed.
    pub fn wake(&mut self, now: Duration) -> Option<Turn> {
        self.pause.take_if(|(until, _)| *until <= now);
        let (turn, _) = self.probation.take_if(|(_, until)| *until <= now)?;
        (self.failures, self.failed_trials, self.is_on_trial) = (0, 0, false);
        Some(turn)
    }

    /// Returns whether the server had been down.
    pub fn served(&mut self) -> bool {
        (self.has_worked, self.troubled_since, self.has_been_told_to_wait) = (true, None, false);
        (self.failures, self.failed_trials, self.is_on_trial) = (0, 0, false);
        std::mem::take(&mut self.is_down)
    }

    /// To refuse in words is to be there.
    pub fn answered(&mut self) {
        self.has_worked = true;
    }

    /// For the user's connections, a new one is all the proof there is that the server is back.
    pub fn reconnected(&mut self) {
        if self.failures == 0 {
            (self.troubled_since, self.is_down) = (None, false);
        }
    }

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

    /// A refusal while others are being served.
    pub fn stumbled(&mut self) {
        self.failures = self.failures.saturating_add(1);
    }

    /// Returns the pause that is due, if it was a trial.
    pub fn failed(&mut self, request: &Request, now: Duration, backoff: &mut Backoff) -> Duration {
        self.stumbled();
        let so_far = now.saturating_sub(*self.troubled_since.get_or_insert(now));
        if !request.is_trial || !self.is_cautious() {
            return Duration::ZERO;
        }
        self.failed_trials = self.failed_trials.saturating_add(1);
        if self.failed_trials == 1 {
            return Duration::ZERO;
        }
        self.is_down = true;
        backoff.for_server(FIRST_DELAY / 10, so_far, self.failed_trials - 1)
    }

    /// Nothing starts for `length`, cut to the patience that is left, nor before `Retry-After` has passed.
    pub fn pause_for(&mut self, length: Duration, reason: WaitReason, patience: Duration, now: Duration) {
        let until = now + length.min(patience.saturating_sub(self.troubled_for(now)));
        self.paused_at = now;
        self.pause = if self.quiet_until > until {
            Some((self.quiet_until, WaitReason::RetryAfter))
        } else {
            (until > now).then_some((until, reason))
        };
    }

    /// For a new run, whose file may be the first that is healthy.
    pub fn hasten(&mut self, now: Duration) {
        let soon = self.quiet_until.max(self.paused_at + PROMPT);
        self.pause = self.pause.map(|(until, reason)| (until.min(soon), reason)).filter(|(until, _)| *until > now);
    }

    /// The next run starts afresh, unless the server `is_barred`. If this one left before its patience was used up,
    /// the next may still wait for a server that has worked.
    pub fn give_up(&mut self, is_barred: bool, patience: Duration, now: Duration) {
        *self = Self { is_barred, has_worked: self.has_worked && self.troubled_for(now) < patience, ..Self::default() };
    }
}
