//! What a failed attempt teaches about its server, and where its job goes next.

use std::time::Duration;

use super::job::{Attempt, Charge, Job};
use super::timers::Timer;
use super::verdicts::LONGEST_RETRY_AFTER;
use super::{ConnectionId, Gain, ItemId, Lesson, Outcome, Scheduler, ServerId, WaitReason, Work};
use crate::model::Fault;

/// Beyond this many hang-ups, it is the file that the server cannot serve.
const MOST_CROWDED_PASSES: u32 = 3;
/// After this many files in a row were denied with nothing else in flight, a denial is believed.
const DENIALS_TO_BELIEVE: u32 = 3;

impl Scheduler {
    pub(super) fn download_failed(&mut self, id: ConnectionId, item: ItemId, fault: Fault, gain: Gain) {
        let Some(mut attempt) = self.end_attempt(id, item) else { return };
        let server = self.connections[id].server;
        attempt.job.was_declined = fault == Fault::Declined;
        let job = attempt.job;
        let gain = if attempt.has_passed && gain == Gain::Nothing { Gain::Answer } else { gain };
        if gain != Gain::Nothing {
            self.passed(server, &attempt);
        }
        if fault == Fault::Fatal && job.is_item() {
            self.halt(Outcome::ItemFailed(item));
        }
        let mut is_spent = matches!(fault, Fault::Unknown | Fault::Crowded | Fault::Unreachable);
        let meaning = self.interpret(id, &attempt, fault);
        if job.work == Work::Part && gain != Gain::Bytes && !matches!(meaning, Fault::Busy { .. } | Fault::Denied) {
            self.part_failed(server, item);
        }
        match meaning {
            _ if self.is_halted() && job.is_item() => self.give_up(job, None),
            Fault::Busy { retry_after } if retry_after > LONGEST_RETRY_AFTER => {
                self.deferred_too_long(server, &attempt)
            }
            Fault::Busy { .. } | Fault::Denied | Fault::Crowded => is_spent |= self.refused(server, &attempt, meaning),
            Fault::Transient => self.failed(server, &attempt, gain),
            _ => {
                // To be denied once more is not to be served at last.
                if fault == Fault::Denied {
                    attempt.job.refusals = 0;
                }
                self.passed(server, &attempt);
                self.choose_witness_after(server, job, fault);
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

    /// For a failure that is the file's own. Until a file is served, such an answer is all that a check can ask for.
    fn choose_witness_after(&mut self, id: ServerId, job: Job, fault: Fault) {
        let server = &mut self.servers[id];
        if server.has_served {
            server.known_good.take_if(|_| job.work == Work::Check);
        } else if job.is_file() && fault == Fault::Permanent && self.config.built_in {
            server.known_good.get_or_insert(job.item);
        }
    }

    fn interpret(&mut self, id: ConnectionId, attempt: &Attempt, fault: Fault) -> Fault {
        let connection = &self.connections[id];
        let server = &mut self.servers[connection.server];
        let job = attempt.job;
        match fault {
            Fault::Crowded | Fault::Unreachable => {
                let has_company =
                    server.active > 0 || server.sockets.admitted().max(server.in_service + server.sockets.opening) > 1;
                // All that opened before the first hang-up may have had the same, which shows only when they are used.
                let was_never_alive =
                    !connection.has_served && connection.began <= *server.first_hang_up.get_or_insert(self.now);
                if has_company && (was_never_alive || job.refusals < MOST_CROWDED_PASSES) {
                    Fault::Crowded
                } else {
                    Fault::Transient
                }
            }
            Fault::Denied | Fault::Declined => {
                let own = if fault == Fault::Denied { Fault::Permanent } else { Fault::Transient };
                if server.denies_when_full || job.work == Work::Part {
                    return Fault::Denied;
                }
                if server.ran_alone(attempt) || server.true_denials >= DENIALS_TO_BELIEVE {
                    server.true_denials = server.true_denials.saturating_add(1);
                    server.is_isolating &= !job.was_denied;
                    return own;
                }
                if job.work == Work::Check { own } else { Fault::Denied }
            }
            Fault::Untrusted => Fault::Permanent,
            fault => fault,
        }
    }

    /// It may be the file's fault, or the start of an outage.
    fn failed(&mut self, id: ServerId, attempt: &Attempt, gain: Gain) {
        let mut job = attempt.job;
        self.servers[id].is_isolating &= !job.was_denied;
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

    pub(super) fn count_against_server(&mut self, id: ServerId, attempt: &Attempt, reason: WaitReason) {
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
            self.timers.set(until, Timer::Server(id));
            self.tell(id, Lesson::Pause(until - self.now));
        }
    }
}
