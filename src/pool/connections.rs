//! The state of each connection.

use std::ops::{Index, IndexMut, Range};
use std::time::Duration;

use super::job::{Attempt, Clock};
use super::{ConnectionId, ItemId, ServerId};

#[derive(Clone, Copy, Default, PartialEq)]
pub enum State {
    #[default]
    Vacant,
    Opening,
    /// Given up while opening. Its number stays reserved in case the connection still arrives.
    Abandoned,
    InService,
    /// It closes once its downloads, and its saves, which may still read from it, have ended.
    Retiring,
    /// `retired` tells a close in mid-run from one at the end.
    Closing {
        retired: bool,
    },
}

#[derive(Default)]
pub struct Connection {
    pub state: State,
    pub server: ServerId,
    /// How many downloads it carries at once.
    pub width: usize,
    /// Its place in its server's `Shares`, if it opened with a width of one.
    pub place: Option<usize>,
    pub attempts: Vec<Attempt>,
    /// The files that were under way when it was closed. Their saves may yet begin.
    pub interrupted: Vec<ItemId>,
    pub saves: usize,
    /// While opening: whether it counts against `max`, as a server's first connection does.
    pub holds_slot: bool,
    pub began: Duration,
    pub has_served: bool,
    pub clock: Clock,
}

impl Connection {
    pub fn attempt(&mut self, item: ItemId) -> Option<&mut Attempt> {
        self.attempts.iter_mut().find(|attempt| attempt.job.item == item)
    }

    pub fn is_idle(&self) -> bool {
        self.attempts.is_empty() && self.saves == 0
    }

    /// One save may overlap each download. A second stops it, which bounds memory.
    pub fn has_room(&self, saves_hold_memory: bool) -> bool {
        let load = self.attempts.len();
        self.state == State::InService
            && load < self.width
            && (!saves_hold_memory || load + self.saves < 2 * self.width)
    }
}

#[derive(Default)]
pub struct Connections {
    all: Vec<Connection>,
    vacant: Vec<ConnectionId>,
}

impl Connections {
    pub fn ids(&self) -> Range<ConnectionId> {
        0..self.all.len()
    }

    pub fn get(&mut self, id: ConnectionId) -> Option<&mut Connection> {
        self.all.get_mut(id)
    }

    pub fn state(&self, id: ConnectionId) -> State {
        self.all.get(id).map_or(State::Vacant, |connection| connection.state)
    }

    pub fn reserve(&mut self, server: ServerId) -> ConnectionId {
        let id = self.vacant.pop().unwrap_or_else(|| {
            self.all.push(Connection::default());
            self.all.len() - 1
        });
        self.all[id] = Connection { state: State::Opening, server, ..Connection::default() };
        id
    }

    /// Its number is free again once the last of its saves has settled.
    pub fn vacate(&mut self, id: ConnectionId) {
        self.all[id].state = State::Vacant;
        if self.all[id].saves == 0 {
            self.vacant.push(id);
        }
    }
}

impl Index<ConnectionId> for Connections {
    type Output = Connection;

    fn index(&self, id: ConnectionId) -> &Connection {
        &self.all[id]
    }
}

impl IndexMut<ConnectionId> for Connections {
    fn index_mut(&mut self, id: ConnectionId) -> &mut Connection {
        &mut self.all[id]
    }
}
