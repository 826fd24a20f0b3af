//! The `timeout` option. Its time passes in slices, each of which begins only when the operation is
//! known to be running, so a blocked event loop uses up one slice at most.

use super::job::Clock;
use super::timers::Timer;
use super::{Command, Operation, Scheduler};

const SLICES: u8 = 8;

impl Scheduler {
    pub(super) fn begin_slice(&mut self, operation: Operation) {
        let Some(timeout) = self.config.timeout else { return };
        let at = self.now.saturating_add(timeout / u32::from(SLICES));
        if let Some(clock) = self.clock(operation).filter(|clock| clock.deadline.is_none() && clock.slices < SLICES) {
            clock.deadline = Some(at);
            self.timers.set(at, Timer::Timeout(operation));
        }
    }

    pub(super) fn end_slice(&mut self, operation: Operation) {
        let Some(clock) = self.clock(operation) else { return };
        *clock = Clock { deadline: None, slices: clock.slices + 1 };
        let is_last = clock.slices == SLICES;
        self.commands.push(if is_last { Command::Expire(operation) } else { Command::Ping(operation) });
    }

    /// No later `Running` starts it again.
    #[inline]
    pub(super) fn stop_clock(&mut self, operation: Operation) {
        if self.config.timeout.is_some()
            && let Some(clock) = self.clock(operation)
            && let Some(at) = std::mem::replace(clock, Clock { deadline: None, slices: SLICES }).deadline
        {
            self.timers.cancel(at, Timer::Timeout(operation));
        }
    }

    fn clock(&mut self, (id, item): Operation) -> Option<&mut Clock> {
        let connection = self.connections.get(id)?;
        match item {
            Some(item) => connection.attempt(item).map(|attempt| &mut attempt.clock),
            None => Some(&mut connection.clock),
        }
    }
}
