//! A server's connections, and how many it admits.

use std::collections::VecDeque;
use std::time::Duration;

use super::shares::Shares;
use crate::model::{Fault, Traits};
use crate::pool::backoff::RETEST_AFTER;
use crate::pool::{ConnectionId, PoolSettings};

/// The most to an ordinary server, where the user leaves it to us.
const POLITE: usize = 8;
/// Built-in sessions open this many at a time, at first or for each that was admitted.
const TOGETHER: usize = 8;
/// More overflow the queue of connections that some servers have yet to accept: vsftpd's holds 32.
const MOST_AT_ONCE: usize = 24;

/// The connections that are in service.
#[derive(Default)]
pub struct Fleet {
    pub count: usize,
    /// Those that carry one download at a time, and those that carry several.
    pub shares: Shares,
    pub shared: Vec<ConnectionId>,
    /// That of the latest.
    pub width: usize,
    pub verifying: usize,
    /// The longest that one has taken to open.
    pub opening_time: Option<Duration>,
    /// One was lost or something was refused, so shares no longer count on unopened ones.
    pub is_disturbed: bool,
}

#[derive(Default)]
pub struct Sockets {
    most: usize,
    limit: usize,
    /// When the limit is to be tested.
    expires_at: Option<Duration>,
    /// Whether even a limit that the server stated is tested.
    retests: bool,
    /// The most that have been open at once. Below this, a new one is a replacement.
    admitted: usize,
    opens_singly: bool,
    opens_together: bool,
    is_object_store: bool,
    /// Whether the connections that are opening have overlapped.
    have_overlapped: bool,
    /// Whether the next one goes beyond a limit that has expired.
    is_testing: bool,
    /// Connected and not yet closed.
    open: usize,
    opening: usize,
    /// Servers free a slot some time after its connection closes. These are the times.
    cooling: VecDeque<Duration>,
    cool_at: Option<Duration>,
    /// Of first connections or replacements, in a row.
    refusals: u32,
    not_before: Duration,
    /// Whether it has refused a login while others were working, so that its "no" can mean "full".
    refuses_logins_when_full: bool,
}

/// What a refused connection comes to.
pub enum Refusal {
    /// Those that are open will do. With the limit, if one was learnt.
    Enough(Option<usize>),
    /// One was needed. `is_final` if it may not be asked for again.
    Setback { is_final: bool },
}

impl Sockets {
    pub fn new(pool: &PoolSettings) -> Self {
        let most = pool.max.min(if pool.spares_sockets { POLITE } else { pool.max_sockets });
        Self {
            most,
            limit: most,
            opens_singly: !pool.built_in,
            retests: pool.idle_timeout.is_some(),
            ..Self::default()
        }
    }

    pub fn suit(&mut self, traits: Traits) {
        self.opens_together = traits.opens_together;
    }

    /// For an object store. A limit that it has shown still holds.
    pub fn widen(&mut self, pool: &PoolSettings) {
        let most = pool.max.min(pool.max_sockets);
        (self.limit, self.most) = (if self.is_limited() { self.limit } else { most }, most);
        self.is_object_store = true;
    }

    pub fn limit(&self) -> usize {
        self.limit
    }

    pub fn open(&self) -> usize {
        self.open
    }

    pub fn opening(&self) -> usize {
        self.opening
    }

    pub fn refusals(&self) -> u32 {
        self.refusals
    }

    pub fn admitted(&self) -> usize {
        self.admitted
    }

    pub fn has_admitted(&self) -> bool {
        self.admitted > 0
    }

    pub fn is_limited(&self) -> bool {
        self.limit < self.most
    }

    /// Until when the server may be counting one that was closed.
    pub fn cool_at(&self) -> Option<Duration> {
        self.cool_at
    }

    /// From when one more may open, if time is all that it takes.
    pub fn next_opening(&mut self, now: Duration) -> Option<Duration> {
        if self.expires_at.is_some_and(|at| at <= now) {
            self.forget_passing_limit();
        }
        while self.cooling.front().is_some_and(|at| *at <= now) {
            self.cooling.pop_front();
        }
        let first = if self.opens_together { TOGETHER } else { 1 };
        let is_wary = self.opens_singly || self.is_testing || self.refusals > 0;
        let most_at_once = if self.is_object_store { usize::MAX } else { MOST_AT_ONCE };
        let at_once = if is_wary { 1 } else { (self.admitted * (TOGETHER - 1)).clamp(first, most_at_once) };
        let free = self.limit.saturating_sub(self.open + self.opening);
        match self.cooling.front() {
            _ if self.opening >= at_once => None,
            _ if free == 0 => self.expires_at.filter(|_| self.retests),
            Some(at) if free <= self.cooling.len() => Some(self.not_before.max(*at)),
            _ => Some(self.not_before),
        }
    }

    pub fn wait_until(&mut self, time: Duration) {
        self.not_before = time;
    }

    pub fn forget_passing_limit(&mut self) {
        if self.expires_at.take().is_some() {
            (self.limit, self.is_testing) = (self.most, self.retests);
        }
    }

    pub fn begin_opening(&mut self) {
        self.have_overlapped = self.opening > 0;
        self.opening += 1;
    }

    pub fn end_opening(&mut self) {
        self.opening -= 1;
    }

    /// For one that has to be closed, whether or not it is of any use.
    pub fn count_as_open(&mut self) {
        self.open += 1;
    }

    pub fn succeeded(&mut self) {
        self.is_testing &= self.open <= self.admitted;
        (self.admitted, self.refusals) = (self.admitted.max(self.open), 0);
    }

    /// `cool_at` is when the server can be trusted to have noticed.
    pub fn closed(&mut self, cool_at: Option<Duration>) {
        self.open -= 1;
        self.cooling.extend(cool_at);
        self.cool_at = self.cool_at.max(cool_at);
    }

    /// One is closed for being idle. The next is then no replacement, for the limit may have changed.
    pub fn shrink(&mut self) {
        self.admitted = self.admitted.saturating_sub(1).max(1);
    }

    pub fn refused(&mut self, fault: Fault, now: Duration) -> Refusal {
        let is_rejection = matches!(fault, Fault::Untrusted | Fault::Permanent);
        // It may still be counting a connection that was cut. Only a few tries follow, in case the password has changed.
        let is_final = is_rejection && !self.refuses_logins_when_full;
        self.refuses_logins_when_full |= is_rejection && self.open > 0;
        let is_at_new_height = self.has_admitted() && self.open + self.opening >= self.admitted;
        if self.open == 0 || !(is_at_new_height || is_final) {
            // Those that were opening together count as one.
            self.refusals = self.refusals.saturating_add(u32::from(self.opening == 0 || self.refusals == 0));
            return Refusal::Setback { is_final };
        }
        let is_stated = !matches!(fault, Fault::Crowded | Fault::Unreachable | Fault::Transient);
        if self.have_overlapped && !is_stated {
            // Some servers limit only the logins under way, as OpenSSH's MaxStartups does.
            self.opens_singly = true;
            return Refusal::Enough(None);
        }
        self.settle(is_stated, now);
        Refusal::Enough(Some(self.limit))
    }

    /// Makes do with those that there are. A limit that the server never stated may have been a passing fault.
    pub fn settle(&mut self, is_stated: bool, now: Duration) {
        self.limit = (self.open + self.opening).clamp(1, self.most.max(1));
        (self.admitted, self.refusals, self.is_testing) = (self.admitted.min(self.limit), 0, false);
        self.expires_at = (self.retests || !is_stated).then_some(now + RETEST_AFTER);
    }

    /// For a server that has been given up.
    pub fn start_over(&mut self, not_before: Duration) {
        (self.refusals, self.not_before) = (0, not_before);
    }
}
