//! A simulated engine: it steps the scheduler and carries out its commands, in simulated time.

use std::collections::BTreeMap;
use std::time::Duration;

use fastrand::Rng;

use super::referee::{Record, Referee};
use super::transfers::{Stage, Transfer};
use super::world::{Entry, World, ms, secs};
use crate::model::{Fault, Traits};
use crate::pool::{Command, Config, ConnectionId, Event, ItemId, Operation, Scheduler, ServerId, Work};

pub enum Happening {
    Step,
    Obey(Command),
    Tell(Event),
    List(u64),
    /// The number tells a socket from a later one with the same id.
    Handshake(ConnectionId, u64, Stage, Option<Fault>),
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
}

#[derive(Clone, Copy, Default)]
pub struct Load {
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

pub struct Engine {
    pub config: Config,
    pub world: World,
    pub rng: Rng,
    pub now: Duration,
    pub referee: Referee,
    pub sockets: Vec<Socket>,
    pub loads: Vec<Load>,
    pub items: Vec<Item>,
    pub transfers: BTreeMap<Operation, Transfer>,
    /// The engine knows of a failure that ends the run, perhaps before the scheduler does.
    is_halting: bool,
    agenda: BTreeMap<(Duration, u64), Happening>,
    numbers: u64,
    inbox: Vec<Event>,
    last_command_at: Duration,
    listed: u64,
    has_list_ended: bool,
    postponed: Vec<(ItemId, ServerId)>,
}

pub fn simulate(config: Config, world: World) -> Record {
    let mut engine = Engine {
        rng: Rng::with_seed(config.seed),
        now: Duration::ZERO,
        referee: Referee::new(&config, world.hosts.len()),
        sockets: Vec::new(),
        loads: vec![Load::default(); world.hosts.len()],
        items: vec![Item::default(); world.length as usize],
        transfers: BTreeMap::new(),
        is_halting: false,
        agenda: BTreeMap::new(),
        numbers: 0,
        inbox: Vec::new(),
        last_command_at: Duration::ZERO,
        listed: 0,
        has_list_ended: false,
        postponed: Vec::new(),
        config,
        world,
    };
    engine.run();
    engine.referee.record
}

impl Engine {
    fn run(&mut self) {
        let mut scheduler = Scheduler::new(self.config.clone());
        if let Some((at, event)) = self.world.interruption.take() {
            self.after(at, Happening::Tell(event));
        }
        if !self.config.built_in && self.config.length.is_some() {
            self.list(self.world.length);
        }
        let (mut alarm, mut commands) = (Some(Duration::ZERO), Vec::new());
        let traces = std::env::var_os("SIMULATED_TRACE").is_some();
        if traces {
            println!("{:?}\n{:?}", self.config, self.world.hosts);
        }
        while !scheduler.is_settled() {
            let next = self.agenda.first_entry().filter(|next| alarm.is_none_or(|at| next.key().0 < at));
            let happening;
            ((self.now, _), happening) = match next {
                Some(next) => next.remove_entry(),
                None => ((alarm.expect("the run hangs"), 0), Happening::Step),
            };
            if !matches!(happening, Happening::Step) {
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
        self.is_halting |= match event {
            Event::Aborted | Event::Faulted => true,
            Event::DownloadFailed(_, _, Fault::Unknown, _) => !self.config.is_persistent(),
            Event::SaveFailed(..) | Event::ListFailed => self.config.stop_on_error,
            _ => false,
        };
        if self.inbox.is_empty() {
            let lag = self.up_to(self.world.lag);
            self.after(lag, Happening::Step);
        }
        self.inbox.push(event);
    }

    fn happen(&mut self, happening: Happening) {
        match happening {
            Happening::Step => {}
            Happening::Obey(command) => self.obey(command),
            Happening::Tell(event) => self.tell(event),
            Happening::List(count) => self.list(count),
            Happening::Handshake(id, number, stage, fault) => {
                if self.sockets[id].number == number && self.sockets[id].is_opening {
                    self.handshake(id, stage, fault);
                }
            }
            Happening::Closed(id, number, fails) if self.sockets[id].number == number => self.closed(id, fails),
            Happening::Closed(..) => {}
            Happening::Transfer(operation, number, stage) => self.advance(operation, number, stage),
        }
    }

    fn obey(&mut self, command: Command) {
        match command {
            Command::Read(count) => {
                let delay = self.up_to(self.world.lag * 10);
                self.after(delay, Happening::List(count));
            }
            Command::Connect(id, _) if self.is_halting => self.tell(Event::Skipped((id, None))),
            Command::Start(id, item, _) if self.is_halting => self.tell(Event::Skipped((id, Some(item)))),
            Command::Connect(id, server) => self.connect(id, server),
            Command::Start(id, item, work) => self.start(id, item, work),
            Command::Close(id) => self.close(id),
            Command::Ping(operation) => self.running(operation),
            Command::Expire((id, None)) => self.expire_socket(id),
            Command::Expire(operation) => self.expire_transfer(operation),
            Command::AskRetry(item) => {
                let (delay, answer) = (self.up_to(ms(5)), (self.world.should_retry)((), &mut self.rng));
                self.after(delay, Happening::Tell(Event::RetryAnswered(item, answer)));
            }
            Command::Rewind(item) => self.items[item as usize].at = self.items[item as usize].home,
            Command::Return(item) => {
                let server = (self.items[item as usize].home + 1) % self.world.hosts.len();
                let work = if self.rng.u8(..4) == 0 { Work::MirroredFile } else { Work::File };
                self.queue(item, server, work);
            }
            Command::GiveUp(..) | Command::Progress | Command::Learnt(..) | Command::Settle(_) => {}
        }
    }

    pub fn queue(&mut self, item: ItemId, server: ServerId, work: Work) {
        (self.items[item as usize].home, self.items[item as usize].at) = (server, server);
        if self.world.hosts[server].opens_together {
            self.tell(Event::Met(server, Traits { opens_together: true, ..Traits::CAUTIOUS }));
        }
        self.tell(Event::Queued(server, item..item + 1, work));
    }

    fn list(&mut self, wanted: u64) {
        if self.has_list_ended {
            return;
        }
        let items = self.listed..wanted.clamp(self.listed, self.world.length);
        self.listed = items.end;
        self.tell(Event::Listed(items.end - items.start));
        if self.config.built_in {
            items.for_each(|item| self.enter(item));
        } else {
            self.tell(Event::Queued(0, items, Work::File));
        }
        // A streamed list is seen to end only when it is asked for more than it has.
        self.has_list_ended = wanted >= self.world.length + u64::from(self.config.length.is_none());
        if self.has_list_ended {
            for (item, server) in std::mem::take(&mut self.postponed) {
                self.tell(Event::Recalled(1));
                self.queue(item, server, Work::File);
            }
            if self.config.length.is_none() {
                self.tell(if self.world.list_fails { Event::ListFailed } else { Event::ListEnded });
            }
        }
    }

    fn enter(&mut self, item: ItemId) {
        match (self.world.entry)(item, &mut self.rng) {
            Entry::On(server, work) => self.queue(item, server, work),
            Entry::Resolved => self.tell(Event::Resolved),
            Entry::Rejected => self.tell(Event::Rejected(item, Fault::Permanent)),
            Entry::Postponed(server) => {
                self.postponed.push((item, server));
                self.tell(Event::Postponed(1));
            }
        }
    }

    pub fn running(&mut self, operation: Operation) {
        let socket = self.sockets.get(operation.0).copied().unwrap_or_default();
        let is_running = match operation.1 {
            Some(_) => self.transfers.contains_key(&operation),
            None => (socket.is_opening && !socket.is_abandoned) || socket.is_closing,
        };
        if is_running && self.config.timeout.is_some() {
            self.tell(Event::Running(operation));
        }
    }

    fn connect(&mut self, id: ConnectionId, server: ServerId) {
        let number = self.number();
        self.sockets.resize(self.sockets.len().max(id + 1), Socket::default());
        self.sockets[id] = Socket { server, number, is_opening: true, ..Socket::default() };
        self.running((id, None));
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
        self.sockets[id].is_closing = true;
        self.running((id, None));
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
