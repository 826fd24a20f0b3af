//! The course of a run: take in events, deal, close, settle.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::time::Duration;

use super::backoff::Backoff;
use super::connections::{Connections, State};
use super::crowding::Crowding;
use super::job::Job;
use super::look_ahead::LookAhead;
use super::progress::Progress;
use super::queue::Queue;
use super::server::Server;
use super::timers::{Timer, Timers};
use super::{Command, Config, Event, ItemId, Lesson, Outcome, Reporting, ServerId};
use crate::model::Fault;

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Phase {
    Running,
    /// Nothing new starts, and what is under way finishes.
    Draining,
    Closing,
    Settled,
}

pub struct Scheduler {
    pub(super) config: Config,
    pub(super) now: Duration,
    pub(super) servers: Vec<Server>,
    /// The servers that may be able to start something, the longest unserved first.
    pub(super) runnable: VecDeque<ServerId>,
    /// Those that have refused something, and those that have a large file under way.
    pub(super) troubled: BTreeSet<ServerId>,
    pub(super) splitting: BTreeSet<ServerId>,
    pub(super) connections: Connections,
    pub(super) look_ahead: LookAhead,
    pub(super) backoff: Backoff,
    pub(super) timers: Timers,
    pub(super) progress: Progress,
    /// The jobs that wait for an answer to `AskRetry`.
    pub(super) asking: HashMap<ItemId, (ServerId, Job)>,
    pub(super) commands: Vec<Command>,
    /// The items that are known and have yet to be queued, and those of them that wait for the list's end.
    pub(super) unqueued: u64,
    postponed: u64,
    /// The sums over all servers.
    waiting: u64,
    untried: u64,
    pub(super) active: usize,
    pub(super) saving: usize,
    pub(super) open: usize,
    pub(super) opening: usize,
    pub(super) in_service: usize,
    /// What counts against `max`: attempts and first connections, unless they have gone quiet.
    pub(super) slots_taken: usize,
    pub(super) crowding: Crowding,
    phase: Phase,
    is_aborted: bool,
    pub(super) has_met_fatal: bool,
    pub(super) first_failure: Option<Outcome>,
}

impl Scheduler {
    pub fn new(config: Config) -> Self {
        Self {
            now: Duration::ZERO,
            servers: Vec::new(),
            runnable: VecDeque::new(),
            troubled: BTreeSet::new(),
            splitting: BTreeSet::new(),
            connections: Connections::default(),
            look_ahead: LookAhead::new(config.length),
            backoff: Backoff::new(config.seed),
            timers: Timers::default(),
            progress: Progress::default(),
            asking: HashMap::new(),
            commands: Vec::new(),
            unqueued: 0,
            postponed: 0,
            waiting: 0,
            untried: 0,
            active: 0,
            saving: 0,
            open: 0,
            opening: 0,
            in_service: 0,
            slots_taken: 0,
            crowding: Crowding::default(),
            phase: Phase::Running,
            is_aborted: false,
            has_met_fatal: false,
            first_failure: None,
            config,
        }
    }

    /// Takes in what has happened by `now`, the time since the run began, and adds what to do to `commands`.
    pub fn step(&mut self, now: Duration, events: impl IntoIterator<Item = Event>, commands: &mut Vec<Command>) {
        self.now = now;
        for event in events {
            self.handle(event);
        }
        while let Some(timer) = self.timers.pop_due(now) {
            self.fire(timer);
        }
        if self.phase == Phase::Running && !self.is_backlogged() {
            self.admit_waiting_servers();
            self.deal();
            self.split();
            self.make_room();
            self.read_ahead();
        }
        self.wind_down();
        self.report();
        commands.append(&mut self.commands);
    }

    /// When `step` is to be called even if nothing happens.
    pub fn next_deadline(&self) -> Option<Duration> {
        self.timers.next().filter(|_| !self.is_settled())
    }

    /// Whether no download and no connect may start any more.
    pub fn is_halted(&self) -> bool {
        self.phase != Phase::Running
    }

    pub fn is_settled(&self) -> bool {
        self.phase == Phase::Settled
    }

    fn handle(&mut self, event: Event) {
        match event {
            Event::Downloaded(id, item) => self.downloaded(id, item),
            Event::Saved(id, item) => self.save_settled(id, item, None),
            Event::SaveFailed(id, item, fault) => self.save_settled(id, item, Some(fault)),
            Event::Streaming(id, item) => self.streaming(id, item),
            Event::SaveAbandoned(id) => drop(self.end_save(id)),
            Event::DownloadFailed(id, item, fault, gain) => self.download_failed(id, item, fault, gain),
            Event::Moved(id, item, server) => self.moved(id, item, server),
            Event::Deferred(id, item, delay) => self.deferred(id, item, delay),
            Event::Heard => self.progress.heard += 1,
            Event::Listed(count) => {
                self.look_ahead.read += count;
                self.unqueued += count;
            }
            Event::Found(count) => {
                self.progress.found += count;
                self.unqueued += count;
            }
            Event::Postponed(count) => self.postponed += count,
            Event::Recalled(count) => self.postponed -= count,
            Event::Met(id, traits) => {
                self.meet(id);
                self.servers[id].sockets.opens_together = traits.opens_together;
                self.servers[id].window.suit(traits);
            }
            Event::Queued(server, items, work) => self.queued(server, items, work),
            Event::Resolved => {
                self.unqueued -= 1;
                self.progress.saved += 1;
            }
            Event::Rejected(item, fault) => {
                self.unqueued -= 1;
                self.fail_unsaved(item, fault);
            }
            Event::ListEnded => self.look_ahead.length = Some(self.look_ahead.read),
            Event::ListFailed if !self.config.stop_on_error => {
                self.first_failure.get_or_insert(Outcome::Interrupted);
                self.look_ahead.length = Some(self.look_ahead.read);
            }
            Event::ListFailed | Event::Faulted => self.halt(Outcome::Interrupted),
            Event::Aborted => self.abort(),
            Event::Connected(id, width) => self.connected(id, width),
            Event::ConnectFailed(id, fault) => self.connect_failed(id, Some(fault)),
            Event::ConnectAbandoned(id) => self.connect_failed(id, None),
            Event::Resized(id, width) => self.resized(id, width),
            Event::Lost(id) => self.retire(id),
            Event::Closed(id) => self.closed(id, None),
            Event::CloseFailed(id) => self.closed(id, Some(Outcome::CloseFailed(id))),
            Event::Running(operation) => self.begin_slice(operation),
            Event::Untimed(operation) => self.stop_clock(operation),
            Event::Silent(operation, is_silent) => self.heard(operation, is_silent),
            Event::Splittable { connection, item, left, parts } => self.splittable(connection, item, left, parts),
            Event::Skipped((id, Some(item))) => drop(self.end_attempt(id, item).map(|_| self.release(id))),
            Event::Skipped((id, None)) => self.connect_failed(id, Some(Fault::Unknown)),
            Event::RetryAnswered(item, retry) => self.retry_answered(item, retry),
        }
    }

    fn fire(&mut self, timer: Timer) {
        match timer {
            Timer::Timeout(operation) => self.end_slice(operation),
            Timer::Server(id) => {
                let now = self.now;
                self.servers[id].wake(now);
                self.change_queue(id, |queue| queue.release_held(now));
            }
            Timer::Overdue(id, began) => self.overdue(id, began),
            Timer::Step => {}
        }
    }

    /// Makes sure that the server is known.
    pub(super) fn meet(&mut self, id: ServerId) {
        while self.servers.len() <= id {
            self.servers.push(Server::new(&self.config));
        }
    }

    /// Has `deal` look at the server.
    pub(super) fn wake(&mut self, id: ServerId) {
        if !std::mem::replace(&mut self.servers[id].is_runnable, true) {
            self.runnable.push_back(id);
        }
    }

    /// Every change to a queue goes through here, which keeps the sums.
    #[inline(always)]
    pub(super) fn change_queue<T>(&mut self, id: ServerId, change: impl FnOnce(&mut Queue) -> T) -> T {
        let queue = &mut self.servers[id].queue;
        let (waiting, untried) = (queue.waiting(), queue.untried());
        let result = change(queue);
        self.waiting = self.waiting - waiting + queue.waiting();
        self.untried = self.untried - untried + queue.untried();
        self.wake(id);
        result
    }

    pub(super) fn tell(&mut self, id: ServerId, lesson: Lesson) {
        if self.config.tells_lessons {
            self.commands.push(Command::Learnt(id, lesson));
        }
    }

    fn read_ahead(&mut self) {
        if self.look_ahead.is_read_out() {
            return;
        }
        let ahead = self.untried + self.unqueued - self.postponed;
        if self.config.built_in {
            let is_limited = || self.troubled.iter().any(|id| self.servers[*id].concurrency.is_confirmed);
            self.look_ahead.deepen(ahead, is_limited, self.now, &mut self.timers);
        }
        self.commands.extend(self.look_ahead.read_further(ahead, self.waiting - self.untried).map(Command::Read));
    }

    pub(super) fn halt(&mut self, failure: Outcome) {
        self.first_failure.get_or_insert(failure);
        if self.phase == Phase::Running {
            self.phase = Phase::Draining;
        }
    }

    fn abort(&mut self) {
        self.halt(Outcome::Interrupted);
        self.asking.clear();
        self.is_aborted = true;
    }

    fn close_all(&mut self) {
        self.phase = Phase::Closing;
        for id in self.connections.ids() {
            match self.connections.state(id) {
                State::InService | State::Retiring => self.close(id, false),
                State::Opening => self.stop_opening(id),
                State::Vacant | State::Abandoned | State::Closing { .. } => {}
            }
        }
    }

    pub(super) fn is_exhausted(&self) -> bool {
        self.look_ahead.is_read_out() && self.waiting == 0 && self.unqueued == 0
    }

    fn wind_down(&mut self) {
        let working = self.saving > 0 || self.active > 0 || !self.asking.is_empty();
        if self.phase == Phase::Running && !working && self.is_exhausted() {
            self.phase = Phase::Draining;
            if self.progress.failed > 0 {
                // If every server is gone, that is the error, and not each of the files.
                let example = self.servers.iter().map(|server| server.given_up.as_ref()?.example).min().flatten();
                self.halt(example.map_or(Outcome::SomeFailed, Outcome::ItemFailed));
            }
        }
        // The user's `connect` cannot be stopped, so it is waited for.
        let is_drained = !working && (self.opening == 0 || self.config.built_in);
        if self.phase == Phase::Draining && (is_drained || self.is_aborted) {
            self.close_all();
        }
        if self.phase == Phase::Closing && self.saving == 0 && self.open == 0 {
            self.phase = Phase::Settled;
            if self.config.reporting != Reporting::Never {
                self.commands.push(Command::Progress);
            }
            self.commands.push(Command::Settle(self.first_failure.unwrap_or(Outcome::Done)));
        }
    }
}
