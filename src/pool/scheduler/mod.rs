//! The pool: its connections, its servers and its runs. A step takes in events, deals, and tends to the runs.
//! The files of this folder are the parts of a step.

mod attempts;
mod choosing;
mod closing;
mod crowding;
mod dealing;
mod failures;
mod lanes;
mod opening;
mod retries;
mod runs;
mod splitting;
mod timeouts;

use std::collections::{BTreeSet, VecDeque};
use std::time::Duration;

use super::backoff::Backoff;
use super::connections::{Connection, Stage};
use super::run::{Lane, LaneId, Run};
use super::server::Server;
use super::slab::Slab;
use super::timers::{Timer, Timers};
use super::{Command, ConnectionId, Event, ItemId, Lesson, PoolSettings, RunId, ServerId};
use closing::Closure;
use crowding::Crowding;
pub use splitting::MOST_PARTS;

/// Sums over all servers.
#[derive(Default)]
struct Totals {
    active: usize,
    /// The saves whose files are on disk.
    unheld_saves: usize,
    open: usize,
    opening: usize,
    in_service: usize,
    /// What counts against `max`: attempts and first connections, unless they have gone quiet.
    slots_taken: usize,
}

/// Counts of runs.
#[derive(Default)]
struct Census {
    begun: u64,
    unsettled: usize,
    /// Of those: the ones that may start more, the aborted ones, and the ones that report progress or lessons.
    running: usize,
    aborted: usize,
    watched: usize,
}

pub struct Scheduler {
    settings: PoolSettings,
    now: Duration,
    connections: Slab<Connection>,
    servers: Vec<Server>,
    runs: Vec<Run>,
    lanes: Slab<Lane>,
    totals: Totals,
    census: Census,
    /// Whether runs have overlapped since the pool was last without any.
    is_shared: bool,
    /// Whether files are spread evenly, as they are for the first run while it is alone.
    is_even: bool,
    /// The servers that may be able to start something, the longest unserved first.
    runnable: VecDeque<ServerId>,
    /// Those that have refused something, and those that have a large file under way.
    troubled: BTreeSet<ServerId>,
    splitting: BTreeSet<ServerId>,
    /// The work that waits for leave to make a further request, by server.
    asking: BTreeSet<(ServerId, Duration, ConnectionId, ItemId)>,
    /// The runs to look at in this step, and the lanes that have jobs for a server that they have given up.
    touched: Vec<RunId>,
    doomed: Vec<LaneId>,
    crowding: Crowding,
    closure: Closure,
    backoff: Backoff,
    timers: Timers,
    commands: Vec<Command>,
}

impl Scheduler {
    pub fn new(settings: PoolSettings) -> Self {
        Self {
            settings,
            now: Duration::ZERO,
            connections: Slab::default(),
            servers: Vec::new(),
            runs: Vec::new(),
            lanes: Slab::default(),
            totals: Totals::default(),
            census: Census::default(),
            is_shared: false,
            is_even: false,
            runnable: VecDeque::new(),
            troubled: BTreeSet::new(),
            splitting: BTreeSet::new(),
            asking: BTreeSet::new(),
            touched: Vec::new(),
            doomed: Vec::new(),
            crowding: Crowding::default(),
            closure: Closure::default(),
            backoff: Backoff::new(settings.seed),
            timers: Timers::default(),
            commands: Vec::new(),
        }
    }

    /// Takes in what has happened by `now`, the time since the pool was made, and adds what to do to `commands`.
    pub fn step(&mut self, now: Duration, events: impl IntoIterator<Item = Event>, commands: &mut Vec<Command>) {
        self.now = now;
        for event in events {
            self.handle(event);
        }
        while let Some(timer) = self.timers.pop_due(now) {
            self.fire(timer);
        }
        self.allow_further_requests();
        self.admit_waiting_servers();
        self.deal();
        self.split();
        self.make_room();
        self.tend_runs();
        self.wind_down();
        commands.append(&mut self.commands);
    }

    /// When `step` is to be called even if nothing happens.
    pub fn next_deadline(&self) -> Option<Duration> {
        self.timers.next().filter(|_| !self.has_ended())
    }

    /// Whether no run may start anything.
    pub fn is_halted(&self) -> bool {
        self.census.running == 0
    }

    pub fn is_waiting_for_time(&self) -> bool {
        self.timers.next().is_some()
    }

    /// Whether anybody is waiting for it.
    pub fn is_busy(&self) -> bool {
        self.census.unsettled > 0 || self.closure.is_under_way()
    }

    fn handle(&mut self, event: Event) {
        match event {
            Event::Downloaded(id, item) => self.downloaded(id, item),
            Event::Saved(id, item) => self.save_settled(id, item, None),
            Event::SaveFailed(id, item, fault) => self.save_settled(id, item, Some(fault)),
            Event::Streaming(id, item) => self.streaming(id, item),
            Event::SaveAbandoned(id, item) => drop(self.end_save(id, item)),
            Event::DownloadFailed(id, item, fault, gain) => self.download_failed(id, item, fault, gain),
            Event::Moved(id, item, server) => self.moved(id, item, server),
            Event::Deferred(id, item, delay) => self.deferred(id, item, delay),
            Event::Asked(id, item) => self.asked(id, item),
            Event::Run(run, event) => self.hear(run, event),
            Event::Closing => self.closure.ask(),
            Event::Hurry => self.closure.note_last_run(true),
            Event::Met(id, traits) => self.meet(id).sockets.suit(traits),
            Event::Answered(id, item, latency) => self.answered(id, item, latency),
            Event::Measured(id, bytes) => self.measured(id, bytes),
            Event::Verifiable(id) => self.connections.get(id).into_iter().for_each(|it| it.is_verifiable = true),
            Event::Verified(id, is_usable) => self.verified(id, is_usable),
            Event::Connected(id, width) => self.connected(id, width),
            Event::ConnectFailed(id, fault) => self.connect_failed(id, Some(fault)),
            Event::ConnectAbandoned(id) => self.connect_abandoned(id),
            Event::ObjectStore(id) => self.servers[id].sockets.widen(&self.settings),
            Event::Resized(id, width) => self.resized(id, width),
            Event::Lost(id) => self.lost(id),
            Event::Closed(id) => self.closed(id, false),
            Event::CloseFailed(id) => self.closed(id, true),
            Event::Running(operation) => self.begin_slice(operation),
            Event::Untimed(operation) => self.stop_clock(operation),
            Event::Silent(operation, is_silent) => self.heard(operation, is_silent),
            Event::Splittable { connection, item, left, parts } => self.splittable(connection, item, left, parts),
            Event::Skipped((id, Some(item))) => self.drop_attempt(id, item),
            Event::Skipped((id, None)) => self.connect_failed(id, None),
        }
    }

    fn fire(&mut self, timer: Timer) {
        match timer {
            Timer::Timeout(operation) => self.end_slice(operation),
            Timer::Server(id) => {
                self.servers[id].wake(self.now);
                self.wake(id);
            }
            Timer::Overdue(id, began) => self.overdue(id, began),
            Timer::Measure(id) if self.servers[id].load.active > 0 => self.commands.push(Command::Measure(id)),
            Timer::Measure(id) => self.measured(id, 0),
            Timer::Idle(id) => self.close_if_idle(id),
            Timer::Forget(id) => self.forget_if_unused(id),
            Timer::Held(run, server) => self.release_held(run, server),
            Timer::Run(run) => self.touch(run),
        }
    }

    fn stage(&mut self, id: ConnectionId) -> Stage {
        self.connections.get(id).map_or(Stage::Vacant, |connection| connection.stage)
    }

    /// Makes sure that the server is known.
    fn meet(&mut self, id: ServerId) -> &mut Server {
        while self.servers.len() <= id {
            self.servers.push(Server::new(&self.settings));
        }
        &mut self.servers[id]
    }

    /// Has `deal` look at the server.
    fn wake(&mut self, id: ServerId) {
        if !std::mem::replace(&mut self.servers[id].is_runnable, true) {
            self.runnable.push_back(id);
        }
    }

    /// For news of a server that its runs may want to report.
    fn tell(&mut self, id: ServerId, lesson: Option<Lesson>) {
        if self.census.watched == 0 {
            return;
        }
        for lane in self.lanes_of(id) {
            let run = self.lanes[lane].queue.run;
            self.touch(run);
            let lesson = lesson.filter(|_| self.runs[run].settings.tells_lessons);
            self.commands.extend(lesson.map(|lesson| Command::Learnt(run, id, lesson)));
        }
    }
}
