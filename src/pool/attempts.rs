//! How an attempt that does not fail goes on and ends, and its save after it.

use std::time::Duration;

use super::connections::State;
use super::job::{Attempt, Job};
use super::{ConnectionId, ItemId, Lesson, Operation, Scheduler, ServerId, Work};
use crate::model::Fault;

impl Scheduler {
    /// Takes the attempt off its connection, which `release` then makes available.
    #[inline(always)] // As on the rest of each file's way: copying the result would cost more than the work.
    pub(super) fn end_attempt(&mut self, id: ConnectionId, item: ItemId) -> Option<Attempt> {
        self.stop_clock((id, Some(item)));
        let connection = self.connections.get(id)?;
        let index = connection.attempts.iter().position(|attempt| attempt.job.item == item)?;
        // `swap_remove` would copy the only one onto itself.
        let attempt = match connection.attempts.len() {
            1 => connection.attempts.pop()?,
            _ => connection.attempts.swap_remove(index),
        };
        let server_id = connection.server;
        let server = &mut self.servers[server_id];
        server.active -= 1;
        server.listings -= usize::from(attempt.job.work == Work::Folder);
        server.silent -= usize::from(attempt.is_silent);
        server.is_checking &= attempt.job.work != Work::Check;
        server.health.is_on_trial &= !attempt.is_trial;
        server.on_probation.take_if(|(turn, _)| *turn == attempt.turn);
        self.active -= 1;
        self.slots_taken -= usize::from(!attempt.is_silent);
        if !self.splitting.is_empty() {
            self.split_ended(server_id, attempt.job);
        }
        self.wake(server_id);
        Some(attempt)
    }

    /// For a connection that has just lost a download or a save.
    pub(super) fn release(&mut self, id: ConnectionId) {
        let connection = &self.connections[id];
        if let Some(place) = connection.place
            && connection.has_room(self.config.saves_hold_memory)
        {
            self.servers[connection.server].shares.make_ready(place);
        }
        let (state, is_idle) = (connection.state, connection.is_idle());
        if is_idle && state == State::Retiring {
            self.close(id, true);
        } else if state == State::InService && self.is_turn_over() {
            self.retire(id);
        } else if is_idle && self.config.built_in {
            self.fell_idle(id);
        }
    }

    /// The job is with no other server any more.
    pub(super) fn come_home(&mut self, job: &mut Job) -> Option<ServerId> {
        let home = job.home.take()?;
        self.servers[home].away -= 1;
        self.wake(home);
        Some(home)
    }

    pub(super) fn passed(&mut self, id: ServerId, attempt: &Attempt) {
        let server = &mut self.servers[id];
        if attempt.has_passed {
            server.health.passed(attempt.turn, server.next_turn);
        } else if server.passed(attempt, self.now)
            && let Some(interval) = server.pace.learnt()
        {
            self.tell(id, Lesson::Interval(interval));
        }
    }

    pub(super) fn downloaded(&mut self, id: ConnectionId, item: ItemId) {
        if self.connections.state(id) == State::Vacant {
            return;
        }
        let Some(mut attempt) = self.end_attempt(id, item) else {
            // It finished just as an abort closed it, and its save is under way all the same.
            if self.connections[id].interrupted.contains(&item) {
                self.begin_save(id);
            }
            return;
        };
        if attempt.job.is_file() {
            self.begin_save(id);
        }
        self.succeeded(id, &mut attempt);
    }

    fn succeeded(&mut self, id: ConnectionId, attempt: &mut Attempt) {
        self.connections[id].has_served = true;
        let server_id = self.connections[id].server;
        self.passed(server_id, attempt);
        self.come_home(&mut attempt.job);
        let server = &mut self.servers[server_id];
        (server.true_denials, server.has_served) = (0, true);
        if attempt.job.is_file() && self.config.built_in {
            server.known_good = Some(attempt.job.item);
        }
        self.progress.listed_folders += u64::from(attempt.job.work == Work::Folder);
        let is_spare = server.concurrency.is_confirmed && server.in_service > server.concurrency.ceiling();
        self.release(id);
        if is_spare {
            self.retire(id);
        }
    }

    pub(super) fn streaming(&mut self, id: ConnectionId, item: ItemId) {
        // A built-in stream goes at its reader's pace, and has a limit on silence of its own.
        if self.config.built_in {
            self.stop_clock((id, Some(item)));
        }
        if let Some(connection) = self.connections.get(id).filter(|connection| connection.state != State::Vacant) {
            connection.attempt(item).into_iter().for_each(|attempt| attempt.is_streaming = true);
            self.begin_save(id);
        }
    }

    pub(super) fn moved(&mut self, id: ConnectionId, item: ItemId, to: ServerId) {
        let Some(attempt) = self.end_attempt(id, item) else { return };
        let from = self.connections[id].server;
        self.meet(to);
        let mut job = attempt.job;
        // Within one server, the next request will tell how it is: this one may have met a stale session.
        if from != to {
            self.passed(from, &attempt);
            job = Job { failures: job.failures, home: job.home, was_cut: job.was_cut, ..Job::new(item, job.work) };
        }
        if !job.is_item() {
            self.servers[from].known_good.take_if(|_| job.work == Work::Check && from != to);
            return self.release(id);
        }
        let home = self.come_home(&mut job).unwrap_or(from);
        if home != to {
            job.home = Some(home);
            self.servers[home].away += 1;
        }
        self.servers[to].total += u64::from(from != to);
        self.change_queue(to, |queue| queue.moved.push_back(job));
        self.release(id);
    }

    pub(super) fn deferred(&mut self, id: ConnectionId, item: ItemId, delay: Duration) {
        let Some(attempt) = self.end_attempt(id, item) else { return };
        let (server, job) = (self.connections[id].server, attempt.job);
        self.passed(server, &attempt);
        self.requeue_after(delay, server, Job { failures: job.failures, home: job.home, ..Job::new(item, job.work) });
        self.release(id);
    }

    pub(super) fn heard(&mut self, (id, item): Operation, is_silent: bool) {
        let Some(connection) = self.connections.get(id) else { return };
        let server_id = connection.server;
        let Some(item) = item else {
            self.slots_taken -= usize::from(std::mem::take(&mut connection.holds_slot));
            return;
        };
        let Some(attempt) = connection.attempt(item) else { return };
        let server = &mut self.servers[server_id];
        let was_silent = std::mem::replace(&mut attempt.is_silent, is_silent);
        server.silent = server.silent + usize::from(is_silent) - usize::from(was_silent);
        self.slots_taken = self.slots_taken + usize::from(was_silent) - usize::from(is_silent);
        if !is_silent && !std::mem::replace(&mut attempt.has_passed, true) {
            server.passed(attempt, self.now);
            if server.width > 1 {
                server.window.lasted();
            }
        } else if !attempt.has_passed {
            server.window.grow(server.refused_files > 0);
        }
        self.wake(server_id);
    }

    fn begin_save(&mut self, id: ConnectionId) {
        self.connections[id].saves += 1;
        self.saving += 1;
    }

    /// Returns whether there was one.
    pub(super) fn end_save(&mut self, id: ConnectionId) -> bool {
        let Some(connection) = self.connections.get(id).filter(|connection| connection.saves > 0) else { return false };
        let had_room = connection.has_room(self.config.saves_hold_memory);
        connection.saves -= 1;
        self.saving -= 1;
        let server = connection.server;
        if connection.state == State::Vacant {
            self.connections.vacate(id);
        } else if !had_room || self.config.built_in {
            self.release(id);
        }
        self.wake(server);
        true
    }

    pub(super) fn save_settled(&mut self, id: ConnectionId, item: ItemId, fault: Option<Fault>) {
        if !self.end_save(id) {
            return;
        }
        if self.connections[id].attempt(item).is_some_and(|attempt| attempt.is_streaming)
            && let Some(mut attempt) = self.end_attempt(id, item)
        {
            if fault.is_some() && !self.config.built_in && !self.config.stop_on_error {
                // The rest of the stream may still be on its way down this connection.
                self.retire(id);
            }
            self.succeeded(id, &mut attempt);
        }
        match fault {
            None => self.progress.saved += 1,
            Some(fault) => self.fail_unsaved(item, fault),
        }
    }
}
