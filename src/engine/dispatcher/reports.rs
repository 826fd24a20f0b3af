//! Turns what the intake, the sessions and the store tell into events.

use std::sync::Arc;
use std::time::SystemTime;

use super::{Dispatcher, FIRST_FOUND, Outbox};
use crate::engine::connection::Running;
use crate::engine::intake::Batch;
use crate::engine::notice::Notice;
use crate::engine::report::{Admission, Ending, Report};
use crate::engine::task::Task;
use crate::engine::walk::Contents;
use crate::model::{Code, Failure, Fault, Result};
use crate::pool::{ConnectionId, Event, Gain, ItemId, LONGEST_RETRY_AFTER, ServerId, Work};
use crate::source::Session;
use crate::store::Saved;

/// How often an item may meet a dead session without that counting as a failure.
const MOST_DEAD_SESSIONS: u8 = 2;
/// The entries of all folders that may wait at once, each in about half a KiB. A tree may be endless.
const MOST_WAITING: usize = 4_000_000;

impl Dispatcher {
    pub fn receive(&mut self, report: Report, outbox: &mut Outbox) {
        match report {
            Report::Event(event) => outbox.events.push(event),
            Report::Admitted(all) => {
                self.unadmitted -= all.len() as u64;
                all.into_iter().for_each(|(item, task, admission)| self.admit(item, task, admission, outbox));
            }
            Report::Opened(id, session) => self.opened(id, session, outbox),
            Report::Streaming(id, item, chunks) => {
                let connection = self.connections.get(&id).filter(|connection| !connection.has_expired(item));
                if let Some((task, connection)) = self.tasks.get(&item).zip(connection) {
                    self.servers[connection.server].known_good = Some(task.clone());
                    outbox.events.push(Event::Streaming(id, item));
                    outbox.tell(item, task, Notice::Stream(id, item, chunks.into()));
                }
            }
            Report::Ended(id, item, ending) => self.ended(id, item, ending, outbox),
            Report::Committed(id, item, saved) => self.committed(id, item, saved, outbox),
            Report::Trace(line) => outbox.notices.push(Notice::Trace(line)),
        }
    }

    pub(super) fn admit(&mut self, item: ItemId, task: Arc<Task>, admission: Admission, outbox: &mut Outbox) {
        let mut fault = Fault::Permanent;
        let server = match admission {
            Admission::Download(address) => {
                Some(address.map_or(0, |address| self.servers.id_of(address, &mut outbox.events)))
            }
            Admission::Nothing(saved) => {
                self.finish(item, &task, Some(saved), outbox);
                return outbox.events.push(Event::Resolved);
            }
            Admission::Planned => {
                self.finish(item, &task, None, outbox);
                return outbox.events.push(Event::Resolved);
            }
            Admission::Impossible(failure) => {
                fault = failure.fault;
                let mut state = task.state.lock();
                (state.failure, state.is_impossible) = (Some(failure.into()), true);
                state.other_mirrors.clear();
                // Where a failure ends the run, it waits for its turn, so that the items before it are fetched.
                self.last_server.filter(|_| self.stop_on_error && fault != Fault::Fatal)
            }
        };
        outbox.events.push(
            server.map_or(Event::Rejected(item, fault), |server| Event::Queued(server, item..item + 1, task.work())),
        );
        self.last_server = server.or(self.last_server);
        self.tasks.insert(item, task);
    }

    /// Without `saved`, a dry run would have fetched it.
    fn finish(&mut self, item: ItemId, task: &Task, saved: Option<Saved>, outbox: &mut Outbox) {
        self.planned += u64::from(saved.is_none());
        saved.iter().for_each(|saved| self.context.meter.count(saved.status));
        if self.context.setup.tells_saves {
            outbox.tell(
                item,
                task,
                saved.map_or_else(|| Notice::Planned(item, task.path()), |saved| Notice::Saved(item, saved.into())),
            );
        } else {
            outbox.release(item);
        }
    }

    fn opened(&mut self, id: ConnectionId, session: Result<Arc<dyn Session>>, outbox: &mut Outbox) {
        let Some(connection) = self.connections.get_mut(&id) else { return };
        match session {
            Ok(session) => outbox.events.push(connection.opened(session)),
            Err(failure) => {
                let server = connection.server;
                self.connections.remove(&id);
                outbox.events.push(Event::ConnectFailed(id, failure.fault));
                self.blame(server, failure, outbox);
            }
        }
    }

    /// Keeps a failure in case the server is given up, and gives it back as the user is to see it.
    fn blame(&mut self, server: ServerId, mut failure: Failure, outbox: &mut Outbox) -> Failure {
        if let Fault::Busy { retry_after } = failure.fault
            && retry_after > LONGEST_RETRY_AFTER
        {
            let time = httpdate::fmt_http_date(SystemTime::now() + retry_after);
            failure.message += &format!(", and asks to wait until {time}, which is over an hour away");
        }
        let server = &mut self.servers[server];
        if self.context.setup.traces {
            outbox.notices.push(Notice::Trace(format!("{}: {}", server.address, failure.message)));
        }
        server.last_failure.insert(failure).clone()
    }

    fn ended(&mut self, id: ConnectionId, item: ItemId, ending: Ending, outbox: &mut Outbox) {
        let open =
            self.connections.get_mut(&id).and_then(|connection| Some((connection.server, connection.ended(item)?)));
        let Some((server, (running, change))) = open else {
            // An abort has closed its connection, but a commit is still waited for.
            return outbox.events.extend(matches!(ending, Ending::Committing).then_some(Event::Downloaded(id, item)));
        };
        let is_lost = change == Some(Event::Lost(id));
        outbox.events.extend(change);
        let task = self.tasks.get(&item).filter(|_| !matches!(running.work, Work::Part | Work::Check)).cloned();
        let ending = match (ending, &running.expiry) {
            // Its stream came too late to be handed over.
            (Ending::Streamed, Some(expiry)) => Ending::Failed(expiry.clone(), Gain::Answer),
            (Ending::Listed(contents), _)
                if self.tasks.len() + self.unadmitted as usize + contents.children.len() > MOST_WAITING =>
            {
                let message = format!("With this folder, more than {MOST_WAITING} listed entries would be waiting");
                Ending::Failed(Failure::new(Code::TooLarge, message), Gain::Answer)
            }
            (ending, _) => ending,
        };
        match (ending, task) {
            (Ending::Streamed, _) => {}
            (Ending::Failed(failure, gain), None) => {
                outbox.events.push(Event::DownloadFailed(id, item, failure.fault, gain));
                self.blame(server, failure, outbox);
            }
            (_, None) => outbox.events.push(Event::Downloaded(id, item)),
            (Ending::Deferred(delay), _) => outbox.events.push(Event::Deferred(id, item, delay)),
            (Ending::Moved(address), _) => {
                let to = self.servers.id_of(address, &mut outbox.events);
                outbox.events.push(Event::Moved(id, item, to));
            }
            (Ending::Failed(failure, gain), Some(task))
                if is_lost && met_dead_session(&task, &running, &failure, gain) =>
            {
                outbox.events.push(Event::Moved(id, item, server));
            }
            (Ending::Failed(failure, gain), Some(task)) => {
                let (fault, may_pass_elsewhere) =
                    (failure.fault, running.work == Work::MirroredFile && failure.code == Code::Checksum);
                if failure.is_of_saving() && !may_pass_elsewhere {
                    self.downloaded(id, item, server, &task, outbox);
                    return self.committed(id, item, Err(failure), outbox);
                }
                if fault == Fault::Permanent && task.folder.is_none() {
                    self.servers[server].known_good.get_or_insert_with(|| task.clone());
                }
                task.state.lock().failure = Some(self.blame(server, failure, outbox).into());
                outbox.events.push(Event::DownloadFailed(id, item, fault, gain));
            }
            (Ending::Listed(contents), Some(task)) => {
                self.listed_folder(item, task, *contents, outbox);
                outbox.events.push(Event::Downloaded(id, item));
            }
            (ending, Some(task)) => {
                self.downloaded(id, item, server, &task, outbox);
                match ending {
                    Ending::Buffer(bytes) => outbox.tell(item, &task, Notice::Buffer(id, item, bytes)),
                    Ending::Kept(saved) => self.saved(id, item, Some(saved), outbox),
                    Ending::Planned => self.saved(id, item, None, outbox),
                    _ => {}
                }
            }
        }
    }

    fn downloaded(&mut self, id: ConnectionId, item: ItemId, server: ServerId, task: &Arc<Task>, outbox: &mut Outbox) {
        self.servers[server].known_good = Some(task.clone());
        outbox.events.push(Event::Downloaded(id, item));
    }

    fn listed_folder(&mut self, item: ItemId, task: Arc<Task>, contents: Contents, outbox: &mut Outbox) {
        let Contents { children, left_out, shortfall } = contents;
        let mut count = children.len() as u64;
        self.intake.add(Batch::Items(FIRST_FOUND + self.found, Box::new(|| children.into_iter().map(Ok).collect())));
        self.found += count;
        self.left_out += left_out;
        self.tasks.remove(&item);
        if let Some(failure) = shortfall {
            // It goes through the intake again, so that it fails behind the files that it did list.
            self.intake.add(Batch::Failed(item, task, failure.into()));
            count += 1;
        } else {
            outbox.release(item);
        }
        self.unadmitted += count;
        outbox.events.push(Event::Found(count));
    }

    fn committed(&mut self, id: ConnectionId, item: ItemId, saved: Result<Saved>, outbox: &mut Outbox) {
        match saved {
            Ok(saved) => self.saved(id, item, Some(saved), outbox),
            Err(failure) => {
                outbox.events.push(Event::SaveFailed(id, item, failure.fault));
                if let Some(task) = self.tasks.get(&item) {
                    task.state.lock().failure = Some(failure.into());
                }
            }
        }
    }

    fn saved(&mut self, id: ConnectionId, item: ItemId, saved: Option<Saved>, outbox: &mut Outbox) {
        if let Some(task) = self.tasks.remove(&item) {
            self.finish(item, &task, saved, outbox);
        }
        outbox.events.push(Event::Saved(id, item));
    }
}

/// Servers drop idle sessions, and the next request is the first to know. That is not its file's failure.
fn met_dead_session(task: &Task, running: &Running, failure: &Failure, gain: Gain) -> bool {
    let is_cut = failure.code == Code::ConnectionLost && failure.fault == Fault::Transient;
    let count = &mut task.state.lock().dead_sessions;
    let is_excused = is_cut && gain == Gain::Nothing && running.is_on_old_session && *count < MOST_DEAD_SESSIONS;
    *count += u8::from(is_excused);
    is_excused
}
