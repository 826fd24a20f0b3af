//! The items of one run that has a built-in end, from their intake to their last word.

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use rustc_hash::FxHashMap;

use super::notice::{Active, Notice, Progress};
use super::outbox::Outbox;
use super::servers::Servers;
use super::trees::Trees;
use crate::engine::request::address::Address;
use crate::engine::request::meter::Meter;
use crate::engine::threads;
use crate::engine::work::context::Context;
use crate::engine::work::intake::{Batch, Intake};
use crate::engine::work::pushed::{Answer, PushedFile};
use crate::engine::work::report::{Admission, Admitted};
use crate::engine::work::task::{Listed, Role, Task};
use crate::model::{Code, Failure, Fault, Item, Result};
use crate::pool::{Command, ConnectionId, Event, FIRST_FOUND, ItemId, RunEvent, ServerId};
use crate::store::{Saved, Status};

pub struct Ledger {
    pub context: Arc<Context>,
    pub(super) intake: Arc<Intake>,
    pub(super) trees: Trees,
    pub tasks: FxHashMap<u64, Arc<Task>>,
    listed: u64,
    found: u64,
    /// Of those, how many the intake still has.
    pub unadmitted: u64,
    /// The address of the last item queued, which the user's own `connect` does not have.
    last_address: Option<Option<Arc<Address>>>,
    pub(super) left_out: u64,
    planned: u64,
    pub(super) removed: u64,
    pub(super) deleted: u64,
}

impl Ledger {
    pub fn new(context: Context) -> io::Result<Self> {
        let context = Arc::new(context);
        let (tasks, listed, found, unadmitted, last_address, left_out, planned) = Default::default();
        let intake = Intake::new(context.clone(), threads::timers()?);
        let (trees, removed, deleted) = Default::default();
        Ok(Self {
            context,
            intake,
            trees,
            tasks,
            listed,
            found,
            unadmitted,
            last_address,
            left_out,
            planned,
            removed,
            deleted,
        })
    }

    fn item(&self, index: u64) -> ItemId {
        ItemId { run: self.context.key.id, index }
    }

    /// Takes the next items of the list.
    pub fn supply<T: Send + 'static>(
        &mut self,
        items: Vec<T>,
        parse: fn(T) -> Result<Listed>,
        servers: &mut Servers,
        outbox: &mut Outbox,
    ) {
        let (first, count) = (self.listed, items.len());
        let tasks = move || items.into_iter().map(|item| parse(item).map(Task::from)).collect();
        self.listed += count as u64;
        self.unadmitted += count as u64;
        outbox.report(self.context.key.id, RunEvent::Listed(count as u64));
        if self.intake.is_trivial(count) {
            return match self.intake.admit_at_once(tasks()) {
                Ok(all) => self.admit_all(all, servers, outbox),
                Err(failure) => self.fault(failure, outbox),
            };
        }
        self.intake.add(Batch::Items(first, Box::new(tasks)));
        if Some(self.listed) == self.context.settings.length {
            self.end_list();
        }
    }

    pub fn end_list(&self) {
        self.intake.add(Batch::EndOfList);
    }

    pub fn fault(&self, failure: Failure, outbox: &mut Outbox) {
        outbox.notices.push(Notice::Fault(self.context.key.id, failure.into()));
        outbox.report(self.context.key.id, RunEvent::Faulted);
    }

    pub fn admit_all(&mut self, all: Vec<Admitted>, servers: &mut Servers, outbox: &mut Outbox) {
        self.unadmitted -= all.len() as u64;
        all.into_iter().for_each(|admitted| self.admit(admitted, servers, outbox));
    }

    fn admit(&mut self, (index, task, admission): Admitted, servers: &mut Servers, outbox: &mut Outbox) {
        let (run, mut fault) = (self.context.key.id, Fault::Permanent);
        let address = match admission {
            Admission::Download(address) => Some(address),
            Admission::Nothing(saved) => return self.resolve(index, &task, Some(saved), outbox),
            Admission::Planned => return self.resolve(index, &task, None, outbox),
            Admission::Impossible(failure) => {
                fault = failure.fault;
                let mut state = task.state.lock();
                (state.failure, state.is_impossible) = (Some(failure.into()), true);
                state.other_mirrors.clear();
                // Where a failure ends the run, it waits for its turn, so that the items before it are fetched.
                self.last_address.clone().filter(|_| self.context.settings.stop_on_error && fault != Fault::Fatal)
            }
        };
        let event = match address {
            Some(address) => {
                let server = address.clone().map_or(0, |address| servers.id_of(address, &mut outbox.events));
                self.last_address = Some(address);
                RunEvent::Queued(server, index..index + 1, task.work())
            }
            None => RunEvent::Rejected(index, fault),
        };
        outbox.report(run, event);
        self.tasks.insert(index, task);
    }

    fn resolve(&mut self, index: u64, task: &Task, saved: Option<Saved>, outbox: &mut Outbox) {
        self.finish(index, task, saved, outbox);
        outbox.report(self.context.key.id, RunEvent::Resolved);
    }

    /// Without `saved`, a dry run would have fetched it.
    fn finish(&mut self, index: u64, task: &Task, saved: Option<Saved>, outbox: &mut Outbox) {
        let item = self.item(index);
        self.planned += u64::from(saved.is_none());
        saved.iter().for_each(|saved| self.context.totals.count(saved.status));
        if self.context.settings.tells_saves {
            let planned = || Notice::Planned(item, task.planned_path(), task.item.known_length());
            let notice = saved.clone().map_or_else(planned, |saved| Notice::Saved(item, saved.into()));
            outbox.tell(item, task, notice);
        } else {
            outbox.release(item);
        }
        match saved {
            None => self.plan_disposal_of(task, outbox),
            Some(Saved { status: Status::Skipped, .. }) => {}
            saved => self.dispose_of(task, saved, outbox),
        }
        task.leave_directory();
    }

    pub fn saved(&mut self, id: ConnectionId, item: ItemId, saved: Option<Saved>, outbox: &mut Outbox) {
        if let Some(task) = self.tasks.remove(&item.index) {
            self.finish(item.index, &task, saved, outbox);
        }
        outbox.events.push(Event::Saved(id, item));
    }

    pub fn committed(&mut self, id: ConnectionId, item: ItemId, saved: Result<Saved>, outbox: &mut Outbox) {
        match saved {
            Ok(saved) => self.saved(id, item, Some(saved), outbox),
            Err(failure) => {
                outbox.events.push(Event::SaveFailed(id, item, failure.fault));
                if let Some(task) = self.tasks.get(&item.index) {
                    task.state.lock().failure = Some(failure.into());
                }
            }
        }
    }

    /// Adds items that are not of the list.
    pub(super) fn add_found(&mut self, items: Vec<(Item, Role)>, outbox: &mut Outbox) {
        let first = self.number_found(items.len() as u64, outbox);
        let tasks = || items.into_iter().map(|(item, role)| Ok(Task::new(item, role))).collect();
        self.intake.add(Batch::Items(first, Box::new(tasks)));
    }

    /// The same for one that has failed already.
    pub(super) fn add_failed(&mut self, item: Item, failure: Failure, outbox: &mut Outbox) {
        let index = self.number_found(1, outbox);
        self.intake.add(Batch::Failed(index, Task::new(item, Role::default()).into(), failure.into()));
    }

    fn number_found(&mut self, count: u64, outbox: &mut Outbox) -> u64 {
        (self.found, self.unadmitted) = (self.found + count, self.unadmitted + count);
        outbox.report(self.context.key.id, RunEvent::Found(count));
        FIRST_FOUND + self.found - count
    }

    pub fn try_next_mirror(&mut self, index: u64, servers: &mut Servers, outbox: &mut Outbox) {
        let (Some(task), Some(sources)) = (self.tasks.remove(&index), &self.context.pool.sources) else { return };
        task.turn_to_next_mirror(sources);
        let address = Address::of_next(&task.requested(), sources, &mut None);
        let admission = address.map_or_else(Admission::Impossible, |address| Admission::Download(Some(address)));
        self.admit((index, task, admission), servers, outbox);
    }

    pub fn ask_retry(&self, item: ItemId, outbox: &mut Outbox) {
        let Some(task) = self.tasks.get(&item.index).filter(|task| !task.state.lock().is_impossible) else {
            return outbox.report(item.run, RunEvent::RetryAnswered(item.index, false));
        };
        let failure = task.state.lock().failure.clone();
        if let Some(failure) = failure {
            outbox.tell(item, task, Notice::Failed(item, failure));
        }
        outbox.notices.push(Notice::Command(Command::AskRetry(item)));
    }

    pub fn give_up(&mut self, item: ItemId, mut server: Option<ServerId>, servers: &mut Servers, outbox: &mut Outbox) {
        if let Some(task) = self.tasks.remove(&item.index) {
            let (own, is_impossible) = {
                let mut state = task.state.lock();
                (state.failure.take(), state.is_impossible)
            };
            let servers = server.filter(|_| !is_impossible).and_then(|id| servers.get(id)?.last_failure.clone());
            outbox.notices.extend(task.path().map(|path| Notice::Named(item, path)));
            if let Some(failure) = servers.or(own.map(|own| *own)) {
                outbox.tell(item, &task, Notice::Failed(item, task.explain(failure).into()));
                server = None;
            }
            task.leave_directory();
        }
        outbox.notices.push(Notice::Command(Command::GiveUp(item, server)));
    }

    /// For what the user's own `download` has given.
    pub fn push_file(&self, index: u64, answer: Option<Answer>) -> io::Result<PushedFile> {
        let task = self.tasks.get(&index).cloned().ok_or_else(|| Failure::new(Code::Internal, "An item went missing"));
        PushedFile::start(task, answer, Meter::new(&self.context.totals), self.context.setup.rules.largest, false)
    }

    /// Adds what the scheduler does not know.
    pub fn complete(&self, progress: &mut Progress, outbox: &mut Outbox) {
        let totals = &self.context.totals;
        (progress.unchanged, progress.skipped) = (totals.unchanged.load(Relaxed), totals.skipped.load(Relaxed));
        (progress.bytes, progress.bytes_left) = (totals.received.load(Relaxed), totals.awaited.load(Relaxed));
        (progress.left_out, progress.planned) = (self.left_out, self.planned);
        (progress.removed, progress.deleted) = (self.removed, self.deleted);
        progress.active.retain_mut(|Active { index, path, bytes, size }| {
            let Some(task) = self.tasks.get(index) else { return false };
            outbox.introduce(self.item(*index), task);
            let (received, length) =
                task.state.lock().meter.as_ref().map_or((0, None), |meter| meter.bytes_and_length());
            (*path, *bytes, *size) = (task.path(), Some(received), length.or(task.item.known_length()));
            true
        });
    }
}
