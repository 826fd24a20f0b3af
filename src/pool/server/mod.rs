//! All that the pool knows of one server. It outlasts the runs.

mod blame;
mod breaker;
mod limiter;
mod line;
mod request;
mod shares;
mod sockets;

use std::time::Duration;

use super::{ItemId, Lesson, PoolSettings};
use blame::Record;
pub use blame::{Blame, Case, Charge, Evidence, Hearing, History, LONGEST_RETRY_AFTER, Verdict, is_late};
use breaker::Breaker;
use limiter::Limiter;
pub use limiter::Pushback;
use line::Line;
pub use request::{Request, Turn};
pub use sockets::Refusal;
use sockets::{Fleet, Sockets};

/// A file that more connections could help with.
pub struct LargeFile {
    pub item: ItemId,
    pub left: u64,
    pub wanted_parts: usize,
    pub running_parts: usize,
    pub failed_parts: usize,
}

/// The requests that are under way.
#[derive(Default)]
pub struct Load {
    pub active: usize,
    /// Those that have gone quiet, which other servers do not wait for.
    pub silent: usize,
    /// Those of them that are streams, and may be waiting for their readers.
    pub stalled: usize,
    pub listings: usize,
    pub next_turn: Turn,
    pub large_files: Vec<LargeFile>,
}

/// Requests that are made only to learn who is at fault.
#[derive(Default)]
pub struct Inquiry {
    /// Whether the server has given a file, and whether the engine has one that a check can ask for.
    pub has_served: bool,
    pub can_check: bool,
    /// Whether it can ask for a folder instead. That shows that the server is up, and nothing of its limits on files.
    pub can_list: bool,
    pub checked_at: Turn,
    pub is_checking: bool,
    pub owes_check: bool,
    /// A denied file waits to be asked for alone.
    pub is_isolating: bool,
    pub first_hang_up: Option<Duration>,
}

impl Inquiry {
    pub fn give_up_checks(&mut self) {
        (self.can_check, self.can_list) = (false, false);
    }
}

pub struct Server {
    pub line: Line,
    pub load: Load,
    pub fleet: Fleet,
    pub sockets: Sockets,
    pub limiter: Limiter,
    pub breaker: Breaker,
    pub record: Record,
    pub inquiry: Inquiry,
    /// When the file that it last refused is due again.
    pub refused_until: Duration,
    /// When it is to be forgotten, while it is unused.
    pub forget_at: Option<Duration>,
    /// It had to give up its connections to others, because it had not answered.
    pub is_unresponsive: bool,
    pub is_runnable: bool,
}

impl Server {
    pub fn new(pool: &PoolSettings) -> Self {
        Self {
            line: Line::default(),
            load: Load { next_turn: 1, ..Load::default() },
            fleet: Fleet::default(),
            sockets: Sockets::new(pool),
            limiter: Limiter::new(pool),
            breaker: Breaker::default(),
            record: Record::default(),
            inquiry: Inquiry::default(),
            refused_until: Duration::ZERO,
            forget_at: None,
            is_unresponsive: false,
            is_runnable: false,
        }
    }

    /// Whether its limits allow one more request, apart from the time. `spare` may go beyond what pays.
    pub fn has_room(&self, spare: usize) -> bool {
        self.load.active < self.limiter.accepted().min(self.limiter.limit().saturating_add(self.load.stalled + spare))
            && !self.breaker.is_on_trial()
            && !(self.inquiry.is_isolating && self.load.active > 0)
    }

    /// The connections that are yet to open and already have a share kept for them.
    pub fn unopened(&self) -> usize {
        if self.fleet.is_disturbed || self.breaker.is_cautious() {
            return 0;
        }
        self.sockets.limit().min(self.line.total.try_into().unwrap_or(usize::MAX)).saturating_sub(self.fleet.count)
    }

    pub fn is_unused(&self) -> bool {
        let Line { backlog, away, parked, .. } = self.line;
        self.sockets.open() + self.sockets.opening() + away == 0 && backlog.waiting + parked == 0
    }

    pub fn is_check_due(&self) -> bool {
        let Inquiry { owes_check, is_checking, can_check, .. } = self.inquiry;
        owes_check && !is_checking && can_check && self.line.backlog.waiting > 0
    }

    /// Whether the file has been refused so often that one more time says nothing of the server.
    pub fn suspects(&self, history: &History) -> bool {
        let has_found_pace = self.limiter.is_paced() && self.record.has_served_many() && !self.breaker.is_failing();
        history.strikes > u8::from(self.record.refuses_healthy_files())
            || (history.refusals > 0 && (has_found_pace || self.limiter.is_pace_steady()))
    }

    /// Also tells whether the request tests a limit or an outage.
    pub fn start(&mut self, now: Duration) -> (Request, bool) {
        let Load { next_turn: turn, active: company, .. } = self.load;
        (self.load.next_turn, self.load.active) = (turn + 1, company + 1);
        let mut request = Request {
            turn,
            started_at: now,
            company,
            served_before: 0,
            paced_at: None,
            is_trial: self.breaker.started(),
        };
        let is_probe = self.limiter.started(&mut request);
        (request, is_probe || request.is_trial)
    }

    /// The server took the request on.
    pub fn served(&mut self, request: &Request, history: &History, now: Duration) -> Option<Lesson> {
        if history.refusals > 0 || history.overloaded_at.is_some() {
            self.limiter.confirm();
            self.inquiry.is_isolating &= !history.was_denied;
        }
        self.record.served(history);
        self.still_serving(request);
        self.limiter.served(request, self.record.refuses_healthy_files(), now)
    }

    pub fn still_serving(&mut self, request: &Request) {
        self.record.still_serving(request.turn);
        if self.breaker.served() {
            self.record.end_outage(self.load.next_turn);
        }
    }

    /// Acts on whatever time has made due.
    pub fn wake(&mut self, now: Duration) {
        if let Some(turn) = self.breaker.wake(now) {
            self.limiter.tolerated(turn, now);
        }
        if !self.breaker.is_cautious() {
            self.limiter.wake(now);
        }
    }
}
