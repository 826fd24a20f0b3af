//! Connections with nothing else to do take parts of the largest file under way.

use super::Scheduler;
use crate::pool::connections::Connection;
use crate::pool::job::Job;
use crate::pool::server::LargeFile;
use crate::pool::{ConnectionId, ItemId, ServerId, Work};

/// With the connection that has the file. More gain little, and servers frown on them.
pub const MOST_PARTS: usize = 8;

impl Scheduler {
    pub(super) fn splittable(&mut self, id: ConnectionId, item: ItemId, left: u64, parts: usize) {
        let Some(connection) = self.connections.get(id) else { return };
        if connection.attempt(item).is_none() || !self.runs[item.run].settings.split {
            return;
        }
        let files = &mut self.servers[connection.server].load.large_files;
        let index = files.iter().position(|file| file.item == item).unwrap_or_else(|| {
            files.push(LargeFile { item, left, wanted_parts: 0, running_parts: 0, failed_parts: 0 });
            files.len() - 1
        });
        let file = &mut files[index];
        (file.left, file.wanted_parts) =
            (left, parts.min(MOST_PARTS.saturating_sub(1 + file.running_parts + file.failed_parts)));
        self.splitting.insert(connection.server);
    }

    pub(super) fn split_ended(&mut self, id: ServerId, job: Job) {
        let files = &mut self.servers[id].load.large_files;
        let Some(index) = files.iter().position(|file| file.item == job.item) else { return };
        if job.work == Work::Part {
            files[index].running_parts = files[index].running_parts.saturating_sub(1);
        } else if job.is_file() {
            files.swap_remove(index);
        }
        if files.is_empty() {
            self.splitting.remove(&id);
        }
    }

    /// It is not replaced, or a server that cannot serve ranges would be asked for ever.
    pub(super) fn part_failed(&mut self, id: ServerId, item: ItemId) {
        if let Some(file) = self.servers[id].load.large_files.iter_mut().find(|file| file.item == item) {
            file.failed_parts += 1;
        }
    }

    pub(super) fn wanted_parts(&self, id: ServerId) -> usize {
        let wanted: usize = self.wanting(id).map(|(_, file)| file.wanted_parts).sum();
        // Under a stated rate they start one by one, and sockets opened for all might never be used.
        if self.settings.request_interval.is_zero() { wanted } else { wanted.min(1) }
    }

    fn wanting(&self, id: ServerId) -> impl Iterator<Item = (usize, &LargeFile)> {
        let files = self.servers[id].load.large_files.iter().enumerate();
        files.filter(|(_, file)| file.wanted_parts > 0 && !self.runs[file.item.run].is_halted())
    }

    /// After `deal`, so whatever is free is of no use to any whole file.
    pub(super) fn split(&mut self) {
        let mut next = 0;
        while self.has_slot()
            && let Some(&id) = self.splitting.range(next..).next()
        {
            next = id + 1;
            while self.start_part(id) {}
            if self.wanted_parts(id) > 0 {
                self.open_for(id);
            }
        }
    }

    fn start_part(&mut self, id: ServerId) -> bool {
        let server = &self.servers[id];
        // Under a learnt limit, a part would take the place of a file that waits for its connection's turn.
        let is_spare = server.line.backlog.due == 0 || (server.fleet.shared.is_empty() && !server.limiter.is_limited());
        if !is_spare || server.breaker.is_cautious() || !self.has_slot() {
            return false;
        }
        let placed = self.wanting(id).filter_map(|(index, file)| {
            let is_elsewhere =
                |connection: &Connection| connection.attempts.iter().all(|attempt| attempt.job.item != file.item);
            let connection = server.fleet.shares.least_used().or_else(|| self.least_loaded(id, is_elsewhere))?;
            Some((file.left / (file.running_parts as u64 + 1), index, connection))
        });
        let Some((_, index, connection)) = placed.max() else { return false };
        if !self.may_ask(id, 0) {
            return false;
        }
        let file = &mut self.servers[id].load.large_files[index];
        file.wanted_parts -= 1;
        file.running_parts += 1;
        let job = Job::new(file.item, Work::Part);
        self.start(connection, job);
        true
    }
}
