//! What a failed attempt teaches about its server, and where its job goes next.

use std::time::Duration;

use super::job::{Attempt, Charge, Job};
use super::verdicts::LONGEST_RETRY_AFTER;
use super::{ConnectionId, Gain, ItemId, Lesson, Outcome, Scheduler, ServerId, WaitReason, Work};
use crate::model::Fault;

/// Beyond this many hang-ups, it is the file that the server cannot serve.
const MOST_CROWDED_PASSES: u32 = 3;
/// After this many files in a row were denied with nothing else in flight, a denial is believed.
const DENIALS_TO_BELIEVE: u32 = 3;
/// After this many in a row that may not be asked for within the hour, the server means all files.
const DEFERRALS_TO_BELIEVE: u32 = 8;

impl Scheduler {
    pub(super) fn download_failed(&mut self, id: ConnectionId, item: ItemId, fault: Fault, gain: Gain) {
        let Some(mut attempt) = self.end_attempt(id, item) else { return };
        let server = self.connections[id].server;
        let job = attempt.job;
        let gain = if attempt.has_passed && gain == Gain::Nothing { Gain::Answer } else { gain };
        if gain != Gain::Nothing {
            self.passed(server, &attempt);
        }
        if fault == Fault::Fatal && job.is_item() {
            self.halt(Outcome::ItemFailed(item));
        }
        let mut is_spent = matches!(fault, Fault::Unknown | Fault::Crowded | Fault::Unreachable);
        let meaning = self.interpret(server, &attempt, fault);
        if job.work == Work::Part && gain != Gain::Bytes && !matches!(meaning, Fault::Busy { .. } | Fault::Denied) {
            self.part_failed(server, item);
        }
        match meaning {
            _ if self.is_halted() && job.is_item() => self.give_up(job, None),
            Fault::Busy { retry_after } if retry_after > LONGEST_RETRY_AFTER => {
                self.deferred_too_long(server, &attempt)
            }
            fault @ (Fault::Busy { .. } | Fault::Denied | Fault::Crowded) => {
                let is_paced = self.refused(server, &attempt, fault);
                let server = &self.servers[server];
                // The server may be counting open connections, idle ones too.
                is_spent |= !is_paced
                    && server.in_service > server.concurrency.limit()
                    && (attempt.is_trial
                        || (server.concurrency.is_confirmed && (attempt.company == 0 || !self.config.built_in)));
            }
            Fault::Transient => self.failed(server, &attempt, gain),
            _ => {
                // To be denied once more is not to be served at last.
                if fault == Fault::Denied {
                    attempt.job.refusals = 0;
                }
                self.passed(server, &attempt);
                self.servers[server].known_good.take_if(|_| job.work == Work::Check);
                if job.is_item() {
                    self.use_retry(server, job, fault == Fault::Unknown, false);
                }
            }
        }
        self.release(id);
        if is_spent && !self.is_halted() {
            self.retire(id);
        }
    }

    fn interpret(&mut self, id: ServerId, attempt: &Attempt, fault: Fault) -> Fault {
        let server = &mut self.servers[id];
        let job = attempt.job;
        match fault {
            Fault::Crowded | Fault::Unreachable => {
                let has_company = server.active > 0 || server.in_service + server.sockets.opening > 1;
                if has_company && job.refusals < MOST_CROWDED_PASSES { Fault::Crowded } else { Fault::Transient }
            }
            Fault::Denied if server.denies_when_full || job.work == Work::Part => Fault::Denied,
            Fault::Denied if server.ran_alone(attempt) || server.true_denials >= DENIALS_TO_BELIEVE => {
                server.true_denials = server.true_denials.saturating_add(1);
                server.is_isolating &= !job.was_denied;
                Fault::Permanent
            }
            Fault::Denied if job.work == Work::Check => Fault::Permanent,
            Fault::Untrusted => Fault::Permanent,
            fault => fault,
        }
    }

    /// The server did not take the attempt, which uses no retry. Returns whether its pace explains that.
    fn refused(&mut self, id: ServerId, attempt: &Attempt, fault: Fault) -> bool {
        let (now, mut job) = (self.now, attempt.job);
        let retry_after = if let Fault::Busy { retry_after } = fault { retry_after } else { Duration::ZERO };
        let server = &mut self.servers[id];
        server.is_disturbed = true;
        server.health.has_worked |= fault != Fault::Crowded;
        if !retry_after.is_zero() {
            server.health.told_to_wait(now + retry_after);
        }
        let was_probe = server.concurrency.is_probe(attempt.turn);
        let is_suspect = !was_probe
            && (job.strikes > u8::from(server.has_relented) || (job.refusals > 0 && server.pace.is_steady()));
        let is_shunned = server.shuns(&job);
        // A check or a part is of a file that has been served, so the file is not to blame.
        server.has_relented |= !job.is_item();
        if job.work == Work::Check {
            server.health.clear_files(server.next_turn);
        }
        let is_paced =
            !is_suspect && fault != Fault::Crowded && server.pace.refused(attempt, server.next_turn, now) && !was_probe;
        if !is_suspect && !is_paced {
            server.concurrency.is_confirmed |= !retry_after.is_zero() || !job.is_item();
            if server.concurrency.refused(server.active, server.health.quiet_until, now) {
                let limit = server.concurrency.ceiling();
                if fault != Fault::Crowded
                    && retry_after.is_zero()
                    && server.pace.stagger(limit, server.last_download_time)
                {
                    server.concurrency.unsettle();
                } else {
                    self.tell(id, Lesson::Concurrency(limit));
                }
            }
        }
        if job.is_item() {
            let server = &mut self.servers[id];
            job.charge = match fault {
                _ if was_probe || fault == Fault::Crowded => Charge::None,
                Fault::Denied => Charge::Denial,
                _ if retry_after.is_zero() => Charge::Refusal,
                _ => Charge::Deferral,
            };
            if job.refusals == 0 {
                server.refused_files += 1;
                job.refused_since = (now + retry_after).as_secs_f64().ceil() as u32;
            }
            job.refusals = job.refusals.saturating_add(1);
            job.was_denied |= fault == Fault::Denied;
            job.charged_at = server.next_turn;
            // It is asked at once: just before the file's next attempt, it could take the one request
            // that the server allows. After a `Retry-After` that cannot be helped, so they take turns.
            server.owes_check |= job.refusals > 1
                && job.charge != Charge::None
                && (retry_after.is_zero() || job.refusals % 2 == 0)
                && server.known_good.is_some()
                && server.queue.untried() == 0;
            // A run that stops at a failure may start nothing else until it is known whether this is one.
            server.is_isolating |= job.was_denied && self.config.stop_on_error && !server.denies_when_full;
            // At a pace that is a little too quick, every other request is refused, and it could always be this file's.
            if job.refusals > 1
                && job.refusals % 2 == 1
                && retry_after.is_zero()
                && server.pace.learnt().is_some()
                && !was_probe
                && server.health.failures == 0
            {
                server.owes_check = false;
                self.change_queue(id, |queue| queue.again.push_front(Job { charge: Charge::None, ..job }));
            } else {
                let delay = self.delay_after_refusal(id, job).max(retry_after);
                self.requeue_after(delay, id, job);
            }
        }
        self.troubled.insert(id);
        // A server that is serving others is full, not down.
        if attempt.is_trial || (!is_shunned && self.servers[id].active == self.servers[id].silent) {
            self.count_against_server(
                id,
                attempt,
                if fault == Fault::Crowded { WaitReason::Down } else { WaitReason::Busy },
            );
        } else if !is_shunned && retry_after.is_zero() {
            self.servers[id].health.failures = self.servers[id].health.failures.saturating_add(1);
        }
        is_paced
    }

    fn deferred_too_long(&mut self, id: ServerId, attempt: &Attempt) {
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

    /// It may be the file's fault, or the start of an outage.
    fn failed(&mut self, id: ServerId, attempt: &Attempt, gain: Gain) {
        let mut job = attempt.job;
        let health = &self.servers[id].health;
        if job.work == Work::Part {
            return;
        }
        if job.work == Work::Check {
            self.servers[id].health.found_down(self.now);
            return self.count_against_server(id, attempt, WaitReason::Down);
        }
        if gain == Gain::Bytes && self.config.is_persistent() {
            return self.retry_after(Duration::ZERO, id, Job { charge: Charge::None, ..job });
        }
        let is_own_fault = (gain == Gain::Answer && job.was_cut) || (job.failures > 0 && !health.is_cautious());
        if is_own_fault || !health.has_worked || !self.config.is_persistent() {
            // Each such attempt is slow to fail, so the files are not all left to find out for themselves.
            let has_never_answered = !health.has_worked && attempt.is_silent;
            self.use_retry(id, job, true, false);
            if has_never_answered {
                self.count_against_server(id, attempt, WaitReason::Down);
            }
            return;
        }
        job.was_cut |= gain == Gain::Answer;
        (job.charge, job.charged_at) = (Charge::Failure, self.servers[id].next_turn);
        let delay = self.backoff.after(job.failures + 1);
        self.requeue_after(delay, id, job);
        self.count_against_server(id, attempt, WaitReason::Down);
    }

    fn count_against_server(&mut self, id: ServerId, attempt: &Attempt, reason: WaitReason) {
        self.troubled.insert(id);
        let server = &mut self.servers[id];
        let pause = server.health.failed(attempt.is_trial, self.now, &mut self.backoff);
        server.is_disturbed = true;
        let is_serving = server.active > server.silent;
        if server.active == 0 && server.health.troubled_for(self.now) >= self.config.give_up_after {
            self.give_up_server(id, Fault::Transient);
        } else if !is_serving || !pause.is_zero() {
            self.pause(id, pause, reason);
        }
    }

    pub(super) fn pause(&mut self, id: ServerId, length: Duration, reason: WaitReason) {
        self.troubled.insert(id);
        let health = &mut self.servers[id].health;
        health.pause_for(length, reason, self.config.give_up_after, self.now);
        if let Some((until, _)) = health.pause {
            self.timers.set(until, super::timers::Timer::Server(id));
            self.tell(id, Lesson::Pause(until - self.now));
        }
    }
}
