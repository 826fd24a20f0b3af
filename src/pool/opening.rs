//! How many connections the server admits, and when to ask for the next.

use std::time::Duration;

use super::backoff::{Backoff, LONGEST_RETRY_AFTER};

pub struct Opening {
    /// `max`, until the server shows a lower limit.
    limit: usize,
    /// The most connections that have been open at once. Below this, a connect is a replacement.
    admitted: usize,
    /// While a connect is under way: how many connections were open when it began.
    pending_above: Option<usize>,
    refusals: u32,
    not_before: Duration,
}

impl Opening {
    pub fn new(max: usize) -> Self {
        Self { limit: max, admitted: 0, pending_above: None, refusals: 0, not_before: Duration::ZERO }
    }

    pub fn limit(&self) -> usize {
        self.limit
    }

    pub fn is_pending(&self) -> bool {
        self.pending_above.is_some()
    }

    pub fn not_before(&self) -> Duration {
        self.not_before
    }

    pub fn begin(&mut self, open: usize) {
        self.pending_above = Some(open);
    }

    pub fn cancel(&mut self) {
        self.pending_above = None;
    }

    pub fn succeeded(&mut self) {
        if let Some(open) = self.pending_above.take() {
            self.admitted = self.admitted.max(open + 1);
            self.refusals = 0;
        }
    }

    /// Servers free a slot some time after its connection closes.
    pub fn wait_for_freed_slot(&mut self, now: Duration, backoff: &mut Backoff) {
        if self.not_before <= now {
            self.not_before = now + backoff.after(1);
        }
    }

    /// Returns whether the run can go on.
    pub fn refused(&mut self, open: usize, retry_after: Duration, now: Duration, backoff: &mut Backoff) -> bool {
        let has_worked = self.admitted > 0;
        if has_worked && self.pending_above.take() >= Some(self.admitted) {
            self.limit = self.admitted;
            return true;
        }
        self.pending_above = None;
        self.refusals = self.refusals.saturating_add(1);
        if self.refusals <= backoff.connect_retries(has_worked) {
            self.not_before = now + backoff.after(self.refusals).max(retry_after.min(LONGEST_RETRY_AFTER));
            return true;
        }
        (self.limit, self.admitted, self.refusals) = (open, open, 0);
        open > 0
    }
}
