//! How an attempt that does not fail goes on and ends, and its save after it.

use std::time::Duration;

use super::Scheduler;
use crate::model::Fault;
use crate::pool::connections::Stage;
use crate::pool::job::{Attempt, Job};
use crate::pool::timers::Timer;
use crate::pool::{ConnectionId, ItemId, Lesson, Operation, ServerId, Work};

impl Scheduler {
    /// Takes the attempt off its connection, which `release` then makes available.
    #[inline(always)] // As on the rest of each file's way: copying the result would cost more than the work.
    pub(super) fn end_attempt(&mut self, id: ConnectionId, item: ItemId) -> Option<Attempt> {
        let connection = self.connections.get(id)?;
        let index = connection.attempts.iter().position(|attempt| attempt.job.item == item)?;
        // `swap_remove` would copy the only one onto itself.
        let mut attempt = match connection.attempts.len() {
            1 => connection.attempts.pop()?,
            _ => connection.attempts.swap_remove(index),
        };
        connection.used_at = self.now;
        let server_id = connection.server;
        let server = &mut self.servers[server_id];
        server.load.active -= 1;
        server.load.listings -= usize::from(attempt.job.work == Work::Folder);
        server.load.silent -= usize::from(attempt.is_silent);
        server.load.stalled -= usize::from(attempt.is_stalled);
        server.inquiry.is_checking &= attempt.job.work != Work::Check;
        server.breaker.ended(&attempt.request);
        self.timers.stop((id, Some(item)), &mut attempt.clock);
        self.runs[item.run].active -= 1;
        self.totals.active -= 1;
        self.totals.slots_taken -= usize::from(!attempt.is_silent);
        if !self.splitting.is_empty() {
            self.split_ended(server_id, attempt.job);
        }
        self.wake(server_id);
        self.unblock(item.run);
        Some(attempt)
    }

    /// For an attempt whose end says nothing of the server or the file.
    pub(super) fn drop_attempt(&mut self, id: ConnectionId, item: ItemId) {
        if let Some(mut attempt) = self.end_attempt(id, item) {
            self.come_home(&mut attempt.job);
            self.release(id);
        }
    }

    pub(super) fn passed(&mut self, id: ServerId, attempt: &Attempt) {
        let server = &mut self.servers[id];
        if attempt.has_passed {
            server.still_serving(&attempt.request);
        } else if let Some(lesson) = server.served(&attempt.request, &attempt.job.history, self.now) {
            self.tell(id, Some(lesson));
        }
    }

    pub(super) fn downloaded(&mut self, id: ConnectionId, item: ItemId) {
        let Some(mut attempt) = self.end_attempt(id, item) else { return };
        if attempt.job.is_file() {
            self.begin_save(id, item);
        }
        self.succeeded(id, &mut attempt);
    }

    fn succeeded(&mut self, id: ConnectionId, attempt: &mut Attempt) {
        self.connections[id].has_served = true;
        let server_id = self.connections[id].server;
        self.passed(server_id, attempt);
        self.come_home(&mut attempt.job);
        let server = &mut self.servers[server_id];
        server.record.gave_a_file();
        server.inquiry.has_served = true;
        server.inquiry.can_check |= attempt.job.is_file() && self.settings.built_in;
        server.inquiry.can_list |= attempt.job.work == Work::Folder;
        self.runs[attempt.job.item.run].progress.listed_folders +=
            u64::from(matches!(attempt.job.work, Work::Folder | Work::Errand));
        let is_spare = server.limiter.ceiling().is_some_and(|ceiling| server.fleet.count > ceiling);
        self.release(id);
        if is_spare {
            self.retire(id);
        }
    }

    pub(super) fn streaming(&mut self, id: ConnectionId, item: ItemId) {
        let Some(attempt) = self.connections.get(id).and_then(|connection| connection.attempt(item)) else { return };
        attempt.is_streaming = true;
        // A built-in stream goes at its reader's pace, and has a limit on silence of its own.
        if self.settings.built_in {
            self.stop_clock((id, Some(item)));
        }
        self.begin_save(id, item);
    }

    pub(super) fn moved(&mut self, id: ConnectionId, item: ItemId, to: ServerId) {
        self.meet(to);
        let Some(attempt) = self.end_attempt(id, item) else { return self.plan_to_forget(to) };
        let (from, mut job) = (self.connections[id].server, attempt.job);
        // Within one server, the next request will tell how it is: this one may have met a stale session.
        if from != to {
            self.passed(from, &attempt);
            job = job.cleared();
            job.history.was_cut = attempt.job.history.was_cut;
        }
        if job.is_item() {
            let home = self.come_home(&mut job).unwrap_or(from);
            job.home = Some(home).filter(|home| *home != to);
            self.servers[home].line.away += usize::from(home != to);
            self.servers[to].line.total += u64::from(from != to);
            self.requeue(to, job, |queue, job| queue.moved.push_back(job));
        } else {
            if job.work == Work::Check && from != to {
                self.servers[from].inquiry.give_up_checks();
            }
            self.plan_to_forget(to);
        }
        self.release(id);
    }

    pub(super) fn deferred(&mut self, id: ConnectionId, item: ItemId, delay: Duration) {
        let Some(attempt) = self.end_attempt(id, item) else { return };
        let server = self.connections[id].server;
        self.passed(server, &attempt);
        self.requeue_after(delay, server, Job::cleared(attempt.job));
        self.release(id);
    }

    pub(super) fn heard(&mut self, (id, item): Operation, is_silent: bool) {
        let Some(connection) = self.connections.get(id) else { return };
        let server_id = connection.server;
        let Some(item) = item else {
            self.totals.slots_taken -= usize::from(std::mem::take(&mut connection.holds_slot));
            return self.crowding.note_silent(id);
        };
        let Some(attempt) = connection.attempt(item) else { return };
        let server = &mut self.servers[server_id];
        let was_silent = std::mem::replace(&mut attempt.is_silent, is_silent);
        server.load.silent = server.load.silent + usize::from(is_silent) - usize::from(was_silent);
        let was_stalled = std::mem::replace(&mut attempt.is_stalled, is_silent && attempt.is_streaming);
        server.load.stalled = server.load.stalled + usize::from(attempt.is_stalled) - usize::from(was_stalled);
        self.totals.slots_taken = self.totals.slots_taken + usize::from(was_silent) - usize::from(is_silent);
        if !is_silent && !std::mem::replace(&mut attempt.has_passed, true) {
            server.served(&attempt.request, &attempt.job.history, self.now);
        } else if is_silent {
            self.crowding.note_silent(id);
        }
        self.wake(server_id);
    }

    pub(super) fn answered(&mut self, id: ConnectionId, item: ItemId, latency: Duration) {
        let Some(connection) = self.connections.get(id) else { return };
        let capacity = &mut self.servers[connection.server].limiter.capacity;
        if let Some(Attempt { request, .. }) = connection.attempt(item) {
            capacity.served(request, latency, self.now);
        }
    }

    pub(super) fn measured(&mut self, id: ServerId, bytes: u64) {
        let server = &mut self.servers[id];
        let is_pressed = server.line.backlog.due > 0 && server.load.active > 0;
        let capacity = &mut server.limiter.capacity;
        let before = capacity.size();
        if let Some(at) = capacity.measured(bytes, server.load.active, is_pressed, self.now) {
            self.timers.set(at, Timer::Measure(id));
        } else if let size = capacity.size()
            && size < before
        {
            self.tell(id, Some(Lesson::Capacity(size)));
        }
        self.wake(id);
    }

    fn begin_save(&mut self, id: ConnectionId, item: ItemId) {
        let (connection, run) = (&mut self.connections[id], &mut self.runs[item.run]);
        connection.saves += 1;
        connection.held += usize::from(run.settings.saves_hold_memory);
        self.totals.unheld_saves += usize::from(!run.settings.saves_hold_memory);
        run.saving += 1;
    }

    /// Returns whether there was one.
    pub(super) fn end_save(&mut self, id: ConnectionId, item: ItemId) -> bool {
        let Some(connection) = self.connections.get(id).filter(|connection| connection.saves > 0) else { return false };
        let Some(run) = self.runs.get_mut(item.run).filter(|run| run.saving > 0) else { return false };
        let had_room = connection.has_room(self.is_shared);
        connection.saves -= 1;
        connection.held -= usize::from(run.settings.saves_hold_memory);
        self.totals.unheld_saves -= usize::from(!run.settings.saves_hold_memory);
        run.saving -= 1;
        let server = connection.server;
        if connection.stage == Stage::Vacant {
            self.vacate(id);
        } else if !had_room || self.settings.built_in || self.settings.idle_timeout.is_some() {
            self.release(id);
        }
        self.wake(server);
        self.unblock(item.run);
        true
    }

    pub(super) fn save_settled(&mut self, id: ConnectionId, item: ItemId, fault: Option<Fault>) {
        if !self.end_save(id, item) {
            return;
        }
        match fault {
            None => self.runs[item.run].progress.saved += 1,
            Some(fault) => self.fail_unsaved(item, fault),
        }
        if self.connections[id].attempt(item).is_some_and(|attempt| attempt.is_streaming)
            && let Some(mut attempt) = self.end_attempt(id, item)
        {
            if fault.is_some() && !self.settings.built_in {
                // The rest of the stream may still be on its way down this connection.
                self.distrust(id);
            }
            self.succeeded(id, &mut attempt);
        }
    }
}
