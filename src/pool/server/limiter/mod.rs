//! How many requests one server gets at once, and how far apart.

mod capacity;
mod concurrency;
mod pace;

use std::time::Duration;

use super::request::{Request, Turn};
use crate::pool::{Lesson, PoolSettings};
use capacity::Capacity;
use concurrency::Concurrency;
use pace::Pace;

/// What came with a refusal.
#[derive(Clone, Copy)]
pub struct Pushback {
    /// The requests that are still under way.
    pub in_flight: usize,
    /// Whether it is known to be the server's doing, and not the file's.
    pub is_certain: bool,
    /// Whether it may be about the rate of requests.
    pub may_be_rate: bool,
    /// The end of a wait that the server named.
    pub quiet_until: Duration,
}

pub struct Limiter {
    concurrency: Concurrency,
    pace: Pace,
    pub capacity: Capacity,
    /// The most that the server has been seen to take at once, and how many it has taken in all.
    proven: usize,
    passes: usize,
    last_duration: Duration,
}

impl Limiter {
    pub fn new(pool: &PoolSettings) -> Self {
        Self {
            concurrency: Concurrency::new(pool.max),
            pace: Pace::new(pool.request_interval),
            // For the user's own connections, the eight rules decide.
            capacity: if pool.built_in { Capacity::new(pool.bytes_per_second) } else { Capacity::unbounded() },
            proven: 0,
            passes: 0,
            last_duration: Duration::ZERO,
        }
    }

    /// How many may be under way now.
    pub fn limit(&self) -> usize {
        self.accepted().min(self.capacity.size())
    }

    /// How many the server takes without refusing, as far as is known.
    pub fn accepted(&self) -> usize {
        self.concurrency.limit()
    }

    pub fn is_limited(&self) -> bool {
        self.concurrency.is_limited()
    }

    /// More connections than this are of no use for now, if that is certain.
    pub fn ceiling(&self) -> Option<usize> {
        self.concurrency.is_confirmed.then(|| self.concurrency.ceiling())
    }

    /// Whether a request beside `in_flight` others would test a limit that may be the doing of bad files.
    pub fn is_in_doubt_at(&self, in_flight: usize) -> bool {
        self.concurrency.is_in_doubt_at(in_flight)
    }

    pub fn has_doubts(&self) -> bool {
        self.concurrency.doubts > 0
    }

    pub fn is_probe(&self, request: &Request) -> bool {
        self.concurrency.is_probe(request.turn)
    }

    pub fn is_paced(&self) -> bool {
        self.pace.learnt().is_some()
    }

    /// Whether requests have been passing at the learnt pace for a while.
    pub fn is_pace_steady(&self) -> bool {
        self.pace.is_steady()
    }

    /// When the next request may go, if that is not yet.
    pub fn wait(&mut self, now: Duration) -> Option<Duration> {
        self.pace.wait(now)
    }

    /// When a higher limit is to be tried, though nothing ends.
    pub fn probe_at(&self) -> Option<Duration> {
        self.concurrency.wake_at()
    }

    pub fn wake(&mut self, now: Duration) {
        if self.probe_at().is_some_and(|at| at <= now) {
            self.concurrency.offer_probe(now);
        }
    }

    pub fn hasten(&mut self, now: Duration) {
        self.concurrency.hasten(now);
    }

    /// Returns whether it is a probe.
    pub fn started(&mut self, request: &mut Request) -> bool {
        request.served_before = self.capacity.served_so_far();
        request.paced_at = self.pace.started(request.started_at);
        self.concurrency.started(request.turn, request.company + 1)
    }

    /// A further request of one that is under way.
    pub fn repeated(&mut self, now: Duration) {
        self.pace.started(now);
    }

    /// A file that was refused has now been served, so the limit is the server's.
    pub fn confirm(&mut self) {
        self.concurrency.is_confirmed = self.concurrency.is_limited();
    }

    /// With `is_trusted`, the server has been seen to refuse a healthy file.
    pub fn served(&mut self, request: &Request, is_trusted: bool, now: Duration) -> Option<Lesson> {
        self.last_duration = now.saturating_sub(request.started_at);
        self.passes = self.passes.saturating_add(1);
        self.proven = self.proven.max(self.passes.min(request.company + 1));
        if !is_trusted {
            self.concurrency.restore(self.proven);
        }
        self.concurrency.passed(request.turn, now);
        self.pace.passed(request, is_trusted).then(|| self.pace.learnt().map(Lesson::Interval)).flatten()
    }

    /// A request has gone unrefused for long enough to count as served.
    pub fn tolerated(&mut self, turn: Turn, now: Duration) {
        self.concurrency.passed(turn, now);
    }

    /// The failures that it was lowered for have turned out to have another cause.
    pub fn lift(&mut self) {
        self.concurrency = Concurrency::new(self.concurrency.max);
    }

    /// Returns whether the pace accounts for it, and what was learnt.
    pub fn refused(
        &mut self,
        request: &Request,
        pushback: Pushback,
        next_turn: Turn,
        now: Duration,
    ) -> (bool, Option<Lesson>) {
        let Pushback { in_flight, is_certain, may_be_rate, quiet_until } = pushback;
        if may_be_rate && self.pace.refused(request, next_turn, now) && !self.is_probe(request) {
            return (true, None);
        }
        self.concurrency.is_confirmed |= is_certain;
        if !self.concurrency.refused(in_flight, quiet_until, now) {
            return (false, None);
        }
        let limit = self.concurrency.ceiling();
        if may_be_rate && quiet_until <= now && self.pace.stagger(limit, self.last_duration) {
            self.concurrency.unsettle();
            return (false, None);
        }
        (false, Some(Lesson::Concurrency(limit)))
    }
}
