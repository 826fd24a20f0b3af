//! Turns what the intake, the sessions and the store tell into events.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::Dispatcher;
use super::notice::Notice;
use crate::engine::work::connection::Running;
use crate::engine::work::report::{Ending, Report, RunKey, RunReport};
use crate::engine::work::task::{Role, Task};
use crate::model::{Code, Failure, Fault, Result};
use crate::pool::{ConnectionId, Event, Gain, LONGEST_RETRY_AFTER, ServerId, Work};
use crate::source::Session;

/// How often an item may meet a dead session without that counting as a failure. Idle ones tend to die together.
const MOST_DEAD_SESSIONS: u8 = 2;
const MOST_DEAD_IDLE_SESSIONS: u8 = 32;

impl Dispatcher {
    pub fn receive(&mut self, report: Report) {
        match report {
            Report::Event(event) => self.outbox.events.push(event),
            Report::Opened(id, session) => self.opened(id, session),
            Report::Ended(id, serial, ending, latency) => self.ended(id, serial, ending, latency),
            Report::Run(key, report) => self.receive_for(key, report),
        }
    }

    fn receive_for(&mut self, key: RunKey, report: RunReport) {
        let Self { ledgers, servers, channels, outbox, .. } = self;
        let Some(ledger) = ledgers.get_mut(&key.id).filter(|ledger| ledger.context.key == key) else { return };
        match report {
            RunReport::Event(event) => outbox.events.push(event),
            RunReport::Admitted(all) => ledger.admit_all(all, servers, outbox),
            RunReport::Streaming(id, item, chunks) => {
                if let Some((task, channel)) = ledger.tasks.get(&item.index).zip(channels.get_mut(&id))
                    && !channel.has_stopped(item)
                {
                    servers.get(channel.server).into_iter().for_each(|server| server.known_good = Some(task.clone()));
                    outbox.events.push(Event::Streaming(id, item));
                    outbox.tell(item, task, Notice::Stream(id, item, chunks.into()));
                }
            }
            RunReport::Committed(id, item, saved) => ledger.committed(id, item, saved, outbox),
            RunReport::Strays(tree, strays) => ledger.found_strays(tree, strays, outbox),
            RunReport::Deleted(all) => ledger.deleted(all, outbox),
            RunReport::Trace(line) => outbox.notices.push(Notice::Trace(key.id, line)),
            RunReport::Fault(failure) => ledger.fault(failure, outbox),
        }
    }

    fn opened(&mut self, id: ConnectionId, session: Result<Arc<dyn Session>>) {
        let Some(channel) = self.channels.get_mut(&id) else { return };
        match session {
            Ok(session) => self.outbox.events.push(channel.opened(session)),
            Err(failure) => {
                let server = channel.server;
                self.channels.remove(&id);
                self.outbox.events.push(Event::ConnectFailed(id, failure.fault));
                self.note_failure(server, failure);
            }
        }
    }

    /// Keeps a failure in case the server is given up, and gives it back as the user is to see it.
    pub(super) fn note_failure(&mut self, id: ServerId, mut failure: Failure) -> Failure {
        if failure.fault.retry_after() > LONGEST_RETRY_AFTER {
            let time = httpdate::fmt_http_date(SystemTime::now() + failure.fault.retry_after());
            failure.message += &format!(", and asks to wait until {time}, which is over an hour away");
        }
        let Some(server) = self.servers.get(id) else { return failure };
        server.last_failure = Some(Failure { kept_as: None, ..failure.clone() });
        let address = server.address.clone();
        self.trace(|| format!("{address}: {}", failure.message));
        failure
    }

    fn ended(&mut self, id: ConnectionId, serial: u64, ending: Ending, latency: Duration) {
        let Some(channel) = self.channels.get_mut(&id) else { return };
        let (server, Some((running, change))) = (channel.server, channel.ended(serial)) else { return };
        let (item, is_lost) = (running.item, change == Some(Event::Lost(id)));
        self.outbox.events.extend(change);
        self.outbox.events.extend(channel.is_to_object_store().then_some(Event::ObjectStore(server)));
        let Some(ledger) = self.ledgers.get(&item.run).filter(|ledger| ledger.context.key == running.run) else {
            return;
        };
        let task = ledger.tasks.get(&item.index).filter(|_| !matches!(running.work, Work::Part | Work::Check)).cloned();
        let ending = match (ending, &running.stopped_by) {
            // Its stream came too late to be handed over.
            (Ending::Streamed, Some(failure)) => Ending::Failed(failure.clone(), Gain::Answer),
            (Ending::Listed(contents), _) => match ledger.check_room_for(&contents) {
                Ok(()) => Ending::Listed(contents),
                Err(failure) => Ending::Failed(failure, Gain::Answer),
            },
            (ending, _) => ending,
        };
        if !matches!(&ending, Ending::Failed(failure, _) if failure.fault != Fault::Permanent) {
            self.outbox.events.push(Event::Answered(id, item, latency));
        }
        let event = match (ending, task) {
            (Ending::Streamed, _) => return,
            (Ending::Failed(failure, gain), None) => {
                Event::DownloadFailed(id, item, self.note_failure(server, failure).fault, gain)
            }
            (_, None) => Event::Downloaded(id, item),
            (Ending::Deferred(delay), _) => Event::Deferred(id, item, delay),
            (Ending::Moved(address), _) => Event::Moved(id, item, self.servers.id_of(address, &mut self.outbox.events)),
            (Ending::Failed(failure, gain), Some(task))
                if is_lost && met_dead_session(&task, &running, &failure, gain) =>
            {
                Event::Moved(id, item, server)
            }
            (Ending::Failed(failure, gain), Some(task)) if !is_of_saving(&failure, running.work) => {
                if let Some(server) =
                    self.servers.get(server).filter(|_| failure.fault == Fault::Permanent && task.is_file())
                {
                    server.known_good.get_or_insert_with(|| task.clone());
                }
                let failure = self.note_failure(server, failure);
                Event::DownloadFailed(id, item, task.state.lock().failure.insert(failure.into()).fault, gain)
            }
            (ending, Some(task)) => return self.arrived(id, server, &running, task, ending),
        };
        self.outbox.events.push(event);
    }

    /// For a folder that has been listed, or a file that the server has given.
    fn arrived(&mut self, id: ConnectionId, server: ServerId, running: &Running, task: Arc<Task>, ending: Ending) {
        let (item, outbox) = (running.item, &mut self.outbox);
        let Some(ledger) = self.ledgers.get_mut(&item.run) else { return };
        if !task.is_file() {
            // On a rerun, no file may be asked for at all.
            if let (Role::Folder(_), Some(server)) = (&task.role, self.servers.get(server)) {
                server.known_good.get_or_insert_with(|| task.clone());
            }
            match ending {
                Ending::Listed(contents) => ledger.listed_folder(item, task, *contents, outbox),
                Ending::Removed(moved_to) => ledger.removed(item, &task, moved_to, outbox),
                _ => {}
            }
            return outbox.events.push(Event::Downloaded(id, item));
        }
        self.servers.get(server).into_iter().for_each(|server| server.known_good = Some(task.clone()));
        outbox.events.push(Event::Downloaded(id, item));
        match ending {
            Ending::Buffer(bytes) => outbox.tell(item, &task, Notice::Buffer(id, item, bytes)),
            Ending::Kept(saved) => ledger.saved(id, item, Some(saved), outbox),
            Ending::Planned => ledger.saved(id, item, None, outbox),
            Ending::Failed(failure, _) => ledger.committed(id, item, Err(failure), outbox),
            _ => {}
        }
    }
}

/// A wrong checksum is final only where no mirror is left.
fn is_of_saving(failure: &Failure, work: Work) -> bool {
    failure.is_of_saving() && !(work == Work::MirroredFile && failure.code == Code::Checksum)
}

/// Servers drop idle sessions, and the next request is the first to know. That is not its file's failure.
fn met_dead_session(task: &Task, running: &Running, failure: &Failure, gain: Gain) -> bool {
    let is_cut =
        failure.code == Code::ConnectionLost && failure.fault == Fault::Transient && running.stopped_by.is_none();
    let count = &mut task.state.lock().dead_sessions;
    let may_have_been_dead = (running.is_on_old_session && *count < MOST_DEAD_SESSIONS)
        || (running.is_on_idle_session && *count < MOST_DEAD_IDLE_SESSIONS);
    let is_excused = is_cut && gain == Gain::Nothing && may_have_been_dead;
    *count += u8::from(is_excused);
    is_excused
}
