//! What follows a failure: retry, shrink, replace or give up.

use std::time::Duration;

use super::backlog::Job;
use super::backoff::LONGEST_RETRY_AFTER;
use super::connections::State;
use super::timers::Timer;
use super::{Command, Fault, Item, Outcome, Scheduler, Slot};

/// Beyond this many hang-ups, it is the item that the server cannot serve.
const MOST_CROWDED_PASSES: u32 = 3;

impl Scheduler {
    pub(super) fn connect_failed(&mut self, slot: Slot, state: State, retry_after: Duration) {
        let before = self.connections.state(slot);
        if !matches!(before, State::Opening | State::Abandoned) {
            return;
        }
        self.stop_clock(slot);
        self.connections.set(slot, state);
        if before == State::Opening
            && !self.opening.refused(self.connections.open(), retry_after, self.now, &mut self.backoff)
            && !self.is_halted()
            && !self.backlog.is_exhausted()
        {
            self.halt(Outcome::ConnectionFailed);
        }
    }

    pub(super) fn download_failed(&mut self, slot: Slot, fault: Fault) {
        let State::Downloading(job) = self.connections.state(slot) else { return };
        self.stop_clock(slot);
        let is_spent = match self.interpret(fault, job) {
            fault @ (Fault::Busy { .. } | Fault::Crowded | Fault::Unreachable) => {
                self.refused(job, fault);
                self.connections.in_service() > self.backlog.capacity()
            }
            fault => {
                self.failed(job, fault);
                fault == Fault::Unknown
            }
        };
        if is_spent && !self.is_halted() {
            self.retire(slot);
        } else {
            self.connections.set(slot, State::Idle);
        }
    }

    fn interpret(&self, fault: Fault, job: Job) -> Fault {
        let has_passes = job.refusals < MOST_CROWDED_PASSES;
        let others_work = self.backlog.server(job.server).active() > 1;
        match fault {
            Fault::Unreachable if self.config.routed => fault,
            // Without routes the other items may be on other servers, so this one fails alone.
            Fault::Unreachable if has_passes && others_work => Fault::Crowded,
            Fault::Crowded if has_passes => fault,
            Fault::Unreachable | Fault::Crowded => Fault::Transient,
            _ => fault,
        }
    }

    /// The server did not take the download, which costs the item no retry.
    fn refused(&mut self, mut job: Job, fault: Fault) {
        self.disturbed = true;
        let pool = self.connections.in_service();
        let given_up = self.backlog.update(job.server, &mut self.timers, |server| {
            server.refused(job.item, fault, pool, self.now, &mut self.backoff);
            server.given_up_by.is_some()
        });
        if given_up {
            if !self.config.routed {
                self.halt(Outcome::ItemFailed(job.item));
            }
            return self.give_up(job.item, job.item);
        }
        let mut delay = Duration::ZERO;
        if fault != Fault::Unreachable {
            if job.refusals > 0 {
                delay = self.backoff.after(job.refusals);
            }
            job.refusals = job.refusals.saturating_add(1);
        }
        if let Fault::Busy { retry_after } = fault {
            delay = delay.max(retry_after.min(LONGEST_RETRY_AFTER));
        }
        self.requeue_after(delay, job);
    }

    fn failed(&mut self, mut job: Job, fault: Fault) {
        self.backlog.update(job.server, &mut self.timers, |server| server.answered(job.item, self.now));
        job.failures = job.failures.saturating_add(1);
        let has_retries = job.failures <= self.config.retries && !self.is_halted();
        if has_retries && self.config.asks_before_retry {
            self.asking.insert(job.item, job);
            self.commands.push(Command::AskRetry(job.item));
        } else {
            self.retry_or_give_up(job, has_retries && fault != Fault::Permanent);
        }
    }

    pub(super) fn retry_answered(&mut self, item: Item, retry: bool) {
        if let Some(job) = self.asking.remove(&item) {
            self.retry_or_give_up(job, retry && !self.is_halted());
        }
    }

    fn retry_or_give_up(&mut self, job: Job, retry: bool) {
        if retry {
            let delay = self.backoff.after(job.failures);
            self.requeue_after(delay, job);
        } else {
            self.give_up(job.item, job.item);
        }
    }

    fn requeue_after(&mut self, delay: Duration, job: Job) {
        self.backlog.hold();
        self.timers.set(self.now + delay, Timer::Requeue(job));
    }

    pub(super) fn give_up(&mut self, item: Item, cause: Item) {
        self.progress.failed += 1;
        self.commands.push(Command::GiveUp { item, cause });
        if self.config.stop_on_error {
            self.halt(Outcome::ItemFailed(cause));
        }
    }
}
