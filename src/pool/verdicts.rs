//! When a file is tried again, and when a file or a whole server is given up.

use std::time::Duration;

use super::backoff::{FIRST_DELAY, LONGEST_DELAY};
use super::health::Health;
use super::job::{Charge, Job};
use super::server::GivenUp;
use super::timers::Timer;
use super::{Command, ItemId, Outcome, Scheduler, ServerId, Work};
use crate::model::Fault;

/// A server's own `Retry-After` is honoured up to this. Beyond it, the file fails at once.
pub const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(3600);
/// A server that was given up gets another chance after this, in case the list is still going.
const ABSENCE: Duration = Duration::from_secs(30);
/// How often a file is refused, while others are served, before it is taken to be at fault. A server
/// that has refused healthy files is given many more chances, so that none is lost by bad luck.
const STRIKES: u8 = 5;
const STRIKES_IF_FICKLE: u8 = 20;
const STRIKES_IF_PACED: u8 = 10;
const STRIKES_IF_DENIED: u8 = 2;
const STRIKES_IF_DENIED_WHEN_FULL: u8 = 8;
/// A server that keeps coming and going never shows whose fault it is, but the run has to end.
const MOST_CHARGES: u8 = 40;
const LONGEST_STRIKE_DELAY: Duration = Duration::from_millis(400);
/// The last chances come after a longer wait, in case the pace that was learnt is far too quick.
const LONGEST_LATE_STRIKE_DELAY: Duration = Duration::from_secs(2);

impl Scheduler {
    pub(super) fn delay_after_refusal(&mut self, id: ServerId, job: Job) -> Duration {
        if self.servers[id].is_isolating {
            return Duration::ZERO;
        }
        let longest = if self.config.stop_on_error && !job.was_denied {
            LONGEST_DELAY
        } else if job.strikes > STRIKES && self.servers[id].pace.learnt().is_some() {
            LONGEST_LATE_STRIKE_DELAY
        } else {
            LONGEST_STRIKE_DELAY
        };
        let out_of_patience = Duration::from_secs(job.refused_since.into()).saturating_add(self.config.give_up_after);
        let longest = longest.min(out_of_patience.saturating_sub(self.now).max(LONGEST_STRIKE_DELAY));
        match job.refusals {
            0 | 1 => Duration::ZERO,
            refusals => self.backoff.between(FIRST_DELAY, longest, refusals - 1),
        }
    }

    /// Returns the job if it is to run now. `is_at_fault`: the server has served something else since.
    pub(super) fn judge(&mut self, id: ServerId, mut job: Job, is_at_fault: bool) -> Option<Job> {
        let server = &self.servers[id];
        let charge = std::mem::replace(&mut job.charge, Charge::None);
        let refused_for = self.now.saturating_sub(Duration::from_secs(job.refused_since.into()));
        job.charges = job.charges.saturating_add(u8::from(charge != Charge::None));
        if job.charges >= MOST_CHARGES && refused_for >= self.config.give_up_after && !server.health.is_cautious() {
            self.give_up(job, None);
            return None;
        }
        if !is_at_fault || charge == Charge::None || server.is_isolating {
            return Some(job);
        }
        if charge == Charge::Failure {
            self.use_retry(id, job, true, true);
            return None;
        }
        job.strikes = job.strikes.saturating_add(u8::from(job.refusals > 1));
        let most_strikes = match charge {
            Charge::Denial if server.denies_when_full => Some(STRIKES_IF_DENIED_WHEN_FULL),
            Charge::Denial => Some(STRIKES_IF_DENIED),
            // Where one failure ends the run, nothing is gained by haste.
            Charge::Refusal if self.config.stop_on_error => None,
            Charge::Refusal if !server.is_fickle() => Some(STRIKES),
            // Until the pace is right, it may have come right behind another request each time.
            Charge::Refusal
                if server.pace.learnt().is_some() && !server.pace.is_steady() && server.queue.untried() > 0 =>
            {
                None
            }
            Charge::Refusal if server.pace.learnt().is_some() => Some(STRIKES_IF_PACED),
            Charge::Refusal => Some(STRIKES_IF_FICKLE),
            _ => None,
        };
        let is_out = most_strikes.map_or(refused_for >= self.config.give_up_after, |most| job.strikes >= most);
        if !is_out || job.strikes < 2 {
            return Some(job);
        }
        if charge == Charge::Denial {
            self.use_retry(id, job, job.was_declined, true);
        } else {
            self.give_up(job, None);
        }
        None
    }

    /// The file's own failure. With `has_waited`, its back-off is already over.
    pub(super) fn use_retry(&mut self, id: ServerId, mut job: Job, may_pass: bool, has_waited: bool) {
        job = Job { failures: job.failures.saturating_add(1), home: job.home, ..Job::new(job.item, job.work) };
        let has_retries = job.failures <= self.config.retries && !self.is_halted();
        if has_retries && self.config.asks_before_retry {
            self.asking.insert(job.item, (id, job));
            self.commands.push(Command::AskRetry(job.item));
        } else if has_retries && may_pass {
            let delay = if has_waited { Duration::ZERO } else { self.backoff.after(job.failures) };
            self.retry_after(delay, id, job);
        } else {
            self.give_up(job, None);
        }
    }

    pub(super) fn retry_answered(&mut self, item: ItemId, retry: bool) {
        match self.asking.remove(&item) {
            Some((id, job)) if retry && !self.is_halted() => {
                let delay = self.backoff.after(job.failures);
                self.retry_after(delay, id, job);
            }
            Some((_, job)) => self.give_up(job, None),
            None => {}
        }
    }

    /// From the listed URL, since the one that a redirect gave may have expired.
    pub(super) fn retry_after(&mut self, delay: Duration, id: ServerId, mut job: Job) {
        let id = self.come_home(&mut job).unwrap_or(id);
        if self.config.built_in {
            self.commands.push(Command::Rewind(job.item));
        }
        self.requeue_after(delay, id, job);
    }

    pub(super) fn requeue_after(&mut self, delay: Duration, id: ServerId, job: Job) {
        if delay.is_zero() {
            return self.change_queue(id, |queue| queue.again.push_back(job));
        }
        let until = self.now + delay;
        self.change_queue(id, |queue| queue.held.insert((until, job)));
        self.timers.set(until, Timer::Server(id));
    }

    /// Returns without failing the item if it has a mirror left.
    pub(super) fn give_up(&mut self, mut job: Job, server: Option<ServerId>) {
        self.come_home(&mut job);
        if job.work == Work::MirroredFile && !self.is_halted() {
            self.unqueued += 1;
            self.commands.push(Command::Return(job.item));
        } else {
            self.fail_for_good(job.item, server);
        }
    }

    /// What stops every file from being saved is told once, and not for each that was under way.
    pub(super) fn fail_unsaved(&mut self, item: ItemId, fault: Fault) {
        if fault != Fault::Fatal {
            self.fail_for_good(item, None);
        } else if !std::mem::replace(&mut self.has_met_fatal, true) {
            self.fail_for_good(item, None);
            self.halt(Outcome::ItemFailed(item));
        }
    }

    pub(super) fn fail_for_good(&mut self, item: ItemId, server: Option<ServerId>) {
        self.progress.failed += 1;
        self.commands.push(Command::GiveUp(item, server));
        if let Some(given_up) = server.and_then(|id| self.servers[id].given_up.as_mut()) {
            given_up.example.get_or_insert(item);
        }
        if self.config.stop_on_error {
            self.halt(Outcome::ItemFailed(item));
        }
    }

    pub(super) fn give_up_server(&mut self, id: ServerId, fault: Fault) {
        let until = if fault == Fault::Untrusted { Duration::MAX } else { self.now + ABSENCE };
        let server = &mut self.servers[id];
        server.given_up = Some(GivenUp { until, example: None });
        server.health = Health::default();
        (server.sockets.refusals, server.is_isolating) = (0, false);
        self.fail_queue_if_given_up(id);
    }

    pub(super) fn fail_queue_if_given_up(&mut self, id: ServerId) {
        let server = &mut self.servers[id];
        server.given_up.take_if(|given_up| given_up.until <= self.now && server.queue.due() > 0);
        if server.given_up.is_none() {
            return;
        }
        // If all that is left of the user's list has been refused, the files may be at fault.
        let is_to_blame =
            self.config.built_in || !server.has_served || server.queue.untried() > 0 || !self.look_ahead.is_read_out();
        self.change_queue(id, |queue| queue.release_held(Duration::MAX));
        while !self.is_halted()
            && let Some(job) = self.change_queue(id, |queue| {
                queue.moved.pop_front().or_else(|| queue.again.pop_front()).or_else(|| queue.take_next())
            })
        {
            self.give_up(job, is_to_blame.then_some(id));
            if is_to_blame && !self.config.built_in {
                // The user's `connect` is the only server, so the rest need not be failed one by one.
                self.halt(Outcome::ItemFailed(job.item));
            }
        }
    }
}
