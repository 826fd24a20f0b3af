//! What a failed attempt teaches about its server, and where its job goes next.

use std::time::Duration;

use super::Scheduler;
use crate::model::Fault;
use crate::pool::job::{Attempt, Job};
use crate::pool::run::Phase;
use crate::pool::server::{Blame, Case, Charge, History, Pushback};
use crate::pool::timers::Timer;
use crate::pool::{ConnectionId, Gain, ItemId, Lesson, Outcome, ServerId, WaitReason, Work};

impl Scheduler {
    pub(super) fn download_failed(&mut self, id: ConnectionId, item: ItemId, fault: Fault, gain: Gain) {
        if self.runs.get(item.run).is_none_or(|run| run.phase >= Phase::Aborted) {
            return self.drop_attempt(id, item);
        }
        let Some(mut attempt) = self.end_attempt(id, item) else { return };
        let (server, job) = (self.connections[id].server, attempt.job);
        if attempt.is_evicted {
            if job.is_item() {
                self.requeue(server, job, |queue, job| queue.again.push_front(job));
            }
            return self.release(id);
        }
        let gain = if attempt.has_passed && gain == Gain::Nothing { Gain::Answer } else { gain };
        if gain != Gain::Nothing {
            self.passed(server, &attempt);
        }
        if fault == Fault::Fatal && job.is_item() {
            self.halt(item.run, Outcome::ItemFailed(item.index));
        }
        let case = self.case_of(id, &attempt, fault, gain);
        if self.servers[server].record.disproves_overload(&case) {
            self.servers[server].limiter.lift();
        }
        let blame = self.servers[server].record.blame(&case);
        if job.work == Work::Part
            && gain != Gain::Bytes
            && !matches!(blame, Blame::Load(Charge::Refusal | Charge::Deferral | Charge::Denial))
        {
            self.part_failed(server, item);
        }
        if !matches!(blame, Blame::Load(_)) {
            self.servers[server].inquiry.is_isolating &= !job.history.was_denied;
        }
        let mut is_spent = matches!(fault, Fault::Crowded | Fault::Unreachable);
        match blame {
            _ if self.runs[item.run].is_halted() && job.is_item() => self.give_up(job, None),
            Blame::Postponement => self.postponed(server, &attempt),
            Blame::Load(charge) => is_spent |= self.refused(server, &attempt, fault, charge),
            Blame::Link => self.retry_after(Duration::ZERO, server, Job { history: uncharged(job.history), ..job }),
            Blame::Unsure => self.suspect(server, &attempt, gain),
            Blame::Overload => self.overloaded(server, &attempt),
            Blame::File { may_pass: true } if fault != Fault::Unknown => {
                self.use_retry(server, job, true, false);
                // Each such attempt is slow to fail, so the files are not all left to find out for themselves.
                if !case.has_server_worked && attempt.is_silent {
                    self.count_against_server(server, &attempt, WaitReason::Down);
                }
            }
            Blame::File { may_pass } => {
                // To be denied once more is not to be served at last.
                attempt.job.history.refusals *= u32::from(fault != Fault::Denied);
                self.answered_for_good(server, &attempt, fault);
                if job.is_item() {
                    self.use_retry(server, job, may_pass, false);
                }
            }
        }
        if fault == Fault::Unknown {
            self.distrust(id);
        }
        self.release(id);
        if is_spent && !self.is_finishing() {
            self.retire(id);
        }
    }

    fn case_of(&mut self, id: ConnectionId, attempt: &Attempt, fault: Fault, gain: Gain) -> Case {
        let (connection, Attempt { job, request, .. }) = (&self.connections[id], attempt);
        let server = &mut self.servers[connection.server];
        let sockets = server.sockets.admitted().max(server.fleet.count + server.sockets.opening());
        // All that opened before the first hang-up may have had the same, which shows only when they are used.
        let was_never_alive = matches!(fault, Fault::Crowded | Fault::Unreachable)
            && !connection.has_served
            && connection.began <= *server.inquiry.first_hang_up.get_or_insert(self.now);
        Case {
            fault,
            gain,
            work: job.work,
            history: job.history,
            has_used_a_retry: job.failures > 0,
            is_persistent: self.runs[job.item.run].settings.is_persistent(),
            ran_alone: request.company == 0 && server.load.next_turn == request.turn + 1,
            company: request.company,
            has_company: server.load.active > 0 || sockets > 1,
            was_never_alive,
            has_server_worked: server.breaker.has_worked(),
            is_server_in_doubt: server.breaker.is_cautious(),
        }
    }

    /// Such an answer shows that the server is up. Until a file is served, it is all that a check can ask for.
    fn answered_for_good(&mut self, id: ServerId, attempt: &Attempt, fault: Fault) {
        self.passed(id, attempt);
        let inquiry = &mut self.servers[id].inquiry;
        if inquiry.has_served && attempt.job.work == Work::Check {
            inquiry.give_up_checks();
        } else if !inquiry.has_served {
            inquiry.can_check |= attempt.job.is_file() && fault == Fault::Permanent && self.settings.built_in;
        }
    }

    /// It may be the file's fault, or the start of an outage.
    fn suspect(&mut self, id: ServerId, attempt: &Attempt, gain: Gain) {
        let mut job = attempt.job;
        match job.work {
            Work::Part => return,
            Work::Check => self.servers[id].breaker.found_down(self.now),
            _ => {
                job.history.was_cut |= gain == Gain::Answer;
                (job.history.charge, job.history.charged_at) = (Charge::Failure, self.servers[id].load.next_turn);
                let delay = self.backoff.after(job.failures + 1);
                self.requeue_after(delay, id, job);
            }
        }
        self.count_against_server(id, attempt, WaitReason::Down);
    }

    /// As a refusal, it lowers the limit. As a failure, it uses a retry if the limit turns out to be no lower.
    fn overloaded(&mut self, id: ServerId, Attempt { job, request, .. }: &Attempt) {
        let (server, mut job) = (&mut self.servers[id], *job);
        let (history, turn) = (&mut job.history, server.load.next_turn);
        history.charge = if server.limiter.is_probe(request) { Charge::None } else { Charge::Failure };
        (history.charged_at, history.overloaded_at) = (turn, u16::try_from(request.company).ok());
        let pushback = Pushback {
            in_flight: server.load.active,
            is_certain: false,
            may_be_rate: false,
            quiet_until: Duration::ZERO,
        };
        let (_, lesson) = server.limiter.refused(request, pushback, turn, self.now);
        server.fleet.is_disturbed = true;
        self.tell(id, lesson);
        let delay = self.backoff.after(job.failures + 1);
        self.requeue_after(delay, id, job);
    }

    fn postponed(&mut self, id: ServerId, attempt: &Attempt) {
        self.servers[id].breaker.failed(&attempt.request, self.now, &mut self.backoff);
        if attempt.job.is_item() {
            self.give_up(attempt.job, None);
        }
        if self.servers[id].breaker.fails_everything() {
            self.give_up_server(id, Fault::Permanent);
        }
    }

    /// That uses no retry, and it teaches the server's limits. Returns whether the connection is to be closed.
    fn refused(&mut self, id: ServerId, attempt: &Attempt, fault: Fault, charge: Charge) -> bool {
        let (Attempt { job, request, .. }, retry_after) = (attempt, fault.retry_after());
        let (server, is_hang_up) = (&mut self.servers[id], charge == Charge::None);
        self.troubled.insert(id);
        server.fleet.is_disturbed = true;
        if !is_hang_up {
            server.breaker.answered();
        }
        if !retry_after.is_zero() {
            server.breaker.told_to_wait(self.now + retry_after);
        }
        let (was_probe, is_singled_out) = (server.limiter.is_probe(request), server.record.singles_out(&job.history));
        let teaches = was_probe || !server.suspects(&job.history);
        if !job.is_item() {
            server.record.refused_healthy_file();
        }
        if job.work == Work::Check {
            server.record.clear_files(server.load.next_turn);
        }
        let pushback = Pushback {
            in_flight: server.load.active,
            is_certain: !retry_after.is_zero() || !job.is_item(),
            may_be_rate: !is_hang_up,
            quiet_until: server.breaker.quiet_until(),
        };
        let taught = teaches.then(|| server.limiter.refused(request, pushback, server.load.next_turn, self.now));
        let (is_paced, lesson) = taught.unwrap_or_default();
        self.tell(id, lesson);
        if job.is_item() {
            self.put_back(id, *job, fault, if was_probe { Charge::None } else { charge });
        }
        let server = &mut self.servers[id];
        // A server that is serving others is full, not down.
        if request.is_trial || (!is_singled_out && server.load.active == server.load.silent) {
            self.count_against_server(id, attempt, if is_hang_up { WaitReason::Down } else { WaitReason::Busy });
        } else if !is_singled_out && retry_after.is_zero() {
            server.breaker.stumbled();
        }
        // The server may be counting open connections, idle ones too.
        let server = &self.servers[id];
        let may_count_them = request.company == 0 || !self.settings.built_in;
        let is_worth_closing = request.is_trial || (server.limiter.ceiling().is_some() && may_count_them);
        !is_paced && is_worth_closing && server.fleet.count > server.limiter.accepted()
    }

    fn put_back(&mut self, id: ServerId, mut job: Job, fault: Fault, charge: Charge) {
        let (server, retry_after) = (&mut self.servers[id], fault.retry_after());
        server.record.charge(&mut job.history, charge, fault, server.load.next_turn, self.now + retry_after);
        let history = job.history;
        // A run that stops at a failure may start nothing else until it is known whether this is one.
        let must_know = self.runs[job.item.run].settings.stop_on_error && !self.is_shared;
        server.inquiry.is_isolating |= history.was_denied && must_know && !server.record.denies_when_full();
        let (is_repeat, is_odd) = (history.refusals > 1 && charge != Charge::None, history.refusals % 2 == 1);
        // A rate limit refuses whatever comes right behind another request, and that could always be
        // this file. So before it is blamed it gets two in a row.
        let may_be_unlucky = history.strikes > 1 || server.limiter.is_paced();
        if is_repeat && is_odd && may_be_unlucky && retry_after.is_zero() && !server.breaker.is_cautious() {
            return self
                .requeue(id, Job { history: uncharged(history), ..job }, |queue, job| queue.again.push_front(job));
        }
        // The check goes at once: just before the file's next attempt, it could take the one request
        // that the server allows. After a `Retry-After` that cannot be helped, so they take turns.
        let lacks_other_file = is_repeat && server.inquiry.can_check && server.line.backlog.untried == 0;
        server.inquiry.owes_check |= lacks_other_file && (retry_after.is_zero() || !is_odd);
        let delay = self.delay_after_refusal(id, &job).max(retry_after);
        self.servers[id].refused_until = self.now + delay;
        self.requeue_after(delay, id, job);
    }

    fn count_against_server(&mut self, id: ServerId, attempt: &Attempt, reason: WaitReason) {
        self.troubled.insert(id);
        let server = &mut self.servers[id];
        let pause = server.breaker.failed(&attempt.request, self.now, &mut self.backoff);
        server.fleet.is_disturbed = true;
        if server.load.active == 0 && server.breaker.troubled_for(self.now) >= self.settings.give_up_after {
            self.give_up_server(id, Fault::Transient);
        } else if server.load.active == server.load.silent || !pause.is_zero() {
            self.pause(id, pause, reason);
        }
    }

    pub(super) fn pause(&mut self, id: ServerId, length: Duration, reason: WaitReason) {
        self.troubled.insert(id);
        let breaker = &mut self.servers[id].breaker;
        breaker.pause_for(length, reason, self.settings.give_up_after, self.now);
        if let Some((until, _)) = breaker.pause() {
            self.timers.set(until, Timer::Server(id));
            self.tell(id, Some(Lesson::Pause(until - self.now)));
        }
    }
}

fn uncharged(mut history: History) -> History {
    history.charge = Charge::None;
    history
}
