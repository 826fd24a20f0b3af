//! The `timeout` option. Its time passes in slices, each of which begins only when the operation is
//! known to be running, so a blocked event loop uses up one slice at most.

use super::Scheduler;
use crate::pool::connections::Connection;
use crate::pool::job::Clock;
use crate::pool::slab::Slab;
use crate::pool::timers::Timer;
use crate::pool::{Command, ConnectionId, Operation};

const SLICES: u8 = 8;

impl Scheduler {
    /// For a connection's opening, verifying or closing, whose command has just been given.
    pub(super) fn time_connection(&mut self, id: ConnectionId) {
        let connection = &mut self.connections[id];
        self.timers.stop((id, None), &mut connection.clock);
        connection.clock = Clock { limit: self.settings.connection_timeout, ..Clock::default() };
        self.commands.extend(self.settings.connection_timeout.map(|_| Command::Ping((id, None))));
    }

    pub(super) fn begin_slice(&mut self, operation: Operation) {
        if let Some(Clock { limit: Some(limit), deadline: deadline @ None, .. }) =
            clock(&mut self.connections, operation)
        {
            let at = self.now.saturating_add(*limit / u32::from(SLICES));
            self.timers.set(*deadline.insert(at), Timer::Timeout(operation));
        }
    }

    pub(super) fn end_slice(&mut self, operation: Operation) {
        let Some(clock) = clock(&mut self.connections, operation) else { return };
        (clock.deadline, clock.slices) = (None, clock.slices + 1);
        let expired = clock.limit.take_if(|_| clock.slices == SLICES);
        self.commands.push(expired.map_or(Command::Ping(operation), |limit| Command::Expire(operation, limit)));
    }

    pub(super) fn stop_clock(&mut self, operation: Operation) {
        if let Some(clock) = clock(&mut self.connections, operation) {
            self.timers.stop(operation, clock);
        }
    }
}

fn clock(connections: &mut Slab<Connection>, (id, item): Operation) -> Option<&mut Clock> {
    let connection = connections.get(id)?;
    match item {
        Some(item) => connection.attempt(item).map(|attempt| &mut attempt.clock),
        None => Some(&mut connection.clock),
    }
}
