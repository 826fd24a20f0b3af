//! Who gets a connection when `most_connections` are open, and whose is closed to make room.

use std::collections::VecDeque;

use super::Scheduler;
use crate::pool::backoff::PROMPT;
use crate::pool::connections::Stage;
use crate::pool::{Command, ConnectionId, ServerId};

/// A queue that holds each number once.
#[derive(Default)]
struct Waiting {
    order: VecDeque<usize>,
    is_in: Vec<bool>,
}

impl Waiting {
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
    shut_out: Waiting,
    short: Waiting,
    /// Those that had to give way, and get what the others leave.
    unresponsive: Waiting,
    /// Connections that have been silent. Some have answered since.
    silent: Waiting,
    /// Connections in the order in which they fell idle. Some have found work since.
    idle: Waiting,
}

impl Crowding {
    pub fn note_silent(&mut self, id: ConnectionId) {
        self.silent.join(id);
    }
    pub fn note_idle(&mut self, id: ConnectionId) {
        self.idle.join(id);
    }
}

impl Scheduler {
    pub(super) fn is_full(&self) -> bool {
        self.totals.open + self.totals.opening >= self.settings.most_connections
    }

    /// The shares that were kept for more connections go to those that the server has.
    pub(super) fn release_shares(&mut self, id: ServerId) {
        if !std::mem::replace(&mut self.servers[id].fleet.is_disturbed, true) {
            self.wake(id);
        }
    }

    pub(super) fn wait_for_room(&mut self, id: ServerId, is_first: bool) {
        self.release_shares(id);
        if self.servers[id].is_unresponsive && !self.servers[id].breaker.has_worked() {
            if is_first && self.next_lane(id).is_some() {
                self.crowding.unresponsive.join(id);
            }
        } else if !is_first {
            self.crowding.short.join(id);
        } else if self.next_lane(id).is_some() {
            self.crowding.shut_out.join(id);
        }
    }

    /// Whether more servers wait than connections are on their way out.
    fn lacks_room_for(&self, line: &Waiting) -> bool {
        line.order.len().min(self.settings.max.saturating_sub(self.totals.slots_taken))
            > self.totals.open - self.totals.in_service
    }

    /// Whether a connection that has done some work has to make way, so that servers take turns.
    pub(super) fn is_turn_over(&self) -> bool {
        self.is_full() && self.lacks_room_for(&self.crowding.shut_out)
    }

    /// Before `deal`, so that the room goes to those that have waited.
    pub(super) fn admit_waiting_servers(&mut self) {
        while !self.is_full()
            && self.has_slot()
            && let Some(id) = self
                .crowding
                .shut_out
                .pop()
                .or_else(|| self.crowding.short.pop())
                .or_else(|| self.crowding.unresponsive.pop())
        {
            // Its own files may be waiting for those that it has sent to a server behind it.
            if self.next_lane(id).is_some() || self.wanted_parts(id) > 0 {
                self.open_for(id);
            }
        }
    }

    /// After `deal`, so what is still idle is of no use for now.
    pub(super) fn make_room(&mut self) {
        while self.is_full()
            && self.has_slot()
            && let Some(&id) = self.crowding.idle.order.front()
        {
            let connection = &self.connections[id];
            let is_idle = connection.stage == Stage::InService && connection.is_idle();
            let server = &self.servers[connection.server];
            let is_spare = server.line.backlog.waiting == 0 && server.load.active == 0;
            let Crowding { shut_out, short, unresponsive, .. } = &self.crowding;
            let is_needed = self.lacks_room_for(shut_out)
                || self.lacks_room_for(unresponsive)
                || (is_spare && self.lacks_room_for(short));
            if is_idle && !is_needed {
                break;
            }
            self.crowding.idle.pop();
            if is_idle {
                self.retire(id);
            }
        }
        while self.is_full()
            && (self.lacks_room_for(&self.crowding.shut_out) || self.is_a_working_server_short())
            && let Some(id) = self.crowding.silent.pop()
        {
            self.evict(id);
        }
    }

    fn is_a_working_server_short(&self) -> bool {
        let short = &self.crowding.short;
        self.lacks_room_for(short) && short.order.front().is_some_and(|id| self.servers[*id].breaker.has_worked())
    }

    /// Whether it is one of several servers, and has answered nothing though it has had time.
    pub(super) fn is_mute(&self, id: ServerId) -> bool {
        self.servers[id].load.silent > 0 && !self.servers[id].breaker.has_worked() && self.servers.len() > 1
    }

    /// Whether the server gets no further connection until it has answered.
    pub(super) fn must_answer_first(&self, id: ServerId) -> bool {
        let is_scarce =
            self.totals.open + self.totals.opening > self.settings.most_connections / 2 && self.servers.len() > 1;
        self.is_mute(id) || (is_scarce && !self.servers[id].breaker.has_worked())
    }

    /// Takes a silent connection from a server that has never answered. That is held against nobody.
    fn evict(&mut self, id: ConnectionId) {
        let connection = &mut self.connections[id];
        let server = &mut self.servers[connection.server];
        let has_answered =
            server.breaker.has_worked() || connection.attempts.iter().any(|attempt| attempt.is_streaming);
        if has_answered || self.now < connection.began + PROMPT {
            return;
        }
        server.is_unresponsive = true;
        if connection.stage == Stage::Opening {
            self.end_opening(id);
            self.count_as_open(id);
            return self.close(id, false);
        }
        for attempt in &mut connection.attempts {
            attempt.is_evicted = true;
            self.commands.push(Command::Cancel(id, attempt.job.item));
        }
        self.retire(id);
    }
}
