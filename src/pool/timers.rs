//! The moments at which the scheduler wants to be stepped again.

use std::collections::BTreeSet;
use std::time::Duration;

use super::{ConnectionId, Operation, ServerId};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Timer {
    Timeout(Operation),
    Server(ServerId),
    /// For the opening that began at this time.
    Overdue(ConnectionId, Duration),
    /// Nothing to do but step.
    Step,
}

#[derive(Default)]
pub struct Timers(BTreeSet<(Duration, Timer)>);

impl Timers {
    pub fn set(&mut self, at: Duration, timer: Timer) {
        self.0.insert((at, timer));
    }

    pub fn cancel(&mut self, at: Duration, timer: Timer) {
        self.0.remove(&(at, timer));
    }

    pub fn next(&self) -> Option<Duration> {
        self.0.first().map(|(at, _)| *at)
    }

    pub fn pop_due(&mut self, now: Duration) -> Option<Timer> {
        if self.next()? > now {
            return None;
        }
        self.0.pop_first().map(|(_, timer)| timer)
    }
}
