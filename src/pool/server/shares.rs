//! Spreads a server's files evenly over those of its connections that carry one at a time.

use std::collections::VecDeque;

use crate::pool::ConnectionId;

#[derive(Default)]
pub struct Shares {
    /// Each connection in service, and the files that it has started.
    members: Vec<(ConnectionId, u64)>,
    /// The places in `members` of those that could start one now, least used first: if the first
    /// is at its share, all are.
    ready: VecDeque<(u64, usize)>,
    last_inserted: usize,
    started: u64,
    share: u64,
    above_share: u64,
}

impl Shares {
    /// Returns its place. A latecomer starts level with the others, or it alone would work until it caught up.
    pub fn join(&mut self, connection: ConnectionId, is_latecomer: bool) -> usize {
        let level = self.started.checked_div(self.members.len() as u64).unwrap_or(0);
        let started = if is_latecomer { level } else { 0 };
        self.started += started;
        self.above_share += u64::from(started > self.share);
        self.members.push((connection, started));
        self.members.len() - 1
    }

    /// Returns the connection that now has this place, if any.
    pub fn leave(&mut self, place: usize) -> Option<ConnectionId> {
        let (_, started) = self.members.swap_remove(place);
        self.started -= started;
        self.above_share -= u64::from(started > self.share);
        self.make_unready((started, place));
        let &(moved, started) = self.members.get(place)?;
        if self.make_unready((started, self.members.len())) {
            self.make_ready(place);
        }
        Some(moved)
    }

    pub fn make_ready(&mut self, place: usize) {
        let entry = (self.members[place].1, place);
        // The one that has just worked is most often the most used.
        if self.ready.back().is_none_or(|last| *last < entry) {
            self.ready.push_back(entry);
        } else if let Err(index) = self.find(entry) {
            self.ready.insert(index, entry);
            self.last_inserted = index;
        }
    }

    /// Connections tend to come back in the order in which they left, ahead of those that wait at their share.
    fn find(&self, entry: (u64, usize)) -> Result<usize, usize> {
        let next = self.last_inserted + 1;
        let fits = self.ready.get(next).is_some_and(|after| entry < *after && self.ready[next - 1] < entry);
        if fits { Err(next) } else { self.ready.binary_search(&entry) }
    }

    /// Returns whether it was ready.
    fn make_unready(&mut self, entry: (u64, usize)) -> bool {
        self.ready.binary_search(&entry).map(|index| self.ready.remove(index)).is_ok()
    }

    /// The connection whose turn it is, with no regard to shares.
    pub fn least_used(&self) -> Option<ConnectionId> {
        self.ready().next()
    }

    /// Whether one more file on the least used connection still lets all end within one of each
    /// other, once the `waiting` files are dealt and the `unopened` connections have opened.
    pub fn has_room(&mut self, waiting: u64, unopened: usize) -> bool {
        let Some(&(started, _)) = self.ready.front() else { return false };
        let total = self.started + waiting;
        let among = (self.members.len() + unopened) as u64;
        let (share, left_over) = (total / among, total % among);
        if share != self.share {
            // A share changes once per round of items, so this scan costs O(1) per item.
            self.share = share;
            self.above_share = self.members.iter().filter(|(_, started)| *started > share).count() as u64;
        }
        started < share || (started == share && self.above_share < left_over)
    }

    /// Those that could start a file now, least used first.
    pub fn ready(&self) -> impl DoubleEndedIterator<Item = ConnectionId> {
        self.ready.iter().map(|(_, place)| self.members[*place].0)
    }

    /// Makes a ready connection busy. Only files count towards its share.
    pub fn occupy(&mut self, place: usize, is_file: bool) {
        let started = self.members[place].1;
        if self.ready.front() == Some(&(started, place)) {
            self.ready.pop_front();
        } else {
            self.make_unready((started, place));
        }
        if is_file {
            self.above_share += u64::from(started == self.share);
            self.members[place].1 += 1;
            self.started += 1;
        }
    }
}
