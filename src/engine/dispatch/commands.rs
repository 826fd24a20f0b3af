//! Carries out the scheduler's commands, and passes on those that are the host's.

use std::sync::atomic::Ordering::Relaxed;

use super::Dispatcher;
use super::notice::{Active, Notice, Progress};
use crate::engine::request::link::Route;
use crate::engine::work::connection::Channel;
use crate::model::{Code, Failure, Fault};
use crate::pool::{Command, ConnectionId, Event, Gain, ItemId, Lesson, RunId, Scheduler, ServerId, Work};

/// How many files under way a report of progress names.
const MOST_ACTIVE: usize = 16;

impl Dispatcher {
    #[inline(always)]
    pub fn carry_out(&mut self, command: Command, scheduler: &Scheduler) {
        match command {
            Command::Start(..) if !self.has_ledgers() => self.outbox.notices.push(Notice::Command(command)),
            Command::Start(connection, item, work) => self.start(connection, item, work),
            _ => self.carry_out_rare(command, scheduler),
        }
    }

    fn carry_out_rare(&mut self, command: Command, scheduler: &Scheduler) {
        let Self { ledgers, servers, channels, outbox, .. } = self;
        let is_built_in = self.pool.sources.is_some();
        match command {
            Command::Connect(connection, server) if is_built_in => self.connect(connection, server),
            Command::Close(connection) if is_built_in => match channels.remove(&connection) {
                Some(channel) => channel.close(),
                None => outbox.events.push(Event::Closed(connection)),
            },
            Command::Ping(operation) if is_built_in => outbox.events.push(Event::Running(operation)),
            Command::Expire((id, item), limit) if is_built_in => {
                channels.get_mut(&id).into_iter().for_each(|it| it.expire(item, limit))
            }
            Command::Cancel(id, item) => {
                channels.get_mut(&id).into_iter().for_each(|it| it.stop(item, Failure::closed()))
            }
            Command::Allow(id, item) => channels.get_mut(&id).into_iter().for_each(|it| it.allow(item)),
            Command::Measure(id) => {
                let bytes = servers.get(id).map_or(0, |server| server.address.received.load(Relaxed));
                outbox.events.push(Event::Measured(id, bytes));
            }
            Command::Forget(id) => servers.forget(id),
            Command::End(_) => {
                servers.forget_all();
                outbox.notices.push(Notice::Command(command));
            }
            Command::Learnt(run, server, lesson) => {
                outbox.notices.push(Notice::Trace(run, describe(servers.name(server), lesson)))
            }
            Command::Progress(run) => {
                let progress = self.progress(run, scheduler.longest_running(run, MOST_ACTIVE), scheduler);
                self.outbox.notices.push(Notice::Progress(run, progress));
            }
            Command::Settle(run, outcome) => {
                let progress = self.progress(run, Vec::new(), scheduler);
                self.ledgers.remove(&run);
                self.tracing.remove(&run);
                self.outbox.forget(run);
                self.outbox.notices.push(Notice::Settled(run, outcome, progress));
            }
            Command::Rewind(item) | Command::Return(item) | Command::AskRetry(item) | Command::GiveUp(item, _) => {
                match (command, ledgers.get_mut(&item.run)) {
                    (Command::Rewind(_), Some(ledger)) => ledger
                        .tasks
                        .get(&item.index)
                        .into_iter()
                        .for_each(|task| task.state.lock().route = Route::default()),
                    (Command::Return(_), Some(ledger)) => ledger.try_next_mirror(item.index, servers, outbox),
                    (Command::AskRetry(_), Some(ledger)) => ledger.ask_retry(item, outbox),
                    (Command::GiveUp(_, server), Some(ledger)) => ledger.give_up(item, server, servers, outbox),
                    _ => outbox.notices.push(Notice::Command(command)),
                }
            }
            _ => outbox.notices.push(Notice::Command(command)),
        }
    }

    fn connect(&mut self, id: ConnectionId, server: ServerId) {
        let Some(address) = self.servers.get(server).map(|server| server.address.clone()) else {
            return self.outbox.events.push(Event::Skipped((id, None)));
        };
        self.trace(|| format!("Connecting to {address}"));
        match Channel::open(id, server, address, self.pool.clone()) {
            Ok(channel) => drop(self.channels.insert(id, channel)),
            Err(error) => {
                self.note_failure(server, Failure::caused_by(Code::ConnectionFailed, "Cannot start a thread", &error));
                self.outbox.events.push(Event::ConnectFailed(id, Fault::Crowded));
            }
        }
    }

    fn start(&mut self, id: ConnectionId, item: ItemId, work: Work) {
        let for_host = Notice::Command(Command::Start(id, item, work));
        let Some(ledger) = self.ledgers.get(&item.run) else { return self.outbox.notices.push(for_host) };
        let channel = self.channels.get_mut(&id);
        let task = match &channel {
            Some(channel) if work == Work::Check => {
                self.servers.get(channel.server).and_then(|it| it.known_good.clone())
            }
            _ => ledger.tasks.get(&item.index).cloned(),
        };
        let Some(task) = task.filter(|task| !task.state.lock().is_impossible) else {
            return self.outbox.events.push(Event::DownloadFailed(id, item, Fault::Permanent, Gain::Nothing));
        };
        if !matches!(work, Work::Part | Work::Check) {
            task.state.lock().failure = None;
        }
        match channel {
            Some(channel) => channel.start(&ledger.context, item, task, work),
            None => self.outbox.notices.push(for_host),
        }
    }

    fn progress(&mut self, run: RunId, active: Vec<u64>, scheduler: &Scheduler) -> Box<Progress> {
        let counts = scheduler.counts(run);
        let active = active.into_iter().map(|index| Active { index, ..Active::default() }).collect();
        let awaited_server = counts.waiting.and_then(|wait| self.servers.name(wait.server));
        let mut progress = Box::new(Progress { counts, active, awaited_server, ..Progress::default() });
        self.ledgers.get(&run).into_iter().for_each(|ledger| ledger.complete(&mut progress, &mut self.outbox));
        progress
    }
}

fn describe(server: Option<String>, lesson: Lesson) -> String {
    let server = server.as_deref().unwrap_or("The server");
    match lesson {
        Lesson::Concurrency(limit) => format!("{server} serves at most {limit} at once"),
        Lesson::Capacity(count) => format!("{server} is kept to {count} at once, as more gain nothing"),
        Lesson::Sockets(limit) => format!("{server} admits at most {limit} at once"),
        Lesson::Interval(interval) => format!("{server} takes {:.1} requests a second", 1.0 / interval.as_secs_f64()),
        Lesson::Pause(pause) => format!("{server} is left alone for {:.1} s", pause.as_secs_f64()),
    }
}
