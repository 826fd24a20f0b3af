//! The state of each connection, and whose turn it is.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::time::Duration;

use super::Slot;
use super::backlog::Job;

/// One save may overlap the next download. A second stops the connection, which bounds memory.
const MOST_UNSETTLED_SAVES: u8 = 2;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum State {
    #[default]
    Vacant,
    Opening,
    /// Given up while opening. The slot stays reserved in case the connection still arrives.
    Abandoned,
    Idle,
    Downloading(Job),
    /// Out of service. It closes once its saves, which may still read from it, have settled.
    Retiring,
    /// `retired` tells a close in mid-run from one at the end.
    Closing {
        retired: bool,
    },
}

#[derive(Default)]
struct Connection {
    state: State,
    started: u64,
    saves: u8,
    deadline: Option<Duration>,
}

impl Connection {
    fn is_in_service(&self) -> bool {
        matches!(self.state, State::Idle | State::Downloading(_))
    }
}

#[derive(Default)]
pub struct Connections {
    slots: Vec<Connection>,
    vacant: Vec<Slot>,
    /// Those that could download now, least used first: if the first is at its share, all are.
    ready: BinaryHeap<Reverse<(u64, Slot)>>,
    open: usize,
    in_service: usize,
    downloading: usize,
    saving: usize,
    /// The downloads started by the connections in service.
    started: u64,
    share: u64,
    above_share: u64,
}

impl Connections {
    pub fn state(&self, slot: Slot) -> State {
        self.slots.get(slot).map_or(State::Vacant, |connection| connection.state)
    }

    pub fn slots(&self) -> std::ops::Range<Slot> {
        0..self.slots.len()
    }

    /// Connected and not yet closed.
    pub fn open(&self) -> usize {
        self.open
    }

    pub fn in_service(&self) -> usize {
        self.in_service
    }

    pub fn downloading(&self) -> usize {
        self.downloading
    }

    pub fn saving(&self) -> usize {
        self.saving
    }

    pub fn has_saves(&self, slot: Slot) -> bool {
        self.slots.get(slot).is_some_and(|connection| connection.saves > 0)
    }

    pub fn deadline(&mut self, slot: Slot) -> &mut Option<Duration> {
        &mut self.slots[slot].deadline
    }

    pub fn reserve(&mut self) -> Slot {
        let slot = self.vacant.pop().unwrap_or_else(|| {
            self.slots.push(Connection::default());
            self.slots.len() - 1
        });
        self.slots[slot] = Connection { state: State::Opening, ..Connection::default() };
        slot
    }

    /// A latecomer starts level with the others, or it alone would work until it caught up.
    pub fn admit(&mut self, slot: Slot, is_latecomer: bool) {
        if is_latecomer {
            self.slots[slot].started = self.started.checked_div(self.in_service as u64).unwrap_or(0);
        }
        self.set(slot, State::Idle);
    }

    /// The connection whose turn it is, with no regard to shares.
    pub fn least_used(&self) -> Option<Slot> {
        self.ready.peek().map(|Reverse((_, slot))| *slot)
    }

    /// Whether one more download on `slot` still lets all connections end within one of each
    /// other, once the `waiting` items are dealt and the `unopened` connections have opened.
    pub fn is_under_share(&mut self, slot: Slot, waiting: u64, unopened: usize) -> bool {
        let total = self.started + waiting;
        let among = (self.in_service + unopened) as u64;
        let (share, left_over) = (total / among, total % among);
        if share != self.share {
            // A share changes once per round of items, so this scan costs O(1) per item.
            self.share = share;
            let above = self.slots.iter().filter(|c| c.is_in_service() && c.started > share);
            self.above_share = above.count() as u64;
        }
        let started = self.slots[slot].started;
        started < share || (started == share && self.above_share < left_over)
    }

    /// Gives `job` to the least used connection.
    pub fn start(&mut self, job: Job) {
        if let Some(Reverse((_, slot))) = self.ready.pop() {
            self.set(slot, State::Downloading(job));
            let connection = &mut self.slots[slot];
            self.above_share += u64::from(connection.started == self.share);
            connection.started += 1;
            self.started += 1;
        }
    }

    pub fn begin_save(&mut self, slot: Slot) {
        self.slots[slot].saves += 1;
        self.saving += 1;
    }

    pub fn end_save(&mut self, slot: Slot) {
        let connection = &mut self.slots[slot];
        if connection.state == State::Idle && connection.saves == MOST_UNSETTLED_SAVES {
            self.ready.push(Reverse((connection.started, slot)));
        }
        connection.saves -= 1;
        self.saving -= 1;
    }

    /// Changes a connection's state and keeps every count in step with it.
    pub fn set(&mut self, slot: Slot, state: State) {
        let is_open = |state| !matches!(state, State::Vacant | State::Opening | State::Abandoned);
        let is_downloading = |state| matches!(state, State::Downloading(_));
        let connection = &mut self.slots[slot];
        let (before, was_in_service) = (connection.state, connection.is_in_service());
        connection.state = state;

        self.open = self.open + usize::from(is_open(state)) - usize::from(is_open(before));
        self.downloading = self.downloading + usize::from(is_downloading(state)) - usize::from(is_downloading(before));
        let above_share = u64::from(connection.started > self.share);
        match (was_in_service, connection.is_in_service()) {
            (false, true) => {
                self.in_service += 1;
                self.started += connection.started;
                self.above_share += above_share;
            }
            (true, false) => {
                self.in_service -= 1;
                self.started -= connection.started;
                self.above_share -= above_share;
            }
            _ => {}
        }
        match state {
            State::Idle if connection.saves < MOST_UNSETTLED_SAVES => {
                self.ready.push(Reverse((connection.started, slot)));
            }
            State::Vacant => self.vacant.push(slot),
            _ => {}
        }
    }
}
