//! Carries out the scheduler's commands, and passes on those that are the host's.

use super::{Dispatcher, Outbox};
use crate::engine::connection::Connection;
use crate::engine::link::Route;
use crate::engine::notice::Notice;
use crate::engine::report::Admission;
use crate::engine::servers::Address;
use crate::model::{Code, Failure, Fault};
use crate::pool::{Command, ConnectionId, Event, Gain, ItemId, Lesson, Operation, ServerId, Work};

impl Dispatcher {
    pub fn carry_out(&mut self, command: Command, outbox: &mut Outbox) {
        let has_sources = self.has_sources();
        match command {
            Command::Start(connection, item, work) => self.start(connection, item, work, outbox),
            Command::Connect(connection, server) if has_sources => self.connect(connection, server, outbox),
            Command::Close(connection) if has_sources => match self.connections.remove(&connection) {
                Some(connection) => connection.close(),
                None => outbox.events.push(Event::Closed(connection)),
            },
            Command::Ping(operation) if has_sources => outbox.events.push(Event::Running(operation)),
            Command::Expire((connection, item)) if has_sources => {
                if let Some(connection) = self.connections.get_mut(&connection) {
                    connection.expire(item);
                }
            }
            Command::Rewind(item) => {
                if let Some(task) = self.tasks.get(&item) {
                    task.state.lock().route = Route::default();
                }
            }
            Command::Return(item) => self.try_next_mirror(item, outbox),
            Command::AskRetry(item) => self.ask_retry(item, outbox),
            Command::GiveUp(item, server) => self.give_up(item, server, outbox),
            Command::Learnt(server, lesson) => outbox.notices.push(Notice::Trace(self.describe(server, lesson))),
            _ => outbox.notices.push(Notice::Command(command)),
        }
    }

    fn begin_timing(&self, operation: Operation, outbox: &mut Outbox) {
        outbox.events.extend(self.context.timeout.map(|_| Event::Running(operation)));
    }

    fn connect(&mut self, id: ConnectionId, server: ServerId, outbox: &mut Outbox) {
        match Connection::open(id, server, self.servers[server].address.clone(), self.context.clone()) {
            Ok(connection) => {
                self.connections.insert(id, connection);
                self.begin_timing((id, None), outbox);
            }
            Err(error) => {
                let failure = Failure::caused_by(Code::ConnectionFailed, "Cannot start a thread", &error);
                self.servers[server].last_failure = Some(failure);
                outbox.events.push(Event::ConnectFailed(id, Fault::Crowded));
            }
        }
    }

    fn start(&mut self, id: ConnectionId, item: ItemId, work: Work, outbox: &mut Outbox) {
        let connection = self.connections.get_mut(&id);
        let known_good = || self.servers[connection.as_ref()?.server].known_good.clone();
        let task = if work == Work::Check { known_good() } else { self.tasks.get(&item).cloned() };
        let Some(task) = task.filter(|task| !task.state.lock().is_impossible) else {
            return outbox.events.push(Event::DownloadFailed(id, item, Fault::Permanent, Gain::Nothing));
        };
        if !matches!(work, Work::Part | Work::Check) {
            task.state.lock().failure = None;
        }
        let Some(connection) = connection else {
            return outbox.notices.push(Notice::Command(Command::Start(id, item, work)));
        };
        connection.start(item, task, work);
        self.begin_timing((id, Some(item)), outbox);
    }

    fn try_next_mirror(&mut self, item: ItemId, outbox: &mut Outbox) {
        let (Some(task), Some(sources)) = (self.tasks.remove(&item), &self.context.setup.sources) else { return };
        task.turn_to_next_mirror(sources);
        let address = Address::of_next(&task.requested(), sources, &mut None);
        self.admit(
            item,
            task,
            address.map_or_else(Admission::Impossible, |address| Admission::Download(Some(address))),
            outbox,
        );
    }

    fn ask_retry(&mut self, item: ItemId, outbox: &mut Outbox) {
        let Some(task) = self.tasks.get(&item).filter(|task| !task.state.lock().is_impossible) else {
            return outbox.events.push(Event::RetryAnswered(item, false));
        };
        let failure = task.state.lock().failure.clone();
        if let Some(failure) = failure {
            outbox.tell(item, task, Notice::Failed(item, failure));
        }
        outbox.notices.push(Notice::Command(Command::AskRetry(item)));
    }

    fn give_up(&mut self, item: ItemId, mut server: Option<ServerId>, outbox: &mut Outbox) {
        if let Some(task) = self.tasks.remove(&item) {
            let (own, is_impossible) = {
                let mut state = task.state.lock();
                (state.failure.take(), state.is_impossible)
            };
            let servers = server.filter(|_| !is_impossible).and_then(|id| self.servers.get(id)?.last_failure.clone());
            let failure = servers.or(own.map(|own| *own)).map(|failure| task.item.explain(failure));
            if let Some(path) = task.path() {
                outbox.notices.push(Notice::Named(item, path));
            }
            if let Some(failure) = failure {
                outbox.tell(item, &task, Notice::Failed(item, failure.into()));
                server = None;
            }
        }
        outbox.notices.push(Notice::Command(Command::GiveUp(item, server)));
    }

    fn describe(&self, server: ServerId, lesson: Lesson) -> String {
        let server = self.servers.get(server).map_or("The server".into(), |server| server.address.to_string());
        describe(&server, lesson)
    }
}

pub fn describe(server: &str, lesson: Lesson) -> String {
    match lesson {
        Lesson::Concurrency(limit) => format!("{server} serves at most {limit} at once"),
        Lesson::Sockets(limit) => format!("{server} admits at most {limit} at once"),
        Lesson::Interval(interval) => format!("{server} takes {:.1} requests a second", 1.0 / interval.as_secs_f64()),
        Lesson::Pause(pause) => format!("{server} is left alone for {:.1} s", pause.as_secs_f64()),
    }
}
