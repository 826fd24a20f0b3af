//! Which server is served next, and on which connection.

use std::ops::Range;
use std::time::Duration;

use super::backoff::FIRST_DELAY;
use super::job::{Attempt, Clock, Job};
use super::timers::Timer;
use super::{Command, ConnectionId, ItemId, Scheduler, ServerId, Work};

/// How long a trial or a probe on the user's connection has to last to count as served.
const PROBATION: Duration = Duration::from_secs(1);
/// So many of the servers that have waited longest are compared for each start.
const CANDIDATES: usize = 64;

impl Scheduler {
    pub(super) fn queued(&mut self, id: ServerId, items: Range<ItemId>, work: Work) {
        self.meet(id);
        self.unqueued -= items.end - items.start;
        self.servers[id].total += items.end - items.start;
        self.change_queue(id, |queue| queue.add(items, work));
    }

    /// The server with the fewest downloads goes first, so a slow one cannot gather all the slots.
    pub(super) fn deal(&mut self) {
        while let Some(index) = self.least_active()
            && !self.is_halted()
        {
            let id = self.runnable[index];
            // It may be listed twice, after a first connection.
            self.servers[id].is_runnable = true;
            if self.servers[id].given_up.is_some() {
                self.fail_queue_if_given_up(id);
            }
            if !self.has_slot() {
                // It keeps its place for the next free slot.
                return self.open_for(id);
            }
            let has_started = self.start_next(id);
            if !has_started {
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
            match self.servers[*id].active {
                0 => return Some(index),
                active if least.is_none_or(|(fewest, _)| active < fewest) => least = Some((active, index)),
                _ => {}
            }
        }
        least.map(|(_, index)| index)
    }

    pub(super) fn has_slot(&self) -> bool {
        self.slots_taken < self.config.max
            && self.active + self.saving < self.config.max.saturating_add(self.config.most_saves)
    }

    /// Whether only a connection is needed.
    pub(super) fn could_start(&mut self, id: ServerId) -> bool {
        let server = &self.servers[id];
        // Redirected jobs still count at home, or they would pile up elsewhere while their URLs expire.
        let takes_untried = server.active + server.away < self.config.max;
        let held_back = if takes_untried { 0 } else { server.queue.untried() };
        (server.queue.due() > held_back || server.is_check_due()) && self.may_ask(id)
    }

    fn start_next(&mut self, id: ServerId) -> bool {
        if !self.could_start(id) {
            return false;
        }
        let Some((connection, takes_files)) = self.choose_connection(id) else { return false };
        let job = if takes_files { self.choose_job(id) } else { self.change_queue(id, |queue| queue.take_folder()) };
        let Some(job) = job.filter(|_| !self.is_halted()) else { return false };
        let connection = if job.failures > 0 { self.connection_for_retry(id, connection) } else { connection };
        if self.connections[connection].attempt(job.item).is_none() {
            self.start(connection, job);
        } else if job.is_item() {
            // A part of its last attempt is still ending there, and events could not tell the two apart.
            self.requeue_after(FIRST_DELAY, id, job);
        }
        job.is_item() || self.servers[id].is_checking
    }

    /// Whether the server may be sent a request now. If only time is in the way, a timer is set.
    pub(super) fn may_ask(&mut self, id: ServerId) -> bool {
        let server = &mut self.servers[id];
        let has_room = server.has_room();
        let wake_at = match server.health.pause {
            Some((until, _)) => Some(until),
            None if has_room => server.pace.wait(self.now),
            None => server.concurrency.wake_at().filter(|at| *at > self.now),
        };
        if let Some(at) = wake_at {
            self.timers.set(at, Timer::Server(id));
        }
        has_room && wake_at.is_none()
    }

    /// Many clients dial only when they download. A new one may then be shut out by an idle one that has its share.
    fn connection_for_retry(&self, id: ServerId, in_turn: ConnectionId) -> ConnectionId {
        let server = &self.servers[id];
        let proven = || server.shares.ready().find(|connection| self.connections[*connection].has_served);
        (server.is_disturbed && !self.config.built_in).then(proven).flatten().unwrap_or(in_turn)
    }

    /// Also says whether the connection is under its share of the files.
    fn choose_connection(&mut self, id: ServerId) -> Option<(ConnectionId, bool)> {
        let server = &mut self.servers[id];
        if let Some(connection) = server.shares.least_used() {
            let is_even = self.config.even && server.shared.is_empty();
            let (waiting, unopened) = (server.queue.waiting_files(), server.unopened());
            return Some((connection, !is_even || server.shares.has_room(waiting, unopened)));
        }
        if server.shared.is_empty() {
            return None;
        }
        // Slots on a shared socket are all alike, so none has to wait for its turn. At first some work is
        // kept for the sockets that opened along with this one.
        let coming = if server.has_served { 0 } else { server.sockets.opening };
        let sockets = (server.in_service + coming).max(1);
        // Spread out from the first request on, so that every socket's own window starts to grow.
        let most = self.demand(id).min(self.servers[id].window.size()).div_ceil(sockets);
        self.least_loaded(id, |connection| connection.attempts.len() < most).map(|connection| (connection, true))
    }

    pub(super) fn least_loaded(
        &self,
        id: ServerId,
        suits: impl Fn(&super::connections::Connection) -> bool,
    ) -> Option<ConnectionId> {
        let has_room = |id: &ConnectionId| self.connections[*id].has_room(self.config.saves_hold_memory);
        let candidates = self.servers[id].shared.iter().copied().filter(has_room);
        candidates.filter(|id| suits(&self.connections[*id])).min_by_key(|id| self.connections[*id].attempts.len())
    }

    #[inline(always)]
    pub(super) fn start(&mut self, id: ConnectionId, job: Job) {
        let connection = &mut self.connections[id];
        let server = &mut self.servers[connection.server];
        let (turn, company) = (server.next_turn, server.active);
        if let Some(place) = connection.place {
            server.shares.occupy(place, job.is_file());
        }
        server.next_turn += 1;
        server.active += 1;
        server.listings += usize::from(job.work == Work::Folder);
        let paced_at = server.pace.started(self.now);
        if job.work == Work::Check {
            (server.is_checking, server.owes_check, server.checked_at) = (true, false, turn);
        }
        let is_trial = server.health.is_cautious();
        server.health.is_on_trial = is_trial;
        if (server.concurrency.started(turn, server.active) || is_trial) && !self.config.built_in {
            server.on_probation = Some((turn, self.now + PROBATION));
            self.timers.set(self.now + PROBATION, Timer::Server(connection.server));
        }
        self.active += 1;
        self.slots_taken += 1;
        self.commands.push(Command::Start(id, job.item, job.work));
        connection.attempts.push(Attempt {
            job,
            turn,
            started_at: self.now,
            company,
            paced_at,
            is_trial,
            is_silent: false,
            is_streaming: false,
            has_passed: false,
            clock: Clock::default(),
        });
    }
}
