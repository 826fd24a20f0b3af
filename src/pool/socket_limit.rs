//! How many connections one server admits.

use std::time::Duration;

use crate::model::Fault;

/// Built-in sessions open this many at a time for each that was admitted, so that the usual 8 take two turns.
const GROWTH: usize = 7;
/// More overflow the queue of connections that some servers have yet to accept: vsftpd's holds 32.
const MOST_AT_ONCE: usize = 24;
const FIRST_TOGETHER: usize = 8;
/// A limit that the server never stated may have been a passing fault, and is tested after this.
const UNSTATED_LIMIT_LIFE: Duration = Duration::from_secs(30);

pub struct SocketLimit {
    most: usize,
    limit: usize,
    expires_at: Option<Duration>,
    /// The most that have been open at once. Below this, a new one is a replacement.
    admitted: usize,
    opens_singly: bool,
    pub opens_together: bool,
    /// Whether the connections that are opening have overlapped.
    have_overlapped: bool,
    /// Connected and not yet closed.
    pub open: usize,
    pub opening: usize,
    /// Of first connections or replacements, in a row.
    pub refusals: u32,
    pub not_before: Duration,
    /// Whether it has refused a login while others were working, so that its "no" can mean "full".
    pub refuses_logins_when_full: bool,
}

impl SocketLimit {
    pub fn new(most: usize, opens_singly: bool) -> Self {
        Self {
            most,
            limit: most,
            expires_at: None,
            admitted: 0,
            opens_singly,
            opens_together: false,
            have_overlapped: false,
            open: 0,
            opening: 0,
            refusals: 0,
            not_before: Duration::ZERO,
            refuses_logins_when_full: false,
        }
    }

    pub fn limit(&self) -> usize {
        self.limit
    }

    pub fn admitted(&self) -> usize {
        self.admitted
    }

    pub fn has_admitted(&self) -> bool {
        self.admitted > 0
    }

    pub fn may_open(&mut self, now: Duration) -> bool {
        if self.expires_at.is_some_and(|at| at <= now) {
            self.forget_unstated_limit();
        }
        let first = if self.opens_together { FIRST_TOGETHER } else { 1 };
        let is_wary = self.opens_singly || self.refusals > 0;
        let at_once = if is_wary { 1 } else { (self.admitted * GROWTH).clamp(first, MOST_AT_ONCE) };
        self.opening < at_once && self.open + self.opening < self.limit
    }

    pub fn forget_unstated_limit(&mut self) {
        if self.expires_at.take().is_some() {
            self.limit = self.most;
        }
    }

    pub fn begin(&mut self) {
        self.have_overlapped = self.opening > 0;
        self.opening += 1;
    }

    pub fn succeeded(&mut self) {
        self.admitted = self.admitted.max(self.open);
        self.refusals = 0;
    }

    /// Whether one more would have been more than the server has ever admitted.
    pub fn is_at_new_height(&self) -> bool {
        self.has_admitted() && self.open + self.opening >= self.admitted
    }

    /// Returns whether a limit was learnt.
    pub fn refused_at_height(&mut self, fault: Fault, now: Duration) -> bool {
        let is_stated = !matches!(fault, Fault::Crowded | Fault::Unreachable | Fault::Transient);
        if self.have_overlapped && !is_stated {
            // Some servers limit only the logins under way, as OpenSSH's MaxStartups does.
            self.opens_singly = true;
            return false;
        }
        self.settle(is_stated, now);
        true
    }

    /// Makes do with those that there are.
    pub fn settle(&mut self, is_stated: bool, now: Duration) {
        self.limit = (self.open + self.opening).clamp(1, self.most.max(1));
        self.admitted = self.admitted.min(self.limit);
        self.refusals = 0;
        self.expires_at = (!is_stated).then_some(now + UNSTATED_LIMIT_LIFE);
    }
}
