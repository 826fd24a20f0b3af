//! The moments at which the scheduler wants to be stepped again.

use std::collections::BTreeSet;
use std::time::Duration;

use super::job::Clock;
use super::{ConnectionId, Operation, RunId, ServerId};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Timer {
    Timeout(Operation),
    Server(ServerId),
    /// For the opening that began at this time.
    Overdue(ConnectionId, Duration),
    Idle(ConnectionId),
    Measure(ServerId),
    Forget(ServerId),
    /// Jobs of the run that are held back for this server may be due.
    Held(RunId, ServerId),
    /// The run is to be looked at.
    Run(RunId),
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

    /// No later `Running` starts the operation's clock again.
    #[inline]
    pub fn stop(&mut self, operation: Operation, clock: &mut Clock) {
        clock.limit = None;
        if let Some(at) = clock.deadline.take() {
            self.cancel(at, Timer::Timeout(operation));
        }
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
