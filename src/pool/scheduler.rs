//! The course of a run: open, deal, close, settle. What follows a failure is in `recovery`.

use std::collections::HashMap;
use std::time::Duration;

use super::backlog::{Backlog, Job};
use super::backoff::Backoff;
use super::connections::{Connections, State};
use super::opening::Opening;
use super::progress::Progress;
use super::timers::{Timer, Timers};
use super::{Command, Config, Event, Item, Outcome, Reporting, Slot};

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
    pub(super) backlog: Backlog,
    pub(super) connections: Connections,
    pub(super) opening: Opening,
    pub(super) backoff: Backoff,
    pub(super) timers: Timers,
    pub(super) progress: Progress,
    /// The jobs that wait for an answer to `AskRetry`.
    pub(super) asking: HashMap<Item, Job>,
    /// The pool has lost a connection or been refused, so shares no longer count on unopened ones.
    pub(super) disturbed: bool,
    pub(super) commands: Vec<Command>,
    phase: Phase,
    first_failure: Option<Outcome>,
}

impl Scheduler {
    pub fn new(config: Config) -> Self {
        Self {
            now: Duration::ZERO,
            backlog: Backlog::new(&config),
            connections: Connections::default(),
            opening: Opening::new(config.max),
            backoff: Backoff::new(config.seed, config.retries),
            timers: Timers::default(),
            progress: Progress::default(),
            asking: HashMap::new(),
            disturbed: false,
            commands: Vec::new(),
            phase: Phase::Running,
            first_failure: None,
            config,
        }
    }

    /// Takes in what has happened by `now`, the time since the run began, and says what to do.
    pub fn step(&mut self, now: Duration, events: impl IntoIterator<Item = Event>) -> impl Iterator<Item = Command> {
        self.now = now;
        for event in events {
            self.handle(event);
        }
        while let Some(timer) = self.timers.pop_due(now) {
            self.fire(timer);
        }
        if self.phase == Phase::Running {
            self.deal();
            self.open_another();
            self.commands.extend(self.backlog.read_further().map(Command::Read));
        }
        self.wind_down();
        self.report();
        self.commands.drain(..)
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
            Event::Listed(server) => self.backlog.listed(server),
            Event::ListEnded => self.backlog.end_list(),
            Event::ListFailed if !self.config.stop_on_error => {
                self.first_failure.get_or_insert(Outcome::Interrupted);
                self.backlog.end_list();
            }
            Event::ListFailed | Event::Faulted => self.halt(Outcome::Interrupted),
            Event::Aborted => self.abort(),
            Event::Connected(slot) => self.connected(slot),
            Event::ConnectFailed { slot, retry_after } => self.connect_failed(slot, State::Vacant, retry_after),
            Event::ConnectAbandoned(slot) => self.connect_failed(slot, State::Abandoned, Duration::ZERO),
            Event::Downloaded(slot) => self.downloaded(slot),
            Event::DownloadFailed(slot, fault) => self.download_failed(slot, fault),
            Event::Saved(slot) => self.save_settled(slot, None),
            Event::SaveFailed(slot, item) => self.save_settled(slot, Some(item)),
            Event::Closed(slot) => self.closed(slot, None),
            Event::CloseFailed(slot) => self.closed(slot, Some(Outcome::CloseFailed(slot))),
            Event::Skipped(slot) => self.skipped(slot),
            Event::RetryAnswered { item, retry } => self.retry_answered(item, retry),
        }
    }

    fn fire(&mut self, timer: Timer) {
        match timer {
            Timer::Timeout(slot) => self.commands.push(Command::Expire(slot)),
            Timer::Requeue(job) => self.backlog.requeue(job),
            Timer::Server(id) => self.backlog.update(id, &mut self.timers, |server| server.wake(self.now)),
            Timer::Poll => {}
        }
    }

    fn deal(&mut self) {
        let unopened = self.unopened();
        while let Some(slot) = self.connections.least_used()
            && (!self.config.even || self.connections.is_under_share(slot, self.backlog.waiting(), unopened))
            && let Some(job) = self.backlog.take()
        {
            if let Some(cause) = self.backlog.server(job.server).given_up_by {
                self.give_up(job.item, cause);
                continue;
            }
            self.backlog.update(job.server, &mut self.timers, |server| server.started(job.item, self.now));
            self.connections.start(job);
            self.issue(slot, Command::Download(slot, job.item));
        }
    }

    /// The connections that are yet to open and already have a share kept for them.
    fn unopened(&self) -> usize {
        if self.disturbed || !self.config.even {
            return 0;
        }
        let items = usize::try_from(self.backlog.total()).unwrap_or(usize::MAX);
        self.opening.limit().min(items).saturating_sub(self.connections.in_service())
    }

    fn open_another(&mut self) {
        let (open, waiting) = (self.connections.open(), self.backlog.waiting());
        let idle = self.connections.in_service() - self.connections.downloading();
        let has_use = waiting > idle as u64 || (waiting > 0 && self.unopened() > 0);
        if !has_use || self.opening.is_pending() || open >= self.opening.limit().min(self.backlog.capacity()) {
            return;
        }
        if self.now < self.opening.not_before() {
            return self.timers.set(self.opening.not_before(), Timer::Poll);
        }
        self.opening.begin(open);
        let slot = self.connections.reserve();
        self.issue(slot, Command::Connect(slot));
    }

    fn connected(&mut self, slot: Slot) {
        match self.connections.state(slot) {
            State::Opening => {
                self.stop_clock(slot);
                self.opening.succeeded();
                if self.connections.in_service() < self.backlog.capacity() {
                    self.connections.admit(slot, self.disturbed);
                } else {
                    self.retire(slot);
                }
            }
            State::Abandoned => self.close(slot, true),
            _ => {}
        }
    }

    fn downloaded(&mut self, slot: Slot) {
        match self.connections.state(slot) {
            State::Downloading(job) => {
                self.stop_clock(slot);
                self.backlog.update(job.server, &mut self.timers, |server| server.answered(job.item, self.now));
                self.connections.begin_save(slot);
                self.connections.set(slot, State::Idle);
            }
            // It finished just as an abort closed it, and its save is under way all the same.
            State::Closing { .. } => self.connections.begin_save(slot),
            _ => {}
        }
    }

    fn save_settled(&mut self, slot: Slot, failed: Option<Item>) {
        if !self.connections.has_saves(slot) {
            return;
        }
        self.connections.end_save(slot);
        match failed {
            None => self.progress.saved += 1,
            Some(item) => self.give_up(item, item),
        }
        if self.connections.state(slot) == State::Retiring {
            self.retire(slot);
        }
    }

    fn skipped(&mut self, slot: Slot) {
        let state = match self.connections.state(slot) {
            State::Opening | State::Abandoned => {
                self.opening.cancel();
                State::Vacant
            }
            State::Downloading(_) => State::Idle,
            _ => return,
        };
        self.stop_clock(slot);
        self.connections.set(slot, state);
    }

    /// Takes a connection out of service in mid-run.
    pub(super) fn retire(&mut self, slot: Slot) {
        self.disturbed = true;
        if self.connections.has_saves(slot) {
            self.connections.set(slot, State::Retiring);
        } else {
            self.close(slot, true);
        }
    }

    fn close(&mut self, slot: Slot, retired: bool) {
        self.stop_clock(slot);
        self.connections.set(slot, State::Closing { retired });
        self.issue(slot, Command::Close(slot));
    }

    fn closed(&mut self, slot: Slot, failure: Option<Outcome>) {
        let State::Closing { retired } = self.connections.state(slot) else { return };
        self.stop_clock(slot);
        self.connections.set(slot, State::Vacant);
        if retired {
            // A dead connection often fails to close, and the run has already dealt with its error.
            self.opening.wait_for_freed_slot(self.now, &mut self.backoff);
        } else {
            self.first_failure = self.first_failure.or(failure);
        }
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
        if self.phase < Phase::Closing {
            self.close_all();
        }
    }

    fn close_all(&mut self) {
        self.phase = Phase::Closing;
        self.opening.cancel();
        for slot in self.connections.slots() {
            match self.connections.state(slot) {
                State::Idle | State::Downloading(_) | State::Retiring => self.close(slot, false),
                State::Opening => {
                    self.stop_clock(slot);
                    self.connections.set(slot, State::Abandoned);
                }
                State::Vacant | State::Abandoned | State::Closing { .. } => {}
            }
        }
    }

    fn wind_down(&mut self) {
        let saving = self.connections.saving() > 0;
        let working = saving || self.connections.downloading() > 0 || !self.asking.is_empty();
        if self.phase == Phase::Running && !working && self.backlog.is_exhausted() {
            self.phase = Phase::Draining;
            if self.progress.failed > 0 {
                self.halt(self.backlog.all_given_up_by().map_or(Outcome::SomeFailed, Outcome::ItemFailed));
            }
        }
        if self.phase == Phase::Draining && !working && !self.opening.is_pending() {
            self.close_all();
        }
        if self.phase == Phase::Closing && !saving && self.connections.open() == 0 {
            self.phase = Phase::Settled;
            if self.config.reporting != Reporting::Never {
                self.commands.push(self.progress.counts(self.backlog.total(), 0));
            }
            self.commands.push(Command::Settle(self.first_failure.unwrap_or(Outcome::Done)));
        }
    }

    fn report(&mut self) {
        if self.config.reporting == Reporting::Never || self.is_settled() {
            return;
        }
        let counts = self.progress.counts(self.backlog.total(), self.connections.in_service());
        let downloading = self.connections.downloading() > 0;
        if self.progress.is_due(counts, self.config.reporting, downloading, self.now, &mut self.timers) {
            self.commands.push(counts);
        }
    }

    /// Sends a command that the `timeout` option bounds.
    fn issue(&mut self, slot: Slot, command: Command) {
        self.commands.push(command);
        if let Some(timeout) = self.config.timeout {
            let at = self.now.saturating_add(timeout);
            *self.connections.deadline(slot) = Some(at);
            self.timers.set(at, Timer::Timeout(slot));
        }
    }

    pub(super) fn stop_clock(&mut self, slot: Slot) {
        if let Some(at) = self.connections.deadline(slot).take() {
            self.timers.cancel(at, Timer::Timeout(slot));
        }
    }
}
