//! Which server is served next, for which run, and on which connection.

use super::Scheduler;
use crate::pool::backoff::{FIRST_DELAY, PROMPT};
use crate::pool::connections::Connection;
use crate::pool::job::{Attempt, Job};
use crate::pool::run::{LaneId, Queue};
use crate::pool::timers::Timer;
use crate::pool::{Command, ConnectionId, ItemId, ServerId, Work};

/// So many of the servers that have waited longest are compared for each start.
const CANDIDATES: usize = 64;
/// So many runs get a first file under way where more gain no throughput, or they would wait for others' large files.
const NEWCOMERS: usize = 8;

impl Scheduler {
    /// The server with the fewest downloads goes first, so a slow one cannot gather all the slots.
    pub(super) fn deal(&mut self) {
        loop {
            while let Some(lane) = self.doomed.pop() {
                self.fail_queue_if_given_up(lane);
            }
            let Some(index) = self.least_active() else { return };
            let id = self.runnable[index];
            // It may be listed twice, after a first connection.
            let server = &mut self.servers[id];
            server.is_runnable = true;
            if self.settings.built_in
                && server.line.backlog.due > 0
                && let Some(at) = server.limiter.capacity.watch(server.load.active, self.now)
            {
                self.timers.set(at, Timer::Measure(id));
            }
            if !self.has_slot() {
                // It keeps its place for the next free slot.
                return self.open_for(id);
            }
            if !self.start_next(id) {
                self.servers[id].is_runnable = false;
                self.runnable.remove(index);
                self.open_for(id);
            } else if self.runnable.len() > 1 {
                self.runnable.remove(index);
                self.runnable.push_back(id);
            }
        }
    }

    fn least_active(&self) -> Option<usize> {
        let mut least = None;
        for (index, id) in self.runnable.iter().take(CANDIDATES).enumerate() {
            match self.servers[*id].load.active {
                0 => return Some(index),
                active if least.is_none_or(|(fewest, _)| active < fewest) => least = Some((active, index)),
                _ => {}
            }
        }
        least.map(|(_, index)| index)
    }

    pub(super) fn has_slot(&self) -> bool {
        let (totals, settings) = (&self.totals, &self.settings);
        totals.slots_taken < settings.max
            && totals.active + totals.unheld_saves < settings.max.saturating_add(settings.most_saves)
    }

    /// The lane whose turn it is, if only a connection is needed.
    pub(super) fn next_lane(&mut self, id: ServerId) -> Option<LaneId> {
        let server = &mut self.servers[id];
        let counts_connections = self.is_shared && !self.settings.built_in;
        let slots = if counts_connections { server.fleet.count.max(1) } else { self.settings.max };
        while let Some(lane) = server.line.first()
            && let run = &mut self.runs[self.lanes[lane].queue.run]
            && !run.has_room(slots)
        {
            server.line.leave(&mut self.lanes[lane]);
            run.blocked.push(lane);
        }
        // Redirected jobs still count at home, or they would pile up elsewhere while their URLs expire.
        let lane = if server.load.active + server.line.away < self.settings.max {
            server.line.first()
        } else {
            let has_tried = |backlog: crate::pool::run::Backlog| backlog.due > backlog.untried;
            let may_go = |lane: &LaneId| {
                let queue = &self.lanes[*lane].queue;
                has_tried(queue.backlog()) && self.runs[queue.run].has_room(slots)
            };
            has_tried(server.line.backlog).then(|| server.line.turns().find(may_go)).flatten()
        };
        let for_check = || server.line.lanes.iter().copied().find(|lane| self.lanes[*lane].queue.backlog().waiting > 0);
        let lane = lane.or_else(|| server.is_check_due().then(for_check).flatten())?;
        if self.may_ask(id, 0) {
            return Some(lane);
        }
        let is_newcomer = |lane: &LaneId| {
            let run = &self.runs[self.lanes[*lane].queue.run];
            run.active == 0 && run.has_room(slots)
        };
        let newcomer = self.servers[id].line.turns().take(CANDIDATES).filter(|_| self.is_shared).find(is_newcomer)?;
        self.may_ask(id, NEWCOMERS).then_some(newcomer)
    }

    /// Returns whether there may be more to start.
    fn start_next(&mut self, id: ServerId) -> bool {
        let Some(lane) = self.next_lane(id) else { return false };
        let Some((connection, takes_files)) = self.choose_connection(id) else { return false };
        if self.connections[connection].is_verifiable && self.has_idled(connection) {
            let server = &self.servers[id];
            return (server.fleet.verifying as u64) < server.line.backlog.due.max(1) && self.verify(connection);
        }
        let run = self.lanes[lane].queue.run;
        let job = if takes_files { self.choose_job(lane) } else { self.change_queue(lane, Queue::take_folder) };
        let Some(job) = job else {
            return takes_files && self.servers[id].line.first().is_some_and(|next| next != lane);
        };
        if !self.runs[run].is_halted() {
            self.lanes[lane].has_started = true;
            self.servers[id].line.send_back(lane, &mut self.lanes[lane]);
        }
        let connection = if job.failures > 0 { self.connection_for_retry(id, connection) } else { connection };
        if job.met_idle_connection && !self.connections[connection].is_verifiable && self.has_idled(connection) {
            // It has most likely died in the same way, and cannot be asked.
            self.requeue(id, job, |queue, job| queue.again.push_front(job));
            self.retire(connection);
        } else if self.connections[connection].attempt(job.item).is_none() {
            self.start(connection, job);
        } else if job.is_item() {
            // A part of its last attempt is still ending there, and events could not tell the two apart.
            self.requeue_after(FIRST_DELAY, id, job);
        }
        job.is_item() || self.servers[id].inquiry.is_checking
    }

    /// Whether the connection has been without work, and so may have died unnoticed.
    pub(super) fn has_idled(&self, id: ConnectionId) -> bool {
        let Connection { used_at, server, .. } = self.connections[id];
        used_at < self.servers[server].line.work_since || used_at + PROMPT <= self.now
    }

    /// Whether the server may be sent a request now. If only time is in the way, a timer is set.
    pub(super) fn may_ask(&mut self, id: ServerId, spare: usize) -> bool {
        let has_room =
            self.servers[id].has_room(spare) && self.servers[id].load.active < self.settings.max && !self.is_mute(id);
        let server = &mut self.servers[id];
        let wake_at = match server.breaker.pause() {
            Some((until, _)) => Some(until),
            None if has_room => server.limiter.wait(self.now),
            None => server.limiter.probe_at().filter(|at| *at > self.now),
        };
        if let Some(at) = wake_at {
            self.timers.set(at, Timer::Server(id));
        }
        has_room && wake_at.is_none()
    }

    pub(super) fn asked(&mut self, id: ConnectionId, item: ItemId) {
        let Some(connection) = self.connections.get(id) else { return };
        self.asking.insert((connection.server, self.now, id, item));
        // The wait does not count against `timeout`.
        if let Some(at) = connection.attempt(item).and_then(|attempt| attempt.clock.deadline.take()) {
            self.timers.cancel(at, Timer::Timeout((id, Some(item))));
        }
    }

    /// Before `deal`, since work that is under way goes before new work.
    pub(super) fn allow_further_requests(&mut self) {
        let mut next = self.asking.first().copied();
        while let Some(entry @ (id, _, connection, item)) = next {
            let limiter = &mut self.servers[id].limiter;
            if let Some(at) = limiter.wait(self.now) {
                self.timers.set(at, Timer::Server(id));
                next =
                    self.asking.range((id + 1, Default::default(), 0, ItemId { run: 0, index: 0 })..).next().copied();
                continue;
            }
            if let Some(attempt) = self.connections[connection].attempt(item) {
                self.commands.extend(attempt.clock.limit.map(|_| Command::Ping((connection, Some(item)))));
                limiter.repeated(self.now);
                self.commands.push(Command::Allow(connection, item));
            }
            self.asking.remove(&entry);
            next = self.asking.range(entry..).next().copied();
        }
    }

    /// Many clients dial only when they download. A new one may then be shut out by an idle one that has its share.
    fn connection_for_retry(&self, id: ServerId, in_turn: ConnectionId) -> ConnectionId {
        let fleet = &self.servers[id].fleet;
        let is_proven = |id: &ConnectionId| {
            self.connections[*id].has_served && !(self.connections[*id].is_verifiable && self.has_idled(*id))
        };
        (fleet.is_disturbed && !self.settings.built_in)
            .then(|| fleet.shares.ready().find(is_proven))
            .flatten()
            .unwrap_or(in_turn)
    }

    /// Also says whether the connection is under its share of the files.
    fn choose_connection(&mut self, id: ServerId) -> Option<(ConnectionId, bool)> {
        let server = &mut self.servers[id];
        if self.census.begun > 1
            && let Some(connection) = server.fleet.shares.ready().next_back()
        {
            // The most used, so that those which are not needed stay idle and close.
            return Some((connection, true));
        }
        if let Some(connection) = server.fleet.shares.least_used() {
            let is_even = self.is_even && server.fleet.shared.is_empty();
            let (waiting, unopened) = (server.line.backlog.waiting - server.line.backlog.folders, server.unopened());
            return Some((connection, !is_even || server.fleet.shares.has_room(waiting, unopened)));
        }
        if server.fleet.shared.is_empty() {
            return None;
        }
        // Slots on a shared socket are all alike, so none has to wait for its turn. At first some work is
        // kept for the sockets that opened along with this one.
        let coming = if server.inquiry.has_served { 0 } else { server.sockets.opening() };
        let sockets = (server.fleet.count + coming).max(1);
        // Spread out from the first request on, so that every socket's own window starts to grow.
        let most = self.demand(id).min(self.servers[id].limiter.limit()).div_ceil(sockets);
        self.least_loaded(id, |connection| connection.attempts.len() < most).map(|connection| (connection, true))
    }

    pub(super) fn least_loaded(&self, id: ServerId, suits: impl Fn(&Connection) -> bool) -> Option<ConnectionId> {
        let is_free =
            |id: &ConnectionId| self.connections[*id].has_room(self.is_shared) && suits(&self.connections[*id]);
        self.servers[id]
            .fleet
            .shared
            .iter()
            .copied()
            .filter(is_free)
            .min_by_key(|id| self.connections[*id].attempts.len())
    }

    #[inline(always)]
    pub(super) fn start(&mut self, id: ConnectionId, mut job: Job) {
        job.met_idle_connection = !self.settings.built_in && self.has_idled(id);
        let connection = &mut self.connections[id];
        let (server, run) = (&mut self.servers[connection.server], &mut self.runs[job.item.run]);
        if let Some(place) = connection.place {
            server.fleet.shares.occupy(place, job.is_file());
        }
        let (request, is_test) = server.start(self.now);
        server.load.listings += usize::from(job.work == Work::Folder);
        if job.work == Work::Check {
            let inquiry = &mut server.inquiry;
            (inquiry.is_checking, inquiry.owes_check, inquiry.checked_at) = (true, false, request.turn);
        }
        if is_test && !self.settings.built_in {
            self.timers.set(server.breaker.put_on_probation(&request), Timer::Server(connection.server));
        }
        run.active += 1;
        self.totals.active += 1;
        self.totals.slots_taken += 1;
        self.commands.push(Command::Start(id, job.item, job.work));
        if run.settings.timeout.is_some() {
            self.commands.push(Command::Ping((id, Some(job.item))));
        }
        connection.attempts.push(Attempt::new(job, request, run.settings.timeout));
    }
}
