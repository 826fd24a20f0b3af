//! Who gets a connection when `most_connections` are open, and whose is closed to make room.

use std::collections::VecDeque;

use super::connections::State;
use super::{ConnectionId, Scheduler, ServerId};

/// A queue that holds each number once.
#[derive(Default)]
struct Line {
    order: VecDeque<usize>,
    is_in: Vec<bool>,
}

impl Line {
    fn join(&mut self, id: usize) {
        self.is_in.resize(self.is_in.len().max(id + 1), false);
        if !std::mem::replace(&mut self.is_in[id], true) {
            self.order.push_back(id);
        }
    }

    fn pop(&mut self) -> Option<usize> {
        self.order.pop_front().inspect(|id| self.is_in[*id] = false)
    }
}

#[derive(Default)]
pub struct Crowding {
    /// The servers that wait for their first connection, and those that wait for one more.
    shut_out: Line,
    short: Line,
    /// Connections in the order in which they fell idle. Some have found work since.
    idle: Line,
}

impl Scheduler {
    pub(super) fn is_full(&self) -> bool {
        self.open + self.opening >= self.config.most_connections
    }

    pub(super) fn wait_for_room(&mut self, id: ServerId, is_first: bool) {
        // The shares that were kept for more connections go to those that it has.
        if !std::mem::replace(&mut self.servers[id].is_disturbed, true) {
            self.wake(id);
        }
        if !is_first {
            self.crowding.short.join(id);
        } else if self.could_start(id) {
            self.crowding.shut_out.join(id);
        }
    }

    /// Whether more servers wait than connections are on their way out.
    fn lacks_room_for(&self, line: &Line) -> bool {
        line.order.len().min(self.config.max.saturating_sub(self.slots_taken)) > self.open - self.in_service
    }

    /// Whether a connection that has done some work has to make way, so that servers take turns.
    pub(super) fn is_turn_over(&self) -> bool {
        self.is_full() && self.lacks_room_for(&self.crowding.shut_out)
    }

    pub(super) fn fell_idle(&mut self, id: ConnectionId) {
        self.crowding.idle.join(id);
    }

    /// Before `deal`, so that the room goes to those that have waited.
    pub(super) fn admit_waiting_servers(&mut self) {
        while !self.is_full()
            && self.has_slot()
            && let Some(id) = self.crowding.shut_out.pop().or_else(|| self.crowding.short.pop())
        {
            self.open_for(id);
        }
    }

    /// After `deal`, so what is still idle is of no use for now.
    pub(super) fn make_room(&mut self) {
        while self.is_full()
            && self.has_slot()
            && let Some(&id) = self.crowding.idle.order.front()
        {
            let connection = &self.connections[id];
            let is_idle = connection.state == State::InService && connection.is_idle();
            let server = &self.servers[connection.server];
            let is_spare = server.queue.waiting() == 0 && server.active == 0;
            let is_needed =
                self.lacks_room_for(&self.crowding.shut_out) || (is_spare && self.lacks_room_for(&self.crowding.short));
            if is_idle && !is_needed {
                return;
            }
            self.crowding.idle.pop();
            if is_idle {
                self.retire(id);
            }
        }
    }
}
