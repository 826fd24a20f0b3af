//! The items that have yet to start, and which of them is next.

use std::collections::{BTreeSet, VecDeque};

use super::server::Server;
use super::timers::{Timer, Timers};
use super::{Config, Item, ServerId};

/// How far the list is read beyond the last item that started.
const LOOK_AHEAD: Item = 256;
/// Routed items start on other threads, which would run dry while the reading thread wakes up.
const ROUTED_LOOK_AHEAD: Item = 2048;
/// Reading stops while this many items wait for a retry or for room on their server.
const MOST_SET_ASIDE: u64 = 10_000;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Job {
    pub item: Item,
    pub server: ServerId,
    pub failures: u32,
    pub refusals: u32,
}

struct Lane {
    server: Server,
    queue: VecDeque<Job>,
}

pub struct Backlog {
    max: usize,
    routed: bool,
    length: Option<Item>,
    requested: Item,
    read: Item,
    next: Item,
    /// The servers of the items from `next` to `read`, if the list is routed.
    routes: VecDeque<ServerId>,
    lanes: Vec<Lane>,
    /// The lanes that may have both a job and room for it.
    candidates: BTreeSet<ServerId>,
    /// Refused more than once, so the item may be the trouble: these go last.
    suspects: VecDeque<Job>,
    /// The jobs in lanes, among the suspects or on a timer.
    set_aside: u64,
}

impl Backlog {
    pub fn new(config: &Config) -> Self {
        let read = if config.routed { 0 } else { config.length.unwrap_or(0) };
        let mut backlog = Self {
            max: config.max,
            routed: config.routed,
            length: config.length,
            requested: read,
            read,
            next: 0,
            routes: VecDeque::new(),
            lanes: Vec::new(),
            candidates: BTreeSet::new(),
            suspects: VecDeque::new(),
            set_aside: 0,
        };
        backlog.add_lanes_through(0);
        backlog
    }

    /// The length of the list, as far as it is known.
    pub fn total(&self) -> u64 {
        self.length.unwrap_or(self.read)
    }

    pub fn waiting(&self) -> u64 {
        self.total() - self.next + self.set_aside
    }

    pub fn is_exhausted(&self) -> bool {
        self.length.is_some() && self.waiting() == 0
    }

    /// The most connections that the servers have use for.
    pub fn capacity(&self) -> usize {
        match &self.lanes[..] {
            [only] => only.server.capacity(),
            _ => usize::MAX,
        }
    }

    pub fn server(&self, id: ServerId) -> &Server {
        &self.lanes[id].server
    }

    /// If every server is given up: an item whose error says why.
    pub fn all_given_up_by(&self) -> Option<Item> {
        self.lanes.iter().map(|lane| lane.server.given_up_by).min()?
    }

    /// Changes a server, and acts on the room and the wake-up time that result.
    pub fn update<T>(&mut self, id: ServerId, timers: &mut Timers, change: impl FnOnce(&mut Server) -> T) -> T {
        let lane = &mut self.lanes[id];
        let result = change(&mut lane.server);
        if !lane.queue.is_empty() {
            self.candidates.insert(id);
        }
        if let Some(at) = lane.server.wake_at() {
            timers.set(at, Timer::Server(id));
        }
        result
    }

    pub fn listed(&mut self, server: ServerId) {
        if self.length == Some(self.read) {
            return;
        }
        self.read += 1;
        if self.routed {
            self.add_lanes_through(server);
            self.routes.push_back(server);
        }
    }

    pub fn end_list(&mut self) {
        self.length = Some(self.read);
    }

    /// How far the list should be read, when that has moved on enough to be worth a message.
    pub fn read_further(&mut self) -> Option<Item> {
        let most = if self.routed { ROUTED_LOOK_AHEAD } else { LOOK_AHEAD };
        // It starts small, since nothing starts before the first stretch has been read.
        let look_ahead = most.min(LOOK_AHEAD + 2 * self.next);
        let wanted = self.requested <= self.next + look_ahead / 2
            && self.length.is_none_or(|length| self.requested < length)
            && self.set_aside < MOST_SET_ASIDE;
        wanted.then(|| {
            self.requested = self.next + look_ahead;
            self.requested
        })
    }

    /// Counts a job as waiting while it sits on a timer, until `requeue`.
    pub fn hold(&mut self) {
        self.set_aside += 1;
    }

    pub fn requeue(&mut self, job: Job) {
        if job.refusals > 1 {
            self.suspects.push_back(job);
        } else {
            self.lanes[job.server].queue.push_back(job);
            self.candidates.insert(job.server);
        }
    }

    /// The next job whose server takes one. Those passed over wait in their server's lane.
    pub fn take(&mut self) -> Option<Job> {
        while let Some(&id) = self.candidates.first() {
            let lane = &mut self.lanes[id];
            if lane.server.takes_items()
                && let Some(job) = lane.queue.pop_front()
            {
                self.set_aside -= 1;
                return Some(job);
            }
            self.candidates.pop_first();
        }
        if !self.routed && !self.lanes[0].server.takes_items() {
            return None;
        }
        loop {
            let job = self.take_untried().or_else(|| self.take_suspect())?;
            let lane = &mut self.lanes[job.server];
            if lane.server.takes_items() {
                return Some(job);
            }
            lane.queue.push_back(job);
            self.set_aside += 1;
        }
    }

    fn take_untried(&mut self) -> Option<Job> {
        (self.next < self.read).then(|| {
            self.next += 1;
            let server = self.routes.pop_front().unwrap_or(0);
            Job { item: self.next - 1, server, failures: 0, refusals: 0 }
        })
    }

    fn take_suspect(&mut self) -> Option<Job> {
        self.suspects.pop_front().inspect(|_| self.set_aside -= 1)
    }

    fn add_lanes_through(&mut self, id: ServerId) {
        while self.lanes.len() <= id {
            self.lanes.push(Lane { server: Server::new(self.max), queue: VecDeque::new() });
        }
    }
}
