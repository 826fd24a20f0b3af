//! A driver on simulated time. It checks what must hold in every run as each command arrives.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::Duration;

use crate::pool::{Command, Config, Event, Fault, Item, Outcome, Reporting, Scheduler, ServerId, Slot};

pub const fn ms(count: u64) -> Duration {
    Duration::from_millis(count)
}

pub fn config(length: Item, max: usize) -> Config {
    Config {
        max,
        length: Some(length),
        routed: false,
        even: true,
        timeout: None,
        retries: 0,
        asks_before_retry: false,
        stop_on_error: true,
        reporting: Reporting::Never,
        seed: 1,
    }
}

/// What the world can see when it is asked to connect or download.
pub struct View {
    pub now: Duration,
    pub open: usize,
    /// The downloads that the item's server is serving.
    pub serving: usize,
    /// Earlier attempts at this item, or earlier connects.
    pub attempts: usize,
}

/// The other side of a run. Each answer is how long the operation takes and how it ends.
pub trait World {
    fn connect(&mut self, _: &View) -> (Duration, bool) {
        (ms(1), true)
    }
    fn download(&mut self, _: Item, _: &View) -> (Duration, Option<Fault>) {
        (ms(10), None)
    }
    fn save(&mut self) -> (Duration, bool) {
        (ms(1), true)
    }
    fn close(&mut self) -> (Duration, bool) {
        (ms(1), true)
    }
    fn should_retry(&mut self) -> (Duration, bool) {
        (ms(0), true)
    }
    fn list_delay(&mut self) -> Duration {
        ms(0)
    }
    fn server_of(&self, _: Item) -> ServerId {
        0
    }
    /// An event that comes from outside, and when.
    fn interruption(&mut self) -> Option<(Duration, Event)> {
        None
    }
}

#[derive(Default)]
pub struct Record {
    pub outcome: Option<Outcome>,
    pub ended_at: Duration,
    pub connects: usize,
    pub most_open: usize,
    pub starts: Vec<(Duration, Item)>,
    pub refusals: usize,
    pub saved: HashSet<Item>,
    pub given_up: HashSet<Item>,
    /// Downloads per connection, in the order of closing.
    pub shares: Vec<u64>,
    pub close_times: Vec<Duration>,
    pub reports: Vec<(Duration, Command)>,
}

type Ticket = (Duration, usize);

#[derive(Default)]
struct Connection {
    is_open: bool,
    is_closing: bool,
    operation: Option<Ticket>,
    item: Option<Item>,
    is_served: bool,
    saves: usize,
    downloads: u64,
}

struct Simulator<'a, W> {
    world: &'a mut W,
    config: Config,
    length: Item,
    now: Duration,
    agenda: BTreeMap<Ticket, (Event, Option<Item>)>,
    tickets: usize,
    connections: HashMap<Slot, Connection>,
    attempts: HashMap<Item, usize>,
    saving: HashSet<Item>,
    requested: Item,
    last_listed_at: Duration,
    is_halted: bool,
    is_aborted: bool,
    record: Record,
}

/// Runs a list of `length` items to its end.
pub fn simulate(config: Config, length: Item, world: &mut impl World) -> Record {
    let mut scheduler = Scheduler::new(config.clone());
    let mut simulator = Simulator {
        world,
        config,
        length,
        now: Duration::ZERO,
        agenda: BTreeMap::new(),
        tickets: 0,
        connections: HashMap::new(),
        attempts: HashMap::new(),
        saving: HashSet::new(),
        requested: 0,
        last_listed_at: Duration::ZERO,
        is_halted: false,
        is_aborted: false,
        record: Record::default(),
    };
    if let Some((at, event)) = simulator.world.interruption() {
        simulator.plan(at, event, None);
    }
    for _ in 0..1_000_000 {
        let events = simulator.due_events();
        for command in scheduler.step(simulator.now, events) {
            simulator.obey(command);
        }
        let next_event = simulator.agenda.keys().next().map(|(at, _)| *at);
        let Some(next) = next_event.into_iter().chain(scheduler.next_deadline()).min() else {
            assert!(simulator.record.outcome.is_some(), "the run hangs");
            assert_eq!(simulator.open(), 0, "a connection is left open");
            return simulator.record;
        };
        simulator.now = simulator.now.max(next);
    }
    panic!("the run does not end");
}

impl<W: World> Simulator<'_, W> {
    fn plan(&mut self, delay: Duration, event: Event, item: Option<Item>) -> Ticket {
        self.tickets += 1;
        let ticket = (self.now + delay, self.tickets);
        self.agenda.insert(ticket, (event, item));
        ticket
    }

    fn connection(&mut self, slot: Slot) -> &mut Connection {
        self.connections.get_mut(&slot).expect("the slot has had no connect")
    }

    fn open(&self) -> usize {
        self.connections.values().filter(|c| c.is_open).count()
    }

    fn due_events(&mut self) -> Vec<Event> {
        let mut events = Vec::new();
        while let Some(entry) = self.agenda.first_entry().filter(|entry| entry.key().0 <= self.now) {
            let (event, item) = entry.remove();
            self.happen(event, item);
            events.push(event);
        }
        events
    }

    fn happen(&mut self, event: Event, item: Option<Item>) {
        match event {
            Event::Connected(slot) => {
                *self.connection(slot) = Connection { is_open: true, ..Connection::default() };
                self.record.most_open = self.record.most_open.max(self.open());
            }
            Event::ConnectFailed { slot, .. } | Event::ConnectAbandoned(slot) => self.connection(slot).operation = None,
            Event::Downloaded(slot) => {
                let item = self.end_download(slot);
                self.connection(slot).saves += 1;
                assert!(self.saving.insert(item) && !self.record.saved.contains(&item), "saved twice");
                let (delay, saved) = self.world.save();
                self.plan(delay, if saved { Event::Saved(slot) } else { Event::SaveFailed(slot, item) }, Some(item));
            }
            Event::DownloadFailed(slot, _) => drop(self.end_download(slot)),
            Event::Saved(slot) | Event::SaveFailed(slot, _) => {
                let item = item.expect("a save has an item");
                self.connection(slot).saves -= 1;
                self.saving.remove(&item);
                if event == Event::Saved(slot) {
                    self.record.saved.insert(item);
                }
            }
            Event::Closed(slot) | Event::CloseFailed(slot) => {
                let connection = self.connection(slot);
                (connection.is_open, connection.operation) = (false, None);
            }
            Event::Aborted => (self.is_halted, self.is_aborted) = (true, true),
            Event::Faulted => self.is_halted = true,
            _ => {}
        }
    }

    fn end_download(&mut self, slot: Slot) -> Item {
        let connection = self.connection(slot);
        (connection.operation, connection.is_served) = (None, false);
        connection.item.take().expect("no download is under way")
    }

    fn obey(&mut self, command: Command) {
        let is_settled = self.record.outcome.is_some();
        assert!(!is_settled || matches!(command, Command::Close(_) | Command::Expire(_)), "{command:?} after the end");
        match command {
            Command::Read(until) => self.read(until),
            Command::Connect(slot) => self.connect(slot),
            Command::Download(slot, item) => self.download(slot, item),
            Command::Close(slot) => self.close(slot),
            Command::Expire(slot) => self.expire(slot),
            Command::AskRetry(item) => {
                let (delay, retry) = self.world.should_retry();
                self.plan(delay, Event::RetryAnswered { item, retry }, None);
            }
            Command::GiveUp { item, cause } => {
                assert!(self.record.given_up.insert(item) && !self.record.saved.contains(&item));
                assert!(self.record.given_up.contains(&cause), "the cause's error is not kept");
                self.is_halted |= self.config.stop_on_error;
            }
            Command::Progress { .. } => self.record.reports.push((self.now, command)),
            Command::Settle(outcome) => {
                assert!(self.saving.is_empty() && self.open() == 0, "settled with work under way");
                (self.record.outcome, self.record.ended_at) = (Some(outcome), self.now);
            }
        }
    }

    fn read(&mut self, until: Item) {
        let taken = (self.attempts.len() + self.record.given_up.len()) as Item;
        assert!(until <= taken + if self.config.routed { 12_048 } else { 256 }, "reads too far ahead");
        for item in self.requested..until.min(self.length + 1) {
            self.last_listed_at = self.last_listed_at.max(self.now) + self.world.list_delay();
            let event = if item == self.length { Event::ListEnded } else { Event::Listed(self.world.server_of(item)) };
            self.plan(self.last_listed_at - self.now, event, None);
        }
        self.requested = until;
    }

    fn connect(&mut self, slot: Slot) {
        assert!(!self.is_halted, "a connect after the run halted");
        assert!(self.open() < self.config.max, "more connections than max");
        assert!(self.connections.values().all(|c| c.is_open || c.operation.is_none()), "two connects at once");
        let view = View { now: self.now, open: self.open(), serving: 0, attempts: self.record.connects };
        self.record.connects += 1;
        let (delay, admitted) = self.world.connect(&view);
        let event = if admitted { Event::Connected(slot) } else { Event::ConnectFailed { slot, retry_after: ms(0) } };
        let operation = Some(self.plan(delay, event, None));
        let before = self.connections.insert(slot, Connection { operation, ..Connection::default() });
        assert!(before.is_none_or(|c| !c.is_open && c.saves == 0), "a slot in use was reused");
    }

    fn download(&mut self, slot: Slot, item: Item) {
        assert!(!self.is_halted, "a download after the run halted");
        assert!(item < self.length && !self.record.given_up.contains(&item));
        assert!(self.connections.values().all(|c| c.item != Some(item)), "one item on two connections");
        let server = self.world.server_of(item);
        let on_server = |c: &&Connection| c.is_served && c.item.is_some_and(|i| self.world.server_of(i) == server);
        let serving = self.connections.values().filter(on_server).count();
        let attempts = *self.attempts.entry(item).and_modify(|count| *count += 1).or_insert(0);
        let view = View { now: self.now, open: self.open(), serving, attempts };
        let (delay, fault) = self.world.download(item, &view);
        let is_refused = matches!(fault, Some(Fault::Busy { .. } | Fault::Crowded | Fault::Unreachable));
        self.record.refusals += usize::from(is_refused);
        self.record.starts.push((self.now, item));
        let ticket = self.plan(delay, fault.map_or(Event::Downloaded(slot), |f| Event::DownloadFailed(slot, f)), None);
        let connection = self.connection(slot);
        assert!(connection.is_open && !connection.is_closing && connection.operation.is_none());
        assert!(connection.saves < 2, "a download behind two unsettled saves");
        (connection.operation, connection.item, connection.is_served) = (Some(ticket), Some(item), !is_refused);
        connection.downloads += 1;
    }

    fn close(&mut self, slot: Slot) {
        let is_aborted = self.is_aborted;
        let (delay, closed) = self.world.close();
        let ticket = self.plan(delay, if closed { Event::Closed(slot) } else { Event::CloseFailed(slot) }, None);
        let connection = self.connection(slot);
        assert!(connection.is_open && !connection.is_closing, "closed twice");
        assert!(is_aborted || (connection.item.is_none() && connection.saves == 0), "closed while in use");
        (connection.is_closing, connection.item) = (true, None);
        let (downloads, interrupted) = (connection.downloads, connection.operation.replace(ticket));
        interrupted.map(|ticket| self.agenda.remove(&ticket));
        self.record.shares.push(downloads);
        self.record.close_times.push(self.now);
    }

    fn expire(&mut self, slot: Slot) {
        let connection = self.connection(slot);
        let ticket = connection.operation.expect("nothing to time out");
        let event = match connection {
            Connection { is_open: false, .. } => Event::ConnectAbandoned(slot),
            Connection { is_closing: true, .. } => Event::CloseFailed(slot),
            _ => Event::DownloadFailed(slot, Fault::Unknown),
        };
        // An abandoned connect still arrives.
        if event != Event::ConnectAbandoned(slot) {
            self.agenda.remove(&ticket);
        }
        self.connection(slot).operation = Some(self.plan(ms(0), event, None));
    }
}
