//! A server did not take an attempt. That uses no retry, and it teaches the server's limits.

use std::time::Duration;

use super::job::{Attempt, Charge, Job};
use super::{Lesson, Scheduler, ServerId, WaitReason, Work};
use crate::model::Fault;

/// After this many in a row that may not be asked for within the hour, the server means all files.
const DEFERRALS_TO_BELIEVE: u32 = 8;

impl Scheduler {
    /// Returns whether its connection is to be closed.
    pub(super) fn refused(&mut self, id: ServerId, attempt: &Attempt, fault: Fault) -> bool {
        let (job, retry_after) = (attempt.job, retry_after(fault));
        self.troubled.insert(id);
        let server = &mut self.servers[id];
        server.is_disturbed = true;
        server.health.has_worked |= fault != Fault::Crowded;
        if !retry_after.is_zero() {
            server.health.told_to_wait(self.now + retry_after);
        }
        let (was_probe, is_shunned) = (server.concurrency.is_probe(attempt.turn), server.shuns(&job));
        let teaches = was_probe || !server.suspects(&job);
        // A check or a part is of a file that has been served, so the file is not to blame.
        server.has_relented |= !job.is_item();
        if job.work == Work::Check {
            server.health.clear_files(server.next_turn);
        }
        let is_paced = teaches
            && fault != Fault::Crowded
            && server.pace.refused(attempt, server.next_turn, self.now)
            && !was_probe;
        if teaches && !is_paced {
            self.lower_concurrency(id, job, fault);
        }
        if job.is_item() {
            self.put_back(id, job, fault, was_probe);
        }
        let server = &mut self.servers[id];
        // A server that is serving others is full, not down.
        if attempt.is_trial || (!is_shunned && server.active == server.silent) {
            let reason = if fault == Fault::Crowded { WaitReason::Down } else { WaitReason::Busy };
            self.count_against_server(id, attempt, reason);
        } else if !is_shunned && retry_after.is_zero() {
            server.health.failures = server.health.failures.saturating_add(1);
        }
        // The server may be counting open connections, idle ones too.
        let server = &self.servers[id];
        let may_count_them = attempt.company == 0 || !self.config.built_in;
        let is_worth_closing = attempt.is_trial || (server.concurrency.is_confirmed && may_count_them);
        !is_paced && is_worth_closing && server.in_service > server.concurrency.limit()
    }

    fn lower_concurrency(&mut self, id: ServerId, job: Job, fault: Fault) {
        let server = &mut self.servers[id];
        let has_retry_after = !retry_after(fault).is_zero();
        server.concurrency.is_confirmed |= has_retry_after || !job.is_item();
        if !server.concurrency.refused(server.active, server.health.quiet_until, self.now) {
            return;
        }
        let limit = server.concurrency.ceiling();
        if fault != Fault::Crowded && !has_retry_after && server.pace.stagger(limit, server.last_download_time) {
            server.concurrency.unsettle();
        } else {
            self.tell(id, Lesson::Concurrency(limit));
        }
    }

    fn put_back(&mut self, id: ServerId, mut job: Job, fault: Fault, was_probe: bool) {
        let (server, retry_after) = (&mut self.servers[id], retry_after(fault));
        job.charge = match fault {
            _ if was_probe || fault == Fault::Crowded => Charge::None,
            Fault::Denied => Charge::Denial,
            _ if retry_after.is_zero() => Charge::Refusal,
            _ => Charge::Deferral,
        };
        if job.refusals == 0 {
            server.refused_files += 1;
            job.refused_since = (self.now + retry_after).as_secs_f64().ceil() as u32;
        }
        job.refusals = job.refusals.saturating_add(1);
        job.was_denied |= fault == Fault::Denied;
        job.charged_at = server.next_turn;
        // A run that stops at a failure may start nothing else until it is known whether this is one.
        server.is_isolating |= job.was_denied && self.config.stop_on_error && !server.denies_when_full;
        let (is_repeat, is_odd) = (job.refusals > 1 && job.charge != Charge::None, job.refusals % 2 == 1);
        // A rate limit refuses whatever comes right behind another request, and that could always be
        // this file. So before it is blamed it gets two in a row.
        let may_be_unlucky = job.strikes > 1 || server.pace.learnt().is_some();
        if is_repeat && is_odd && may_be_unlucky && retry_after.is_zero() && !server.health.is_cautious() {
            return self.change_queue(id, |queue| queue.again.push_front(Job { charge: Charge::None, ..job }));
        }
        // The check goes at once: just before the file's next attempt, it could take the one request
        // that the server allows. After a `Retry-After` that cannot be helped, so they take turns.
        let lacks_witness = is_repeat && server.known_good.is_some() && server.queue.untried() == 0;
        server.owes_check |= lacks_witness && (retry_after.is_zero() || !is_odd);
        let delay = self.delay_after_refusal(id, job).max(retry_after);
        self.servers[id].refused_until = self.now + delay;
        self.requeue_after(delay, id, job);
    }

    pub(super) fn deferred_too_long(&mut self, id: ServerId, attempt: &Attempt) {
        let health = &mut self.servers[id].health;
        health.failed(attempt.is_trial, self.now, &mut self.backoff);
        let means_all = health.is_down() && health.failures >= DEFERRALS_TO_BELIEVE;
        if attempt.job.is_item() {
            self.give_up(attempt.job, None);
        }
        if means_all {
            self.give_up_server(id, Fault::Permanent);
        }
    }
}

pub(super) fn retry_after(fault: Fault) -> Duration {
    if let Fault::Busy { retry_after } = fault { retry_after } else { Duration::ZERO }
}
