//! When a file is tried again, and when a file or a whole server is given up.

use std::time::Duration;

use super::Scheduler;
use crate::model::Fault;
use crate::pool::backoff::{FIRST_DELAY, LONGEST_DELAY, PROMPT, RETEST_AFTER};
use crate::pool::job::Job;
use crate::pool::run::LaneId;
use crate::pool::server::{Evidence, Hearing, Verdict, is_late};
use crate::pool::{Command, ItemId, Outcome, ServerId, Work};

impl Scheduler {
    pub(super) fn delay_after_refusal(&mut self, id: ServerId, Job { history, item, .. }: &Job) -> Duration {
        let (server, brief) = (&self.servers[id], 4 * FIRST_DELAY);
        if server.inquiry.is_isolating || history.refusals < 2 {
            return Duration::ZERO;
        }
        let longest = if self.runs[item.run].settings.stop_on_error && !history.was_denied {
            LONGEST_DELAY
        } else if is_late(history) && server.limiter.is_paced() {
            // The pace that was learnt may be far too quick.
            2 * PROMPT
        } else {
            brief
        };
        let patience_left = history.out_of_patience_at(self.settings.give_up_after).saturating_sub(self.now);
        self.backoff.between(FIRST_DELAY, longest.min(patience_left.max(brief)), history.refusals - 1)
    }

    /// Returns the job if it is to run now.
    pub(super) fn judge(&mut self, id: ServerId, mut job: Job, evidence: Evidence) -> Option<Job> {
        let server = &self.servers[id];
        let hearing = Hearing {
            evidence: if server.inquiry.is_isolating { Evidence::None } else { evidence },
            is_out_of_patience: job.history.refused_for(self.now) >= self.settings.give_up_after,
            stops_on_error: self.runs[job.item.run].settings.stop_on_error,
            is_server_in_doubt: server.breaker.is_cautious(),
            limit: server.limiter.accepted(),
            is_paced: server.limiter.is_paced(),
            is_pace_unsure: server.limiter.is_paced()
                && !server.limiter.is_pace_steady()
                && server.line.backlog.untried > 0,
        };
        match server.record.judge(&mut job.history, hearing) {
            Verdict::AskAgain => return Some(job),
            Verdict::UseRetry { may_pass } => self.use_retry(id, job, may_pass, true),
            Verdict::Fail => self.give_up(job, None),
        }
        None
    }

    /// The file's own failure. With `has_waited`, its back-off is already over.
    pub(super) fn use_retry(&mut self, id: ServerId, job: Job, may_pass: bool, has_waited: bool) {
        let job = Job { failures: job.failures.saturating_add(1), ..job.cleared() };
        let run = &mut self.runs[job.item.run];
        let has_retries = job.failures <= run.settings.retries && !run.is_halted();
        if has_retries && run.settings.asks_before_retry {
            run.asking.insert(job.item.index, (id, job));
            self.commands.push(Command::AskRetry(job.item));
        } else if has_retries && may_pass {
            let delay = if has_waited { Duration::ZERO } else { self.backoff.after(job.failures) };
            self.retry_after(delay, id, job);
        } else {
            self.give_up(job, None);
        }
    }

    pub(super) fn retry_answered(&mut self, item: ItemId, retry: bool) {
        match self.runs[item.run].asking.remove(&item.index) {
            Some((id, job)) if retry && !self.runs[item.run].is_halted() => {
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
        if self.settings.built_in {
            self.commands.push(Command::Rewind(job.item));
        }
        self.requeue_after(delay, id, job);
    }

    /// Returns without failing the item if it has a mirror left.
    pub(super) fn give_up(&mut self, mut job: Job, server: Option<ServerId>) {
        self.come_home(&mut job);
        let run = &mut self.runs[job.item.run];
        if job.work == Work::MirroredFile && !run.is_halted() {
            run.unqueued += 1;
            self.commands.push(Command::Return(job.item));
        } else {
            self.fail_for_good(job.item, server);
        }
    }

    /// What stops every file from being saved is told once, and not for each that was under way.
    pub(super) fn fail_unsaved(&mut self, item: ItemId, fault: Fault) {
        if fault != Fault::Fatal {
            self.fail_for_good(item, None);
        } else if !std::mem::replace(&mut self.runs[item.run].has_met_fatal, true) {
            self.fail_for_good(item, None);
            self.halt(item.run, Outcome::ItemFailed(item.index));
        }
    }

    fn fail_for_good(&mut self, item: ItemId, server: Option<ServerId>) {
        let run = &mut self.runs[item.run];
        run.progress.failed += 1;
        self.commands.push(Command::GiveUp(item, server));
        if let Some(lane) = server.and_then(|server| run.lanes.get(&server)) {
            self.lanes[*lane].casualty.get_or_insert(item.index);
        }
        if run.settings.stop_on_error {
            self.halt(item.run, Outcome::ItemFailed(item.index));
        }
        self.touch(item.run);
    }

    /// For all that wait for it. A run that comes later tries it again, unless it is not to be trusted.
    pub(super) fn give_up_server(&mut self, id: ServerId, fault: Fault) {
        self.start_server_over(id, fault);
        for lane in self.lanes_of(id) {
            self.give_up_lane(lane);
        }
    }

    pub(super) fn start_server_over(&mut self, id: ServerId, fault: Fault) {
        let server = &mut self.servers[id];
        server.breaker.give_up(fault == Fault::Untrusted, self.settings.give_up_after, self.now);
        server.sockets.start_over(self.now + FIRST_DELAY);
        server.inquiry.is_isolating = false;
    }

    /// Its run tries the server again only after a while, in case its list is still going.
    pub(super) fn give_up_lane(&mut self, id: LaneId) {
        let lane = &mut self.lanes[id];
        let is_barred = self.servers[lane.server].breaker.is_barred();
        lane.given_up_until = Some(if is_barred { Duration::MAX } else { self.now + RETEST_AFTER });
        (lane.failed_connects, lane.casualty) = (0, None);
        self.doomed.push(id);
    }

    pub(super) fn fail_queue_if_given_up(&mut self, id: LaneId) {
        let lane = &mut self.lanes[id];
        if lane.given_up_until.take_if(|until| *until <= self.now).is_some() {
            lane.casualty = None;
        }
        if lane.given_up_until.is_none() {
            return;
        }
        let (server, run, built_in) = (lane.server, lane.queue.run, self.settings.built_in);
        // If all that is left of the user's list has been refused, the files may be at fault.
        let is_to_blame = built_in
            || !self.servers[server].inquiry.has_served
            || lane.queue.backlog().untried > 0
            || !self.runs[run].look_ahead.is_read_out();
        while !self.runs[run].is_halted()
            && let Some(job) = self.change_queue(id, |queue| queue.take_tried().or_else(|| queue.take_next()))
        {
            self.give_up(job, is_to_blame.then_some(server));
            if is_to_blame && !built_in {
                // The user's `connect` is the only server, so the rest need not be failed one by one.
                self.halt(run, Outcome::ItemFailed(job.item.index));
            }
        }
        self.plan_to_forget(server);
    }
}
