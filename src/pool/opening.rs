//! When connections open and close.

use std::time::Duration;

use super::backoff::FIRST_DELAY;
use super::connections::State;
use super::job::Clock;
use super::refusals::retry_after;
use super::timers::Timer;
use super::verdicts::LONGEST_RETRY_AFTER;
use super::{Command, ConnectionId, Lesson, Outcome, Scheduler, ServerId, WaitReason};
use crate::model::Fault;

/// One shared socket is held back by its window and by slow start. A few files gain from the first number
/// of them, and large or many files from the second.
const SOCKETS_FOR_A_FEW_FILES: usize = 4;
const SOCKETS_FOR_MUCH_WORK: usize = 8;
const MANY_FILES_FOR_A_SOCKET: usize = 16;
/// A folder is taken for this many files while it is listed, so that the logins are done when they are known.
const FILES_IN_A_FOLDER: usize = 16;
/// A further connection is given up if it takes this many times as long as the first, and this long. A full
/// server may say nothing at all, and files are kept for a connection while it opens.
const OVERDUE_FACTOR: u32 = 5;
const SOONEST_OVERDUE: Duration = Duration::from_secs(3);
/// Retries to replace a connection to a server that has worked, unless `retries` is higher.
const RECONNECT_RETRIES: u32 = 6;

impl Scheduler {
    /// How many attempts the server could have under way.
    pub(super) fn demand(&self, id: ServerId) -> usize {
        let server = &self.servers[id];
        let waiting = usize::try_from(server.queue.waiting()).unwrap_or(usize::MAX);
        let waiting = waiting.max(
            usize::from(server.listings > 0 || server.queue.has_folders())
                * (FILES_IN_A_FOLDER - server.listings.min(1)),
        );
        let free_slots = self.config.max.saturating_sub(self.slots_taken.max(server.active));
        (server.active + waiting.saturating_add(self.wanted_parts(id)).min(free_slots)).min(server.concurrency.limit())
    }

    fn wanted_connections(&self, id: ServerId) -> usize {
        let server = &self.servers[id];
        let demand = self.demand(id);
        if server.width > 1 {
            let for_large: usize =
                server.large_files.iter().map(|file| 1 + file.running_parts + file.wanted_parts).sum();
            let for_few = demand.div_ceil(2).min(SOCKETS_FOR_A_FEW_FILES);
            let for_much = for_large.min(demand).max(demand / MANY_FILES_FOR_A_SOCKET).min(SOCKETS_FOR_MUCH_WORK);
            return for_few.max(for_much).max(demand.div_ceil(server.width));
        }
        if !server.sockets.has_admitted() && self.config.built_in {
            // They may turn out to be shared.
            return demand.div_ceil(2).max(demand.min(1));
        }
        let keeps_shares = self.config.even && server.queue.waiting() > 0;
        demand.max(if keeps_shares { server.in_service + server.unopened() } else { 0 })
    }

    pub(super) fn open_for(&mut self, id: ServerId) {
        loop {
            let server = &mut self.servers[id];
            let (present, not_before) = (server.in_service + server.sockets.opening, server.sockets.not_before);
            if !server.sockets.may_open(self.now) || present >= self.wanted_connections(id) || self.is_halted() {
                return;
            }
            let server = &self.servers[id];
            let is_first = present == 0;
            if is_first && !self.has_slot() || server.health.is_cautious() && !is_first {
                return;
            }
            let not_before = not_before.max(server.health.pause.map_or(Duration::ZERO, |(until, _)| until));
            if self.now < not_before {
                return self.timers.set(not_before, Timer::Server(id));
            }
            if self.is_full() {
                return self.wait_for_room(id, is_first);
            }
            let connection = self.connections.reserve(id);
            self.connections[connection].holds_slot = is_first;
            self.connections[connection].began = self.now;
            if let Some(usual) = self.servers[id].opening_time.filter(|_| self.config.built_in && !is_first) {
                self.timers
                    .set(self.now + SOONEST_OVERDUE.max(usual * OVERDUE_FACTOR), Timer::Overdue(connection, self.now));
            }
            self.slots_taken += usize::from(is_first);
            self.servers[id].sockets.begin();
            self.opening += 1;
            self.commands.push(Command::Connect(connection, id));
        }
    }

    fn end_opening(&mut self, id: ConnectionId) -> ServerId {
        self.stop_clock((id, None));
        let connection = &mut self.connections[id];
        self.slots_taken -= usize::from(std::mem::take(&mut connection.holds_slot));
        self.opening -= 1;
        let server = connection.server;
        self.servers[server].sockets.opening -= 1;
        self.wake(server);
        server
    }

    fn count_as_open(&mut self, id: ConnectionId) {
        self.open += 1;
        self.servers[self.connections[id].server].sockets.open += 1;
    }

    pub(super) fn overdue(&mut self, id: ConnectionId, began: Duration) {
        let connection = &self.connections[id];
        if connection.state == State::Opening
            && connection.began == began
            && self.servers[connection.server].in_service > 0
        {
            self.commands.push(Command::Expire((id, None)));
        }
    }

    /// At the end of the run.
    pub(super) fn stop_opening(&mut self, id: ConnectionId) {
        self.end_opening(id);
        self.connections[id].state = State::Abandoned;
        if self.config.built_in {
            self.count_as_open(id);
            self.close(id, true);
        }
    }

    pub(super) fn connected(&mut self, id: ConnectionId, width: usize) {
        match self.connections.state(id) {
            State::Opening => {
                let server_id = self.end_opening(id);
                self.count_as_open(id);
                self.in_service += 1;
                let (connection, server) = (&mut self.connections[id], &mut self.servers[server_id]);
                server.sockets.succeeded();
                server.opening_time = server.opening_time.max(Some(self.now - connection.began));
                server.in_service += 1;
                if !self.config.built_in {
                    server.health.reconnected();
                }
                (connection.state, connection.width, server.width) = (State::InService, width.max(1), width.max(1));
                if width > 1 {
                    server.shared.push(id);
                } else {
                    connection.place = Some(server.shares.join(id, server.is_disturbed));
                }
                if server.in_service > server.concurrency.limit() && server.concurrency.is_confirmed {
                    return self.retire(id);
                }
                if let Some(place) = connection.place {
                    server.shares.make_ready(place);
                }
                if self.config.built_in {
                    // The slot that it held while it opened is not for the next server to take.
                    if server.in_service == 1 {
                        self.runnable.push_front(server_id);
                    }
                    self.fell_idle(id);
                }
            }
            State::Abandoned => {
                self.count_as_open(id);
                self.close(id, true);
            }
            _ => {}
        }
    }

    pub(super) fn resized(&mut self, id: ConnectionId, width: usize) {
        if self.connections.state(id) == State::InService && self.connections[id].place.is_none() {
            let connection = &mut self.connections[id];
            connection.width = width.max(1);
            self.servers[connection.server].width = connection.width;
        }
    }

    /// Without a fault, it timed out and may still arrive.
    pub(super) fn connect_failed(&mut self, id: ConnectionId, fault: Option<Fault>) {
        let before = self.connections.state(id);
        if !matches!(before, State::Opening | State::Abandoned) {
            // It failed just as it was told to close.
            return self.closed(id, None);
        }
        let server = (before == State::Opening).then(|| self.end_opening(id));
        match fault {
            Some(_) => self.connections.vacate(id),
            None => self.connections[id].state = State::Abandoned,
        }
        if let Some(server) = server.filter(|_| !self.is_halted()) {
            self.connection_refused(server, fault.unwrap_or(Fault::Unknown));
        }
    }

    fn connection_refused(&mut self, id: ServerId, fault: Fault) {
        let (now, config) = (self.now, &self.config);
        let server = &mut self.servers[id];
        let sockets = &mut server.sockets;
        let is_refusal = matches!(fault, Fault::Untrusted | Fault::Permanent);
        // It may still be counting a connection that was cut. Only a few tries follow, in case the password has changed.
        let is_final = is_refusal && !sockets.refuses_logins_when_full;
        sockets.refuses_logins_when_full |= is_refusal && sockets.open > 0;
        if sockets.open > 0 && (sockets.is_at_new_height() || is_final) {
            if sockets.refused_at_height(fault, now) {
                let limit = sockets.limit();
                self.tell(id, Lesson::Sockets(limit));
            }
            return;
        }
        server.is_disturbed |= sockets.has_admitted();
        // Those that were opening together count as one.
        sockets.refusals = sockets.refusals.saturating_add(u32::from(sockets.opening == 0 || sockets.refusals == 0));
        let retry_after = retry_after(fault);
        let is_busy = config.built_in && matches!(fault, Fault::Busy { .. });
        let has_worked = if config.built_in { server.health.has_worked } else { sockets.has_admitted() };
        let is_awaited = sockets.open == 0 && !is_refusal && (is_busy || (has_worked && config.is_persistent()));
        let retries = if sockets.has_admitted() { config.retries.max(RECONNECT_RETRIES) } else { config.retries };
        let retries = if is_refusal { RECONNECT_RETRIES } else { retries };
        if is_awaited {
            server.health.found_down(now);
            sockets.forget_unstated_limit();
            if !retry_after.is_zero() {
                server.health.told_to_wait(now + retry_after.min(LONGEST_RETRY_AFTER));
            }
        }
        let so_far = server.health.troubled_for(now);
        let has_patience = if is_awaited { so_far < config.give_up_after } else { sockets.refusals <= retries };
        if !has_patience || is_final || retry_after > LONGEST_RETRY_AFTER {
            if sockets.open > 0 {
                sockets.settle(!config.built_in, now);
            } else if sockets.opening == 0 {
                self.lose_server(id, fault);
            } else if fault == Fault::Untrusted {
                // One that is still opening may have logged in, and then this is a limit.
                sockets.settle(true, now);
            }
        } else if is_awaited {
            let pause = self.backoff.for_server(FIRST_DELAY, so_far, sockets.refusals);
            self.pause(id, pause, if is_busy { WaitReason::Busy } else { WaitReason::Down });
        } else {
            sockets.not_before = now + self.backoff.after(sockets.refusals).max(retry_after);
        }
    }

    fn lose_server(&mut self, id: ServerId, fault: Fault) {
        if self.config.built_in {
            self.give_up_server(id, fault);
        } else if !self.is_exhausted() {
            self.halt(Outcome::ConnectionFailed);
        }
    }

    fn leave_service(&mut self, id: ConnectionId) {
        let connection = &mut self.connections[id];
        if connection.state != State::InService {
            return;
        }
        let server = &mut self.servers[connection.server];
        connection.state = State::Retiring;
        server.in_service -= 1;
        self.in_service -= 1;
        match connection.place.take() {
            Some(place) => {
                server.shares.leave(place).into_iter().for_each(|moved| self.connections[moved].place = Some(place))
            }
            None => server.shared.retain(|other| *other != id),
        }
    }

    /// Takes a connection out of service in mid-run.
    pub(super) fn retire(&mut self, id: ConnectionId) {
        if self.connections.state(id) == State::InService {
            self.servers[self.connections[id].server].is_disturbed = true;
            self.leave_service(id);
            self.release(id);
        }
    }

    pub(super) fn close(&mut self, id: ConnectionId, retired: bool) {
        if retired {
            self.leave_service(id);
        } else if self.connections[id].state == State::InService {
            // Nothing is dealt any more, so the shares need no mending.
            self.in_service -= 1;
        }
        while let Some(job) = self.connections[id].attempts.last().map(|attempt| attempt.job) {
            self.end_attempt(id, job.item);
            self.connections[id].interrupted.extend(job.is_file().then_some(job.item));
        }
        let connection = &mut self.connections[id];
        (connection.state, connection.clock) = (State::Closing { retired }, Clock::default());
        self.commands.push(Command::Close(id));
    }

    pub(super) fn closed(&mut self, id: ConnectionId, failure: Option<Outcome>) {
        let State::Closing { retired } = self.connections.state(id) else { return };
        self.stop_clock((id, None));
        let server = self.connections[id].server;
        self.connections.vacate(id);
        self.open -= 1;
        let sockets = &mut self.servers[server].sockets;
        sockets.open -= 1;
        if !retired {
            self.first_failure = self.first_failure.or(failure);
        } else if !self.config.built_in && sockets.not_before <= self.now {
            // Servers free a slot some time after its connection closes. An error of that `close`
            // is ignored: a dead connection often fails to close, and its error has been dealt with.
            sockets.not_before = self.now + self.backoff.after(1);
        }
        self.wake(server);
    }
}
