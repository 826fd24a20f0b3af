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
        let Some(attempt) = self.end_attempt(id, item) else { return };
        let server = self.connections[id].server;
        let job = attempt.job;
        if gain != Gain::Nothing {
            self.passed(server, &attempt);
        }
        let mut is_spent = matches!(fault, Fault::Unknown | Fault::Crowded | Fault::Unreachable);
        match self.interpret(server, &attempt, fault) {
            _ if self.is_halted() && job.is_item() => self.give_up(job, None),
            Fault::Busy { retry_after } if retry_after > LONGEST_RETRY_AFTER => self.deferred_too_long(server, &attempt),
            fault @ (Fault::Busy { .. } | Fault::Denied | Fault::Crowded) => {
                let is_paced = self.refused(server, &attempt, fault);
                let (connection, server) = (&mut self.connections[id], &self.servers[server]);
                connection.refusals += 1;
                // The server may be counting open connections, idle ones too.
                is_spent |= !is_paced
                    && server.in_service > server.concurrency.limit()
                    && (server.concurrency.is_confirmed || connection.refusals > 1);
            }
            Fault::Transient => self.failed(server, &attempt, gain),
            fault => {
                self.passed(server, &attempt);
                self.servers[server].known_good.take_if(|_| job.work == Work::Check);
                if job.is_item() {
                    self.use_retry(server, job, fault == Fault::Unknown, false);
                }
                if fault == Fault::Fatal && job.is_item() {
                    self.halt(Outcome::ItemFailed(item));
                }
            }
        }
        self.servers[server].health.trial.take_if(|turn| *turn == attempt.turn);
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
        let is_suspect = job.strikes > 0 && server.active > 0 && !was_probe;
        let is_paced = !is_suspect
            && fault != Fault::Crowded
            && server.pace.refused(attempt.company == 0, server.health.failures == 0, now)
            && !was_probe;
        if !is_suspect && !is_paced {
            // A part is of a file that is being served, so the file is not to blame.
            server.concurrency.is_confirmed |= !retry_after.is_zero() || job.work == Work::Part;
            if server.concurrency.refused(attempt.turn, server.active, server.health.quiet_until, now) {
                let limit = server.concurrency.ceiling();
                if limit == 1 && fault != Fault::Crowded {
                    server.pace.stagger(server.last_download_time);
                }
                self.tell(id, Lesson::Concurrency(limit));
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
                job.refused_since = (now + retry_after).as_secs_f64().ceil() as u32;
            }
            job.refusals = job.refusals.saturating_add(1);
            job.was_denied |= fault == Fault::Denied;
            job.charged_at = server.next_turn;
            // A run that stops at a failure may start nothing else until it is known whether this is one.
            server.is_isolating |= job.was_denied && self.config.stop_on_error && !server.denies_when_full;
            let delay = self.delay_after_refusal(id, job).max(retry_after);
            self.requeue_after(delay, id, job);
        }
        self.count_against_server(id, attempt, if fault == Fault::Crowded { WaitReason::Down } else { WaitReason::Busy });
        is_paced
    }

    fn deferred_too_long(&mut self, id: ServerId, attempt: &Attempt) {
        let health = &mut self.servers[id].health;
        health.failed(attempt.turn, self.now, &mut self.backoff);
        let means_all = health.failures >= DEFERRALS_TO_BELIEVE;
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
            return self.count_against_server(id, attempt, WaitReason::Down);
        }
        if gain == Gain::Bytes && self.config.is_persistent() {
            return self.retry_after(Duration::ZERO, id, Job { charge: Charge::None, ..job });
        }
        let is_own_fault = (gain == Gain::Answer && job.was_cut) || (job.failures > 0 && !health.is_cautious());
        if is_own_fault || !health.has_worked || !self.config.is_persistent() {
            return self.use_retry(id, job, true, false);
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
        let pause = server.health.failed(attempt.turn, self.now, &mut self.backoff);
        if attempt.job.work == Work::Check {
            server.health.found_down(self.now);
        }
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
