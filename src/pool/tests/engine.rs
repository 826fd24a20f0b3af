//! A simulated engine: it steps the scheduler and carries out its commands, in simulated time.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::Duration;

use fastrand::Rng;

use super::referee::{Record, Referee};
use super::transfers::{Stage, Transfer};
use super::world::{Call, Config, Entry, Key, World, key, ms, secs};
use crate::model::{Fault, Traits};
use crate::pool::{
    Command, ConnectionId, Event, FIRST_FOUND, ItemId, Operation, RunEvent, RunId, Scheduler, ServerId, Work,
};

pub enum Happening {
    Step,
    Obey(Command),
    Tell(Event),
    Begin(RunId),
    List(RunId, u64),
    /// The number tells a socket from a later one with the same id.
    Handshake(ConnectionId, u64, Stage, Option<Fault>),
    Verified(ConnectionId, u64, bool),
    Closed(ConnectionId, u64, bool),
    Transfer(Operation, u64, Stage),
}

#[derive(Clone, Copy, Default)]
pub struct Socket {
    pub server: ServerId,
    number: u64,
    is_opening: bool,
    is_closing: bool,
    is_abandoned: bool,
    is_admitted: bool,
    is_verifying: bool,
}

#[derive(Clone, Default)]
pub struct Load {
    pub sent: u64,
    /// When each worker is free.
    pub workers: Vec<Duration>,
    /// The latest file that was served, or else the first that was answered for good.
    pub known_good: Option<Key>,
    pub sockets: usize,
    pub downloads: usize,
    logins: usize,
}

#[derive(Clone, Copy, Default)]
pub struct Item {
    /// The server of its listed URL, and the one that redirects have led to.
    pub home: ServerId,
    pub at: ServerId,
    pub requests: u32,
    /// Of a large file under way: the time that one connection would still need.
    pub left: Duration,
}

pub struct Run {
    call: Call,
    listed: u64,
    pub found: u64,
    has_list_ended: bool,
    postponed: Vec<(u64, ServerId)>,
    /// The engine knows of a failure that ends it, perhaps before the scheduler does.
    is_halting: bool,
    pub is_aborted: bool,
    /// For a reader in list order: the next of the listed and of the found items, and those that have ended.
    cursors: [u64; 2],
    untaken: BTreeSet<u64>,
}

pub struct Engine {
    pub config: Config,
    pub world: World,
    pub rng: Rng,
    pub now: Duration,
    pub referee: Referee,
    pub sockets: Vec<Socket>,
    pub loads: Vec<Load>,
    pub items: HashMap<ItemId, Item>,
    pub runs: Vec<Run>,
    /// The downloads that share the link.
    pub flows: usize,
    pub transfers: BTreeMap<Operation, Transfer>,
    agenda: BTreeMap<(Duration, u64), Happening>,
    numbers: u64,
    inbox: Vec<Event>,
    last_command_at: Duration,
}

pub fn simulate(config: Config, mut world: World) -> Record {
    let first = Call {
        interruption: world.interruption.take(),
        settings: config.of_run(),
        at: Duration::ZERO,
        length: world.length,
    };
    let calls: Vec<_> = std::iter::once(first).chain(std::mem::take(&mut world.calls)).collect();
    let run_of = |call| {
        let (listed, found, has_list_ended, postponed, is_halting, untaken) = Default::default();
        Run {
            call,
            listed,
            found,
            has_list_ended,
            postponed,
            is_halting,
            is_aborted: false,
            cursors: [0, FIRST_FOUND],
            untaken,
        }
    };
    let mut engine = Engine {
        rng: Rng::with_seed(config.seed),
        now: Duration::ZERO,
        referee: Referee::new(&config, &calls, world.hosts.len()),
        sockets: Vec::new(),
        loads: vec![Load::default(); world.hosts.len()],
        items: HashMap::new(),
        flows: 0,
        runs: calls.into_iter().map(run_of).collect(),
        transfers: BTreeMap::new(),
        agenda: BTreeMap::new(),
        numbers: 0,
        inbox: Vec::new(),
        last_command_at: Duration::ZERO,
        config,
        world,
    };
    engine.run();
    engine.referee.record
}

impl Engine {
    fn run(&mut self) {
        let mut scheduler = Scheduler::new(self.config.of_pool());
        (0..self.runs.len()).for_each(|run| self.after(self.runs[run].call.at, Happening::Begin(run)));
        let (mut alarm, mut commands) = (None, Vec::new());
        let traces = std::env::var_os("SIMULATED_TRACE").is_some();
        if traces {
            println!("{:?}\n{:?}", self.config, self.world.hosts);
        }
        while !scheduler.has_ended() {
            let next = self.agenda.first_entry().filter(|next| alarm.is_none_or(|at| next.key().0 < at));
            let happening;
            ((self.now, _), happening) = match next {
                Some(next) => next.remove_entry(),
                None => ((alarm.expect("the run hangs"), 0), Happening::Step),
            };
            if let Happening::Begin(run) = happening {
                self.begin(run, &mut scheduler);
            } else if !matches!(happening, Happening::Step) {
                self.happen(happening);
                continue;
            }
            self.inbox.iter().for_each(|event| self.referee.hear(self.now, event));
            let heard = traces.then(|| self.inbox.clone());
            scheduler.step(self.now, self.inbox.drain(..), &mut commands);
            if let Some(heard) = heard.filter(|heard| heard.len() + commands.len() > 0) {
                println!("{:.4} {heard:?} => {commands:?}", self.now.as_secs_f64());
            }
            self.referee.stepped(self.now, &commands, &scheduler);
            self.last_command_at = self.last_command_at.max(self.now + self.up_to(self.world.lag));
            for command in commands.drain(..) {
                self.after(self.last_command_at - self.now, Happening::Obey(command));
            }
            let (grain, lateness) = (self.world.timer_grain.as_nanos() as u64, self.up_to(self.world.timer_grain));
            let ring = |at: Duration| Duration::from_nanos((at.as_nanos() as u64).next_multiple_of(grain)) + lateness;
            alarm = scheduler.next_deadline().map(ring);
        }
    }

    fn begin(&mut self, run: RunId, scheduler: &mut Scheduler) {
        let Call { length, settings, interruption, .. } = self.runs[run].call.clone();
        scheduler.begin(run, settings);
        if let Some((delay, event)) = interruption {
            self.after(delay, Happening::Tell(Event::Run(run, event)));
        }
        if !self.config.built_in && settings.length.is_some() {
            self.list(run, length);
        }
        if run + 1 == self.runs.len() {
            self.tell(Event::Closing);
        }
    }

    /// Has a reader in list order take all that it now can.
    pub fn take(&mut self, item: ItemId) {
        let (run, sequence) = (item.run, usize::from(item.index >= FIRST_FOUND));
        if self.runs[run].call.settings.lead.is_some() {
            self.runs[run].untaken.insert(item.index);
        }
        while let Run { untaken, cursors, .. } = &mut self.runs[run]
            && let Some(index) = untaken.take(&cursors[sequence])
        {
            cursors[sequence] += 1;
            self.tell(Event::Run(run, RunEvent::Taken(index)));
        }
    }

    pub fn up_to(&mut self, most: Duration) -> Duration {
        Duration::from_nanos(self.rng.u64(..=most.as_nanos() as u64))
    }

    pub fn number(&mut self) -> u64 {
        self.numbers += 1;
        self.numbers
    }

    pub fn after(&mut self, delay: Duration, happening: Happening) {
        let number = self.number();
        self.agenda.insert((self.now + delay, number), happening);
    }

    pub fn tell(&mut self, event: Event) {
        let settings = |run: RunId| self.runs[run].call.settings;
        let halting = match event {
            Event::Run(run, RunEvent::Aborted | RunEvent::Faulted) => Some(run),
            Event::DownloadFailed(_, ItemId { run, .. }, Fault::Unknown, _) if !settings(run).is_persistent() => {
                Some(run)
            }
            Event::SaveFailed(_, ItemId { run, .. }, _) | Event::Run(run, RunEvent::ListFailed)
                if settings(run).stop_on_error =>
            {
                Some(run)
            }
            _ => None,
        };
        halting.into_iter().for_each(|run| self.runs[run].is_halting = true);
        match event {
            Event::Saved(_, item) => self.take(item),
            Event::Run(run, RunEvent::Aborted) => self.runs[run].is_aborted = true,
            _ => {}
        }
        if self.inbox.is_empty() {
            let lag = self.up_to(self.world.lag);
            self.after(lag, Happening::Step);
        }
        self.inbox.push(event);
    }

    fn happen(&mut self, happening: Happening) {
        match happening {
            Happening::Step | Happening::Begin(_) => {}
            Happening::Obey(command) => self.obey(command),
            Happening::Tell(event) => self.tell(event),
            Happening::List(run, count) => self.list(run, count),
            Happening::Handshake(id, number, stage, fault) => {
                if self.sockets[id].number == number && self.sockets[id].is_opening {
                    self.handshake(id, stage, fault);
                }
            }
            Happening::Closed(id, number, fails) if self.sockets[id].number == number => self.closed(id, fails),
            Happening::Verified(id, number, is_usable) if self.sockets[id].number == number => {
                if std::mem::take(&mut self.sockets[id].is_verifying) {
                    self.tell(Event::Verified(id, is_usable));
                }
            }
            Happening::Closed(..) | Happening::Verified(..) => {}
            Happening::Transfer(operation, number, stage) => self.advance(operation, number, stage),
        }
    }

    fn obey(&mut self, command: Command) {
        match command {
            Command::Read(run, count) => {
                let delay = self.up_to(self.world.lag * 10);
                self.after(delay, Happening::List(run, count));
            }
            Command::Connect(id, _) if self.runs.iter().all(|run| run.is_halting) => {
                self.tell(Event::Skipped((id, None)))
            }
            Command::Start(id, item, _) if self.runs[item.run].is_halting => {
                self.tell(Event::Skipped((id, Some(item))))
            }
            Command::Connect(id, server) => self.connect(id, server),
            Command::Start(id, item, work) => self.start(id, item, work),
            Command::Close(id) => self.close(id),
            Command::Ping(operation) => self.running(operation),
            Command::Expire((id, None), _) => self.expire_socket(id),
            Command::Expire(operation, _) => self.expire_transfer(operation),
            Command::Cancel(id, item) => self.cancel_transfer((id, Some(item))),
            Command::Measure(server) => self.tell(Event::Measured(server, self.loads[server].sent)),
            Command::Verify(id) => {
                self.sockets[id].is_verifying = true;
                let is_usable = self.world.is_usable.as_mut().is_some_and(|is_usable| is_usable((), &mut self.rng));
                let (delay, number) = (self.up_to(ms(5)), self.sockets[id].number);
                self.after(delay, Happening::Verified(id, number, is_usable));
            }
            Command::AskRetry(item) => {
                let (delay, answer) = (self.up_to(ms(5)), (self.world.should_retry)((), &mut self.rng));
                self.after(delay, Happening::Tell(Event::Run(item.run, RunEvent::RetryAnswered(item.index, answer))));
            }
            Command::Rewind(item) => self.item(item).at = self.item(item).home,
            Command::Return(item) => {
                let server = (self.item(item).home + 1) % self.world.hosts.len();
                let work = if self.rng.u8(..4) == 0 { Work::MirroredFile } else { Work::File };
                self.queue(item, server, work);
            }
            Command::GiveUp(item, _) => self.take(item),
            Command::Allow(..) | Command::Progress(_) | Command::Learnt(..) | Command::Settle(..) => {}
            Command::Forget(_) | Command::End(_) => {}
        }
    }

    pub fn item(&mut self, item: ItemId) -> &mut Item {
        self.items.entry(item).or_default()
    }

    pub fn queue(&mut self, item: ItemId, server: ServerId, work: Work) {
        (self.item(item).home, self.item(item).at) = (server, server);
        if self.world.hosts[server].opens_together {
            self.tell(Event::Met(server, Traits { opens_together: true, ..Traits::CAUTIOUS }));
        }
        self.tell(Event::Run(item.run, RunEvent::Queued(server, item.index..item.index + 1, work)));
    }

    fn list(&mut self, id: RunId, wanted: u64) {
        let run = &mut self.runs[id];
        if run.has_list_ended {
            return;
        }
        let (items, is_streamed) =
            (run.listed..wanted.clamp(run.listed, run.call.length), run.call.settings.length.is_none());
        // A streamed list is seen to end only when it is asked for more than it has.
        (run.listed, run.has_list_ended) = (items.end, wanted >= run.call.length + u64::from(is_streamed));
        self.tell(Event::Run(id, RunEvent::Listed(items.end - items.start)));
        if self.config.built_in {
            items.for_each(|index| self.enter(ItemId { run: id, index }));
        } else {
            self.tell(Event::Run(id, RunEvent::Queued(0, items, Work::File)));
        }
        if self.runs[id].has_list_ended {
            for (index, server) in std::mem::take(&mut self.runs[id].postponed) {
                self.tell(Event::Run(id, RunEvent::Recalled(1)));
                self.queue(ItemId { run: id, index }, server, Work::File);
            }
            if is_streamed {
                self.tell(Event::Run(
                    id,
                    if self.world.list_fails { RunEvent::ListFailed } else { RunEvent::ListEnded },
                ));
            }
        }
    }

    fn enter(&mut self, item: ItemId) {
        match (self.world.entry)(key(item), &mut self.rng) {
            Entry::On(server, work) => self.queue(item, server, work),
            Entry::Resolved => {
                self.tell(Event::Run(item.run, RunEvent::Resolved));
                self.take(item);
            }
            Entry::Rejected => self.tell(Event::Run(item.run, RunEvent::Rejected(item.index, Fault::Permanent))),
            Entry::Postponed(server) => {
                self.runs[item.run].postponed.push((item.index, server));
                self.tell(Event::Run(item.run, RunEvent::Postponed(1)));
            }
        }
    }

    fn running(&mut self, operation: Operation) {
        let socket = self.sockets.get(operation.0).copied().unwrap_or_default();
        let is_running = match operation.1 {
            Some(_) => self.transfers.contains_key(&operation),
            None => (socket.is_opening && !socket.is_abandoned) || socket.is_closing || socket.is_verifying,
        };
        if is_running {
            self.tell(Event::Running(operation));
        }
    }

    fn connect(&mut self, id: ConnectionId, server: ServerId) {
        let number = self.number();
        self.sockets.resize(self.sockets.len().max(id + 1), Socket::default());
        self.sockets[id] = Socket { server, number, is_opening: true, ..Socket::default() };
        let (host, load) = (self.world.hosts[server], &mut self.loads[server]);
        let (delay, fault) = (self.world.connect)((server, self.now), &mut self.rng);
        let fault = fault
            .or((load.sockets >= host.most_sockets.0).then_some(host.most_sockets.1))
            .or((load.logins >= host.most_logins).then_some(Fault::Crowded));
        if fault.is_none() {
            (load.sockets, load.logins, self.sockets[id].is_admitted) = (load.sockets + 1, load.logins + 1, true);
        }
        let delay = delay + host.round_trip * if fault.is_some() { 1 } else { 2 } + self.up_to(host.jitter);
        if self.config.built_in && delay > secs(1) {
            self.after(secs(1), Happening::Handshake(id, number, Stage::Listen, None));
        }
        self.after(delay, Happening::Handshake(id, number, Stage::End, fault));
    }

    fn handshake(&mut self, id: ConnectionId, stage: Stage, fault: Option<Fault>) {
        if stage == Stage::Listen {
            return self.tell(Event::Silent((id, None), true));
        }
        self.stop_opening(id);
        if self.world.is_usable.is_some() {
            self.tell(Event::Verifiable(id));
        }
        let width = self.world.hosts[self.sockets[id].server].width;
        self.tell(fault.map_or(Event::Connected(id, width), |fault| Event::ConnectFailed(id, fault)));
    }

    fn stop_opening(&mut self, id: ConnectionId) {
        let socket = &mut self.sockets[id];
        self.loads[socket.server].logins -= usize::from(std::mem::take(&mut socket.is_opening) && socket.is_admitted);
    }

    fn hang_up(&mut self, id: ConnectionId) {
        self.stop_opening(id);
        let socket = &mut self.sockets[id];
        self.loads[socket.server].sockets -= usize::from(std::mem::take(&mut socket.is_admitted));
    }

    fn expire_socket(&mut self, id: ConnectionId) {
        let socket = self.sockets[id];
        if socket.is_closing {
            self.closed(id, true);
        } else if std::mem::take(&mut self.sockets[id].is_verifying) {
            self.tell(Event::Verified(id, false));
        } else if socket.is_opening && self.config.built_in {
            self.hang_up(id);
            self.tell(Event::ConnectFailed(id, Fault::Unreachable));
        } else if socket.is_opening {
            self.sockets[id].is_abandoned = true;
            self.tell(Event::ConnectAbandoned(id));
        }
    }

    fn close(&mut self, id: ConnectionId) {
        self.sockets.resize(self.sockets.len().max(id + 1), Socket::default());
        self.stop_transfers(id);
        self.stop_opening(id);
        (self.sockets[id].is_closing, self.sockets[id].is_verifying) = (true, false);
        let (delay, fault) = (self.world.close)((), &mut self.rng);
        self.after(delay, Happening::Closed(id, self.sockets[id].number, fault.is_some()));
    }

    fn closed(&mut self, id: ConnectionId, fails: bool) {
        if std::mem::take(&mut self.sockets[id].is_closing) {
            self.hang_up(id);
            self.tell(if fails { Event::CloseFailed(id) } else { Event::Closed(id) });
        }
    }
}
