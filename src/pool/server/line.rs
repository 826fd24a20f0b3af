//! The runs that want something of one server. They take turns.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use crate::pool::run::{Backlog, Lane, LaneId};

#[derive(Default)]
pub struct Line {
    pub lanes: BTreeSet<LaneId>,
    /// Those that have something due, by ticket.
    turns: BTreeMap<i64, LaneId>,
    /// The sum over the lanes.
    pub backlog: Backlog,
    /// When work last came while none was waiting.
    pub work_since: Duration,
    /// How many jobs it has been given in all.
    pub total: u64,
    /// Its jobs that are neither here nor under way: taken elsewhere by a redirect, or parked for a reader.
    pub away: usize,
    pub parked: u64,
}

impl Line {
    pub fn turns(&self) -> impl Iterator<Item = LaneId> {
        self.turns.values().copied()
    }

    pub fn first(&self) -> Option<LaneId> {
        self.turns.first_key_value().map(|(_, lane)| *lane)
    }

    pub fn join(&mut self, id: LaneId, lane: &mut Lane, goes_first: bool) {
        let first = || self.turns.first_key_value().map(|(ticket, _)| ticket - 1);
        let last = || self.turns.last_key_value().map(|(ticket, _)| ticket + 1);
        let ticket = if goes_first { first() } else { last() }.unwrap_or(0);
        self.turns.insert(*lane.ticket.insert(ticket), id);
    }

    pub fn leave(&mut self, lane: &mut Lane) {
        lane.ticket.take().map(|ticket| self.turns.remove(&ticket));
    }

    /// For a lane that has had its turn.
    pub fn send_back(&mut self, id: LaneId, lane: &mut Lane) {
        if self.turns.len() > 1 && lane.ticket.is_some() {
            self.leave(lane);
            self.join(id, lane, false);
        }
    }
}
