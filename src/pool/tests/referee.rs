//! Watches what the scheduler hears and says, checks what must always hold, and keeps a record.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use super::world::{Call, Config, Key, key, ms};
use crate::model::Fault;
use crate::pool::{
    Command, ConnectionId, Counts, Event, ItemId, Lesson, Outcome, Reporting, RunEvent, RunId, RunSettings, Scheduler,
    ServerId, Work,
};

/// Far beyond what any simulated run needs.
const MOST_STEPS: u64 = 100_000;
const MOST_STEPS_FOR_EACH_ITEM: u64 = 300;

#[derive(Clone, Copy)]
pub struct Start {
    pub at: Duration,
    pub server: ServerId,
    pub item: Key,
    pub work: Work,
}

#[derive(Default)]
pub struct Record {
    /// That of the first run, and how and when each has ended.
    pub outcome: Option<Outcome>,
    pub endings: BTreeMap<RunId, (Outcome, Duration)>,
    pub forgotten: Vec<(Duration, ServerId)>,
    pub verifications: usize,
    pub ended_at: Duration,
    pub steps: u64,
    pub starts: Vec<Start>,
    /// Listed and found, and those of them that ended with no file to save.
    pub items: u64,
    pub resolved: u64,
    pub folders: u64,
    pub saved: BTreeMap<Key, Duration>,
    pub failed: BTreeMap<Key, Duration>,
    pub failed_attempts: usize,
    /// The saves that failed for a reason that had already ended the run.
    pub repeated_fatal: usize,
    pub retries_asked: usize,
    pub skipped: usize,
    pub connects: usize,
    pub failed_connects: usize,
    /// For each connection that opened: the files that it started, and when it was told to close.
    pub closes: Vec<(u64, Duration)>,
    pub most_sockets: usize,
    pub most_in_flight: usize,
    pub most_read_ahead: u64,
    pub reports: Vec<(Duration, Counts)>,
    pub lessons: Vec<Lesson>,
}

impl Record {
    pub fn start_times(&self, item: Key) -> Vec<Duration> {
        let starts = self.starts.iter().filter(|start| start.item == item && start.work != Work::Check);
        starts.map(|start| start.at).collect()
    }

    pub fn last_saved_at(&self) -> Duration {
        self.saved.values().max().copied().unwrap_or_default()
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum State {
    #[default]
    Gone,
    Opening,
    Abandoned,
    Open,
    Lost,
    Closing,
}

#[derive(Default)]
struct Connection {
    state: State,
    server: ServerId,
    width: usize,
    /// With whether each is silent.
    running: BTreeMap<ItemId, (Work, bool)>,
    saves: usize,
    files: u64,
}

#[derive(Clone, Default)]
struct Server {
    sockets: usize,
    running: usize,
    last_starts: VecDeque<Duration>,
}

struct Run {
    settings: RunSettings,
    /// Its items that have yet to end.
    open_items: u64,
    saves: usize,
    must_halt: bool,
    has_met_fatal: bool,
    is_aborted: bool,
}

pub struct Referee {
    runs: Vec<Run>,
    config: Config,
    pub record: Record,
    connections: Vec<Connection>,
    servers: Vec<Server>,
    /// The items that are being downloaded or saved, and those that have ended.
    taken: BTreeSet<ItemId>,
    streams: BTreeSet<ItemId>,
    sockets: usize,
    opening: usize,
    /// Not counting the silent.
    in_flight: usize,
    has_ended: bool,
}

impl Referee {
    pub fn new(config: &Config, calls: &[Call], servers: usize) -> Self {
        let run_of = |call: &Call| {
            let (open_items, saves, must_halt, has_met_fatal, is_aborted) = Default::default();
            Run { settings: call.settings, open_items, saves, must_halt, has_met_fatal, is_aborted }
        };
        Self {
            runs: calls.iter().map(run_of).collect(),
            config: config.clone(),
            record: Record::default(),
            connections: Vec::new(),
            servers: vec![Server::default(); servers],
            taken: BTreeSet::new(),
            streams: BTreeSet::new(),
            sockets: 0,
            opening: 0,
            in_flight: 0,
            has_ended: false,
        }
    }

    fn set_state(&mut self, id: ConnectionId, state: State) {
        let connection = &mut self.connections[id];
        let before = std::mem::replace(&mut connection.state, state);
        let counts = |state| usize::from(!matches!(state, State::Gone | State::Abandoned));
        let server = &mut self.servers[connection.server];
        server.sockets = server.sockets + counts(state) - counts(before);
        self.sockets = self.sockets + counts(state) - counts(before);
        self.opening = self.opening + usize::from(state == State::Opening) - usize::from(before == State::Opening);
    }

    fn stop(&mut self, id: ConnectionId, item: ItemId) -> Option<Work> {
        let (work, is_silent) = self.connections[id].running.remove(&item)?;
        if work < Work::Folder {
            self.streams.remove(&item);
        }
        self.servers[self.connections[id].server].running -= 1;
        self.in_flight -= usize::from(!is_silent);
        Some(work)
    }

    fn put_back(&mut self, id: ConnectionId, item: ItemId) {
        if !matches!(self.stop(id, item), Some(Work::Part | Work::Check)) {
            self.taken.remove(&item);
        }
    }

    fn count_saves(&mut self, id: ConnectionId, item: ItemId, change: isize) {
        self.connections[id].saves = self.connections[id].saves.wrapping_add_signed(change);
        self.runs[item.run].saves = self.runs[item.run].saves.wrapping_add_signed(change);
    }

    pub fn hear(&mut self, now: Duration, event: &Event) {
        match *event {
            Event::Run(run, RunEvent::Listed(count) | RunEvent::Found(count)) => {
                self.runs[run].open_items += count;
                self.record.items += count;
                let ahead = self.record.items.saturating_sub(self.taken.len() as u64);
                self.record.most_read_ahead = self.record.most_read_ahead.max(ahead);
            }
            Event::Run(run, RunEvent::Resolved) => {
                self.runs[run].open_items -= 1;
                self.record.resolved += 1;
            }
            Event::Connected(id, width) if self.connections[id].state != State::Closing => {
                self.set_state(id, State::Open);
                self.connections[id].width = width;
            }
            Event::ConnectFailed(id, _) | Event::Skipped((id, None))
                if self.connections[id].state != State::Closing =>
            {
                self.record.failed_connects += 1;
                self.set_state(id, State::Gone);
            }
            Event::ConnectAbandoned(id) => self.set_state(id, State::Abandoned),
            Event::Resized(id, width) => self.connections[id].width = width,
            Event::Lost(id) if self.connections[id].state == State::Open => self.set_state(id, State::Lost),
            Event::Closed(id) | Event::CloseFailed(id) => self.set_state(id, State::Gone),
            Event::Silent((id, Some(item)), is_silent) => {
                if let Some((_, was_silent)) = self.connections[id].running.get_mut(&item) {
                    self.in_flight = self.in_flight + usize::from(*was_silent) - usize::from(is_silent);
                    *was_silent = is_silent;
                }
            }
            Event::Downloaded(id, item) => match self.stop(id, item) {
                Some(Work::Folder) => {
                    self.runs[item.run].open_items -= 1;
                    self.record.folders += 1;
                }
                Some(Work::Part | Work::Check) | None => {}
                _ => self.count_saves(id, item, 1),
            },
            Event::Streaming(id, item) => {
                self.streams.insert(item);
                self.count_saves(id, item, 1);
            }
            Event::SaveAbandoned(id, item) => self.count_saves(id, item, -1),
            Event::DownloadFailed(id, item, fault, _) => {
                self.record.failed_attempts += 1;
                let run = &mut self.runs[item.run];
                run.must_halt |= fault == Fault::Unknown && !run.settings.is_persistent();
                self.put_back(id, item);
            }
            Event::Moved(id, item, _) => self.put_back(id, item),
            Event::Skipped((id, Some(item))) => {
                self.record.skipped += 1;
                self.put_back(id, item);
            }
            Event::Saved(id, item) | Event::SaveFailed(id, item, _) => {
                self.count_saves(id, item, -1);
                if self.connections[id].running.get(&item).is_some_and(|(work, _)| *work < Work::Folder) {
                    self.stop(id, item);
                }
                if let Event::SaveFailed(_, _, fault) = *event {
                    let run = &mut self.runs[item.run];
                    run.must_halt |= run.settings.stop_on_error || fault == Fault::Fatal;
                    self.record.repeated_fatal +=
                        usize::from(fault == Fault::Fatal && std::mem::replace(&mut run.has_met_fatal, true));
                    self.taken.remove(&item);
                } else {
                    self.runs[item.run].open_items -= 1;
                    assert!(self.record.saved.insert(key(item), now).is_none(), "{item:?} was saved twice");
                }
            }
            Event::Run(run, RunEvent::Aborted) => (self.runs[run].must_halt, self.runs[run].is_aborted) = (true, true),
            Event::Run(run, RunEvent::Faulted) => self.runs[run].must_halt = true,
            Event::Run(run, RunEvent::ListFailed) => self.runs[run].must_halt |= self.runs[run].settings.stop_on_error,
            _ => {}
        }
    }

    pub fn stepped(&mut self, now: Duration, commands: &[Command], scheduler: &Scheduler) {
        self.record.steps += 1;
        assert!(self.record.steps < MOST_STEPS + MOST_STEPS_FOR_EACH_ITEM * self.record.items, "the run does not end");
        assert!(scheduler.next_deadline().is_none_or(|at| at > now), "a deadline that has passed makes a busy loop");
        for command in commands {
            assert!(!self.has_ended, "{command:?} after the end");
            match *command {
                Command::Connect(id, server) => self.connect(id, server),
                Command::Start(id, item, work) => self.start(now, id, item, work),
                Command::Close(id) => self.close(now, id),
                Command::GiveUp(item, _) => {
                    assert!(self.taken.insert(item), "{item:?} was given up while under way, or after its end");
                    self.record.failed.insert(key(item), now);
                    let run = &mut self.runs[item.run];
                    (run.open_items, run.must_halt) = (run.open_items - 1, run.must_halt || run.settings.stop_on_error);
                }
                Command::AskRetry(_) => self.record.retries_asked += 1,
                Command::Cancel(id, item) if self.streams.contains(&item) => {
                    self.stop(id, item);
                }
                Command::Verify(_) => self.record.verifications += 1,
                Command::Progress(0) => self.record.reports.push((now, scheduler.counts(0))),
                Command::Learnt(_, _, lesson) => self.record.lessons.push(lesson),
                Command::Forget(server) => {
                    assert_eq!(self.servers[server].sockets, 0, "a server in use is forgotten");
                    self.record.forgotten.push((now, server));
                }
                Command::Settle(id, outcome) => {
                    let run = &mut self.runs[id];
                    assert_eq!(run.saves, 0, "saves are left");
                    assert!(
                        run.open_items == 0 || !matches!(outcome, Outcome::Done | Outcome::SomeFailed),
                        "items are left"
                    );
                    assert!(self.record.endings.insert(id, (outcome, now)).is_none(), "{id} ends twice");
                    run.must_halt = true;
                }
                Command::End(_) => {
                    // Nothing waits for the user's `connect` after an abort.
                    let is_hasty = self.runs.iter().any(|run| run.is_aborted) && !self.config.built_in;
                    assert_eq!(self.sockets, if is_hasty { self.opening } else { 0 }, "connections are left");
                    assert_eq!(self.record.endings.len(), self.runs.len(), "runs are left");
                    (self.has_ended, self.record.outcome, self.record.ended_at) =
                        (true, Some(self.record.endings[&0].0), now);
                    if self.config.reporting != Reporting::Never {
                        self.record.reports.push((now, scheduler.counts(0)));
                    }
                }
                _ => {}
            }
        }
    }

    fn connect(&mut self, id: ConnectionId, server: ServerId) {
        assert!(!self.runs.iter().all(|run| run.must_halt), "a connect after a failure");
        assert!(self.config.built_in || self.opening == 0, "the user's connections open one at a time");
        self.connections.resize_with(self.connections.len().max(id + 1), Connection::default);
        assert_eq!((self.connections[id].state, self.connections[id].saves), (State::Gone, 0), "{id} is in use");
        self.connections[id] = Connection { server, ..Connection::default() };
        self.set_state(id, State::Opening);
        assert!(self.servers[server].sockets <= self.config.max.min(self.config.max_sockets), "too many sockets");
        assert!(self.sockets <= self.config.most_connections, "too many connections in all");
        self.record.connects += 1;
        self.record.most_sockets = self.record.most_sockets.max(self.sockets);
    }

    fn start(&mut self, now: Duration, id: ConnectionId, item: ItemId, work: Work) {
        assert!(!self.runs[item.run].must_halt, "a download after a failure");
        let (config, connection) = (&self.config, &mut self.connections[id]);
        let server = &mut self.servers[connection.server];
        assert_eq!(connection.state, State::Open);
        assert!(connection.running.insert(item, (work, false)).is_none(), "{item:?} runs twice on one connection");
        assert!(connection.running.len() <= connection.width, "too many downloads on one connection");
        let held = connection.running.len() + connection.saves;
        let (run, most) = (&self.runs[item.run], config.max.saturating_mul(2));
        let is_bounded = if self.runs.len() == 1 { held <= 2 * connection.width } else { run.saves < most };
        assert!(!run.settings.saves_hold_memory || is_bounded, "too many files in memory");
        assert!(matches!(work, Work::Part | Work::Check) || self.taken.insert(item), "{item:?} is started twice");
        connection.files += u64::from(work < Work::Folder);
        (server.running, self.in_flight) = (server.running + 1, self.in_flight + 1);
        assert!(server.running.max(self.in_flight) <= config.max, "too many files in flight");
        // An interval too short for a timer is kept over a stretch of requests.
        let stretch = if config.request_interval < ms(1) { 40 } else { 1 };
        server.last_starts.push_back(now);
        if server.last_starts.len() > stretch as usize {
            let since = now - server.last_starts.pop_front().expect("a start");
            assert!(since >= config.request_interval * stretch, "{stretch} requests in {since:?}");
        }
        self.record.most_in_flight = self.record.most_in_flight.max(self.in_flight);
        self.record.starts.push(Start { at: now, server: connection.server, item: key(item), work });
    }

    fn close(&mut self, now: Duration, id: ConnectionId) {
        let connection = &self.connections[id];
        let stops_opening = self.config.built_in && connection.state == State::Opening;
        assert!(matches!(connection.state, State::Open | State::Lost) || stops_opening, "{id} is not open");
        let items: Vec<_> = connection.running.keys().copied().collect();
        assert!(items.iter().all(|item| self.runs[item.run].is_aborted), "closed under a download");
        let has_abort = self.runs.iter().any(|run| run.is_aborted);
        assert!(has_abort || self.config.built_in || connection.saves == 0, "closed under a save");
        if !stops_opening {
            self.record.closes.push((connection.files, now));
        }
        for item in items {
            self.stop(id, item);
        }
        self.set_state(id, State::Closing);
    }
}
