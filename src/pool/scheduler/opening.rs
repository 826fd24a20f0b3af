//! When connections open, and what a refusal means.

use std::time::Duration;

use super::Scheduler;
use crate::model::Fault;
use crate::pool::backoff::{FIRST_DELAY, PROMPT};
use crate::pool::connections::{Connection, Stage};
use crate::pool::run::LaneId;
use crate::pool::server::{LONGEST_RETRY_AFTER, Refusal};
use crate::pool::timers::Timer;
use crate::pool::{Command, ConnectionId, Lesson, Outcome, ServerId, WaitReason};

/// One shared socket is held back by its window and by slow start. Large or many files gain from this many of them,
/// and a few files from half as many.
const SOCKETS_FOR_MUCH_WORK: usize = 8;
/// A folder is taken for this many while it is listed, so that the logins are done when they are known.
const MANY_FILES: usize = 16;
/// A further connection is given up if it takes this many times as long as the first, and three seconds. A full
/// server may say nothing at all, and files are kept for a connection while it opens.
const OVERDUE_FACTOR: u32 = 5;
/// Retries to replace a connection to a server that has worked, unless `retries` is higher.
const RECONNECT_RETRIES: u32 = 6;

impl Scheduler {
    /// How many attempts the server could have under way.
    pub(super) fn demand(&self, id: ServerId) -> usize {
        let server = &self.servers[id];
        let (load, backlog) = (&server.load, server.line.backlog);
        let in_folders = if load.listings > 0 || backlog.folders > 0 { MANY_FILES - load.listings.min(1) } else { 0 };
        let waiting = usize::try_from(backlog.waiting).unwrap_or(usize::MAX).max(in_folders);
        let free_slots = self.settings.max.saturating_sub(self.totals.slots_taken.max(load.active));
        (load.active + waiting.saturating_add(self.wanted_parts(id)).min(free_slots)).min(server.limiter.accepted())
    }

    fn wanted_connections(&self, id: ServerId) -> usize {
        let (server, demand) = (&self.servers[id], self.demand(id));
        if server.fleet.width > 1 {
            let for_large: usize =
                server.load.large_files.iter().map(|file| 1 + file.running_parts + file.wanted_parts).sum();
            let for_few = demand.div_ceil(2).min(SOCKETS_FOR_MUCH_WORK / 2);
            let for_much = for_large.min(demand).max(demand / MANY_FILES).min(SOCKETS_FOR_MUCH_WORK);
            return for_few.max(for_much).max(demand.div_ceil(server.fleet.width));
        }
        if !server.sockets.has_admitted() && self.settings.built_in {
            // They may turn out to be shared.
            return demand.div_ceil(2).max(demand.min(1));
        }
        // They take a while to open, so they keep ahead of the limit.
        let demand = demand.min(server.limiter.limit().saturating_mul(3).saturating_add(server.load.stalled));
        let keeps_shares = self.is_even && server.line.backlog.waiting > 0;
        demand.max(if keeps_shares { server.fleet.count + server.unopened() } else { 0 })
    }

    pub(super) fn open_for(&mut self, id: ServerId) {
        // A run has a lane for as long as it may start anything.
        while !self.servers[id].line.lanes.is_empty()
            && let Some(not_before) = self.servers[id].sockets.next_opening(self.now)
        {
            let server = &self.servers[id];
            let present = server.fleet.count + server.sockets.opening();
            let is_first = present == 0;
            if present >= self.wanted_connections(id)
                || if is_first { !self.has_slot() } else { server.breaker.is_cautious() }
            {
                return;
            }
            if !is_first && self.must_answer_first(id) {
                return self.release_shares(id);
            }
            // A server that refuses downloads may be counting connections, the closed ones too.
            let not_before =
                not_before.max(server.sockets.cool_at().filter(|_| server.limiter.is_limited()).unwrap_or_default());
            let not_before = not_before.max(server.breaker.pause().map_or(Duration::ZERO, |(until, _)| until));
            if self.now < not_before {
                return self.timers.set(not_before, Timer::Server(id));
            }
            if self.is_full() {
                return self.wait_for_room(id, is_first);
            }

            let (stage, began) = (Stage::Opening, self.now);
            let connection = self.connections.insert(Connection {
                stage,
                server: id,
                holds_slot: is_first,
                began,
                ..Connection::default()
            });
            if let Some(usual) = server.fleet.opening_time.filter(|_| self.settings.built_in && !is_first) {
                self.timers.set(began + (3 * PROMPT).max(usual * OVERDUE_FACTOR), Timer::Overdue(connection, began));
            }
            self.servers[id].sockets.begin_opening();
            self.totals.slots_taken += usize::from(is_first);
            self.totals.opening += 1;
            self.commands.push(Command::Connect(connection, id));
            self.time_connection(connection);
        }
    }

    pub(super) fn end_opening(&mut self, id: ConnectionId) -> ServerId {
        self.stop_clock((id, None));
        let connection = &mut self.connections[id];
        self.totals.slots_taken -= usize::from(std::mem::take(&mut connection.holds_slot));
        self.totals.opening -= 1;
        let server = connection.server;
        self.servers[server].sockets.end_opening();
        self.wake(server);
        server
    }

    pub(super) fn count_as_open(&mut self, id: ConnectionId) {
        self.totals.open += 1;
        self.servers[self.connections[id].server].sockets.count_as_open();
    }

    pub(super) fn overdue(&mut self, id: ConnectionId, began: Duration) {
        let connection = &self.connections[id];
        if connection.stage == Stage::Opening
            && connection.began == began
            && self.servers[connection.server].fleet.count > 0
        {
            self.commands.push(Command::Expire((id, None), self.now - began));
        }
    }

    pub(super) fn connected(&mut self, id: ConnectionId, width: usize) {
        match self.stage(id) {
            Stage::Opening => self.put_in_service(id, width.max(1)),
            Stage::Abandoned => {
                self.count_as_open(id);
                self.close(id, false);
            }
            _ => {}
        }
    }

    fn put_in_service(&mut self, id: ConnectionId, width: usize) {
        let server_id = self.end_opening(id);
        self.count_as_open(id);
        self.totals.in_service += 1;
        let (connection, server) = (&mut self.connections[id], &mut self.servers[server_id]);
        if server.sockets.refusals() > 0 {
            server.line.lanes.iter().for_each(|lane| self.lanes[*lane].failed_connects = 0);
        }
        server.sockets.succeeded();
        if !self.settings.built_in {
            server.breaker.reconnected();
        }
        let fleet = &mut server.fleet;
        (connection.stage, connection.width, connection.used_at) = (Stage::InService, width, self.now);
        (fleet.count, fleet.width) = (fleet.count + 1, width);
        fleet.opening_time = fleet.opening_time.max(Some(self.now - connection.began));
        if width > 1 {
            fleet.shared.push(id);
        } else {
            connection.place = Some(fleet.shares.join(id, fleet.is_disturbed));
        }
        if fleet.count > server.limiter.accepted() && server.limiter.ceiling().is_some() {
            return self.retire(id);
        }
        // The slot that it held while it opened is not for the next server to take.
        if self.settings.built_in && fleet.count == 1 {
            self.runnable.push_front(server_id);
        }
        self.make_ready(id);
        self.fell_idle(id);
        self.tell(server_id, None);
    }

    pub(super) fn resized(&mut self, id: ConnectionId, width: usize) {
        if self.stage(id) == Stage::InService && self.connections[id].place.is_none() {
            let connection = &mut self.connections[id];
            connection.width = width.max(1);
            self.servers[connection.server].fleet.width = connection.width;
        }
    }

    /// It timed out, and may still arrive.
    pub(super) fn connect_abandoned(&mut self, id: ConnectionId) {
        if self.stage(id) == Stage::Opening {
            let server = self.end_opening(id);
            self.connections[id].stage = Stage::Abandoned;
            self.connection_refused(server, Fault::Unknown);
        }
    }

    /// Without a fault, it was never tried.
    pub(super) fn connect_failed(&mut self, id: ConnectionId, fault: Option<Fault>) {
        match self.stage(id) {
            Stage::Opening => {
                let server = self.end_opening(id);
                self.vacate(id);
                fault.into_iter().for_each(|fault| self.connection_refused(server, fault));
                self.plan_to_forget(server);
            }
            Stage::Abandoned => self.vacate(id),
            _ => {}
        }
    }

    fn connection_refused(&mut self, id: ServerId, fault: Fault) {
        let server = &mut self.servers[id];
        let refusals_before = server.sockets.refusals();
        let is_final = match server.sockets.refused(fault, self.now) {
            Refusal::Enough(limit) => return self.tell(id, limit.map(Lesson::Sockets)),
            Refusal::Setback { is_final } => is_final || fault.retry_after() > LONGEST_RETRY_AFTER,
        };
        server.fleet.is_disturbed |= server.sockets.has_admitted();
        let counts = server.sockets.refusals() > refusals_before && !is_final;
        let lanes = self.lanes_of(id);
        lanes.iter().for_each(|lane| self.lanes[*lane].failed_connects += u32::from(counts));
        let is_awaited = !is_final && lanes.iter().any(|lane| self.awaits_server(*lane, fault));
        let server = &mut self.servers[id];
        if is_awaited {
            server.breaker.found_down(self.now);
            server.sockets.forget_passing_limit();
            if !fault.retry_after().is_zero() {
                server.breaker.told_to_wait(self.now + fault.retry_after().min(LONGEST_RETRY_AFTER));
            }
        }
        let (patient, impatient): (Vec<_>, Vec<_>) =
            lanes.iter().partition(|lane| !is_final && self.has_patience(**lane, fault));
        let server = &mut self.servers[id];
        let (open, opening, refusals) = (server.sockets.open(), server.sockets.opening(), server.sockets.refusals());
        if !patient.is_empty() && is_awaited {
            let pause = self.backoff.for_server(FIRST_DELAY, server.breaker.troubled_for(self.now), refusals);
            self.pause(id, pause, if self.is_said_to_be_full(fault) { WaitReason::Busy } else { WaitReason::Down });
        } else if !patient.is_empty() {
            server.sockets.wait_until(self.now + self.backoff.after(refusals).max(fault.retry_after()));
        } else if open > 0 {
            server.sockets.settle(!self.settings.built_in, self.now);
        } else if opening == 0 {
            self.start_server_over(id, fault);
        } else if fault == Fault::Untrusted {
            // One that is still opening may have logged in, and then this is a limit.
            server.sockets.settle(true, self.now);
        }
        if open + opening == 0 {
            impatient.into_iter().for_each(|lane| self.lose_server(lane));
        }
    }

    fn is_said_to_be_full(&self, fault: Fault) -> bool {
        self.settings.built_in && matches!(fault, Fault::Busy { .. })
    }

    /// Whether the lane's run waits for `giveUpAfter`, and not for a number of tries.
    fn awaits_server(&self, lane: LaneId, fault: Fault) -> bool {
        let (server, run) = (&self.servers[self.lanes[lane].server], &self.runs[self.lanes[lane].queue.run]);
        let has_worked =
            if self.settings.built_in { server.breaker.has_worked() } else { server.sockets.has_admitted() };
        server.sockets.open() == 0
            && !matches!(fault, Fault::Untrusted | Fault::Permanent)
            && (self.is_said_to_be_full(fault) || (has_worked && run.settings.is_persistent()))
    }

    fn has_patience(&self, id: LaneId, fault: Fault) -> bool {
        let lane = &self.lanes[id];
        let (server, retries) = (&self.servers[lane.server], self.runs[lane.queue.run].settings.retries);
        let is_replacement = lane.has_started
            || server.sockets.open() > 0
            || server.sockets.cool_at().is_some_and(|at| self.now < at + PROMPT);
        match fault {
            _ if self.awaits_server(id, fault) => server.breaker.troubled_for(self.now) < self.settings.give_up_after,
            Fault::Untrusted | Fault::Permanent => server.sockets.refusals() <= RECONNECT_RETRIES,
            _ if is_replacement => lane.failed_connects <= retries.max(RECONNECT_RETRIES),
            _ => lane.failed_connects <= retries,
        }
    }

    fn lose_server(&mut self, lane: LaneId) {
        let run = self.lanes[lane].queue.run;
        if self.settings.built_in {
            self.give_up_lane(lane);
        } else if !self.runs[run].is_exhausted() {
            self.halt(run, Outcome::ConnectionFailed);
        }
    }
}
