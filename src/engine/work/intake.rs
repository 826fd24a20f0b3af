//! Finds out what each item needs before the pool sees it: a name, a server, or nothing.
//! It reads the disk, so it has a thread of its own.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::sync::Semaphore;

use super::context::{Context, Setup};
use super::report::{Admission, Admitted, RunReport};
use super::task::Task;
use crate::engine::request::address::Address;
use crate::engine::request::bounds::check_largest;
use crate::engine::threads;
use crate::model::{Code, Failure, Fault, Location, Result};
use crate::pool::{RunEvent, Work};
use crate::store::Destination;

/// The pool hears of items this many at a time, so that it starts long before a batch is through.
const STRETCH: usize = 64;
/// As many as a whole list may have.
const MOST_POSTPONED: usize = 10_000_000;

/// Each takes some 40 bytes until the end of the run.
const MOST_NAMES: u64 = 100_000_000;

/// It is made here, since parsing a URL is work that the host's thread need not do.
pub type Unparsed = Box<dyn FnOnce() -> Vec<Result<Task>> + Send>;

pub enum Batch {
    /// With the number of the first.
    Items(u64, Unparsed),
    /// An item that is to fail once those before it have had their turn.
    Failed(u64, Arc<Task>, Box<Failure>),
    EndOfList,
    /// Other work on the disk.
    Chore(Box<dyn FnOnce(&Context) -> RunReport + Send>),
}

#[derive(Default)]
struct Queue {
    batches: VecDeque<Batch>,
    is_served: bool,
}

pub struct Intake {
    context: Arc<Context>,
    runtime: Handle,
    queue: Mutex<Queue>,
    /// The items whose names depend on the rest of the list.
    postponed: Mutex<Vec<(u64, Task)>>,
    last_address: Mutex<Option<Arc<Address>>>,
    names: AtomicU64,
    hashing: Semaphore,
}

impl Intake {
    pub fn new(context: Arc<Context>, runtime: Handle) -> Arc<Self> {
        let hashing = Semaphore::new(threads::worker_count());
        Arc::new(Self {
            context,
            runtime,
            queue: Mutex::default(),
            postponed: Mutex::default(),
            last_address: Mutex::default(),
            names: 0.into(),
            hashing,
        })
    }

    pub fn add(self: &Arc<Self>, batch: Batch) {
        let mut queue = self.queue.lock();
        queue.batches.push_back(batch);
        if !std::mem::replace(&mut queue.is_served, true) {
            let this = self.clone();
            self.runtime.spawn_blocking(move || this.guard(|| this.serve()));
        }
    }

    /// For a whole list that is so short, and needs so little, that a thread would cost more.
    pub fn admit_at_once(self: &Arc<Self>, tasks: Vec<Result<Task>>) -> Result<Vec<Admitted>> {
        self.foresee(&tasks, true)?;
        Ok((0..).zip(tasks).filter_map(|(id, task)| self.admit_parsed(id, task, false)).collect())
    }

    pub fn is_trivial(&self, count: usize) -> bool {
        self.context.setup.directory.is_none() && self.context.settings.length == Some(count as u64) && count <= STRETCH
    }

    fn guard(&self, work: impl FnOnce()) {
        if let Err(panic) = catch_unwind(AssertUnwindSafe(work)) {
            self.context.report(RunReport::Fault(Failure::of_panic(panic)));
        }
    }

    fn next_batch(&self) -> Option<Batch> {
        let mut queue = self.queue.lock();
        queue.is_served = !queue.batches.is_empty();
        queue.batches.pop_front()
    }

    fn serve(self: &Arc<Self>) {
        while let Some(batch) = self.next_batch() {
            match batch {
                Batch::Items(first, parse) => {
                    let tasks = parse();
                    match self.foresee(&tasks, first == 0) {
                        Err(failure) if first == 0 => return self.context.report(RunReport::Fault(failure)),
                        _ => self.admit_all((first..).zip(tasks), false),
                    }
                }
                Batch::Failed(id, task, failure) => {
                    self.context.report(RunReport::Admitted(vec![(id, task, Admission::Impossible(*failure))]));
                }
                Batch::Chore(work) => self.context.report(work(&self.context)),
                Batch::EndOfList => {
                    self.context.setup.directory.iter().for_each(|directory| directory.end_list());
                    let postponed = std::mem::take(&mut *self.postponed.lock());
                    self.context.tell(RunEvent::Recalled(postponed.len() as u64));
                    self.admit_all(postponed.into_iter().map(|(id, task)| (id, Ok(task))), true);
                }
            }
        }
    }

    /// Whether a URL gets the secrets depends on those that follow it too. Fails if they name a second host.
    fn foresee(&self, tasks: &[Result<Task>], is_first: bool) -> Result<()> {
        let Some(sources) = &self.context.pool.sources else { return Ok(()) };
        let foreseen: Vec<_> =
            self.context.setup.foreseen.iter().filter(|_| is_first).flat_map(|url| Location::parse(url)).collect();
        let all = tasks
            .iter()
            .flatten()
            .filter(|task| task.item.withheld.is_none())
            .map(|task| &task.item.location)
            .chain(&foreseen);
        all.map(|location| sources.withhold(location).map(drop)).fold(Ok(()), Result::and)
    }

    fn admit_all(self: &Arc<Self>, tasks: impl Iterator<Item = (u64, Result<Task>)>, is_last_call: bool) {
        let mut tasks = tasks.peekable();
        while tasks.peek().is_some() && self.context.wait_for_user() {
            let postponed_before = self.postponed.lock().len();
            let admitted =
                tasks.by_ref().take(STRETCH).filter_map(|(id, task)| self.admit_parsed(id, task, is_last_call));
            let admitted = admitted.collect();
            let postponed = self.postponed.lock().len() - postponed_before;
            if postponed > 0 {
                self.context.tell(RunEvent::Postponed(postponed as u64));
            }
            self.context.report(RunReport::Admitted(admitted));
        }
    }

    fn admit_parsed(self: &Arc<Self>, id: u64, task: Result<Task>, is_last_call: bool) -> Option<Admitted> {
        match task {
            Ok(task) => self.admit(id, task, is_last_call),
            Err(failure) => Some((id, Arc::new(Task::nameless()), Admission::Impossible(failure))),
        }
    }

    /// `None` if the pool is to hear of it later.
    fn admit(self: &Arc<Self>, id: u64, mut task: Task, is_last_call: bool) -> Option<Admitted> {
        let claimed = self.address_of(&mut task).and_then(|address| Ok((address, self.claim(&task, is_last_call)?)));
        let (address, destination) = match claimed {
            Err(failure) => return Some((id, Arc::new(task), Admission::Impossible(failure))),
            Ok((_, Claim::Undecided)) => {
                self.postponed.lock().push((id, task));
                return None;
            }
            Ok((address, Claim::Needless)) => (address, None),
            Ok((address, Claim::Made(destination))) => (address, Some(destination)),
        };
        let occupied = destination.clone().filter(Destination::is_occupied);
        task.file.get_mut().destination = destination;
        let task = Arc::new(task);
        if occupied.is_none() || task.item.checksums.is_empty() {
            let admission = self.judge(&task, address, occupied);
            return Some((id, task, admission));
        }
        let this = self.clone();
        self.runtime.spawn(async move {
            let _turn = this.hashing.acquire().await;
            let this = this.clone();
            let hash = move || {
                if !this.context.is_halted() {
                    this.guard(|| {
                        let admission = this.judge(&task, address, occupied);
                        this.context.report(RunReport::Admitted(vec![(id, task, admission)]));
                    });
                }
            };
            tokio::task::spawn_blocking(hash).await
        });
        None
    }

    fn address_of(&self, task: &mut Task) -> Result<Option<Arc<Address>>> {
        let Some(sources) = &self.context.pool.sources else {
            let is_plain = task.work() == Work::File;
            let refusal =
                || Failure::new(Code::InvalidItem, "A folder, or a file with mirrors, needs a built-in source");
            return if is_plain { Ok(None) } else { Err(refusal()) };
        };
        for mirror in &task.state.lock().other_mirrors {
            let (source, url) = sources.find(mirror)?;
            source.endpoint(url)?;
        }
        if self.context.setup.errands.disposal.is_some()
            && !(sources.find(&task.item.location)?.0.traits().serves_uploads && task.work() != Work::MirroredFile)
        {
            let message = "Only an FTP or SFTP file without mirrors can be removed or moved on its server";
            return Err(Failure::new(Code::InvalidItem, message));
        }
        if task.item.withheld.is_none()
            && let Some(withheld) = sources.withhold(&task.item.location)?
        {
            Arc::make_mut(&mut task.item).withheld = Some(withheld);
        }
        Address::of_next(&task.item, sources, &mut self.last_address.lock()).map(Some)
    }

    fn claim(&self, task: &Task, is_last_call: bool) -> Result<Claim> {
        let Some(directory) = self.context.setup.directory.as_ref().filter(|_| task.is_file()) else {
            return Ok(Claim::Needless);
        };
        if is_last_call {
            return with_descriptors(|| directory.claim_at_last(&task.item)).map(Claim::Made);
        }
        if self.names.fetch_add(1, Relaxed) >= MOST_NAMES {
            let message = format!("One run can name at most {MOST_NAMES} files");
            return Err(Failure::new(Code::PathConflict, message).with_fault(Fault::Fatal));
        }
        match with_descriptors(|| directory.claim(&task.item))? {
            Some(destination) => Ok(Claim::Made(destination)),
            None if self.postponed.lock().len() < MOST_POSTPONED => Ok(Claim::Undecided),
            None => {
                let message = format!("The names of over {MOST_POSTPONED} items depend on the rest of the list");
                Err(Failure::new(Code::PathConflict, message).with_fault(Fault::Fatal))
            }
        }
    }

    fn judge(&self, task: &Task, address: Option<Arc<Address>>, occupied: Option<Destination>) -> Admission {
        let Setup { is_dry_run, rules, .. } = self.context.setup;
        let known_length = task.item.known_length().filter(|_| task.is_file());
        let needs_server = !task.is_file() || (occupied.is_some() && address.is_some());
        let settled = occupied.map_or(Ok(None), |destination| with_descriptors(|| destination.settle_locally()));
        let within_bounds = |saved: Option<_>| {
            check_largest(known_length.filter(|_| saved.is_none()).unwrap_or(0), rules.largest).map(|()| saved)
        };
        match settled.and_then(within_bounds) {
            Err(failure) => Admission::Impossible(failure),
            Ok(Some(saved)) => Admission::Nothing(saved),
            Ok(None) if is_dry_run && !needs_server => Admission::Planned,
            Ok(None) => Admission::Download(address),
        }
    }
}

enum Claim {
    Made(Destination),
    Undecided,
    Needless,
}

/// Waits a while for transfers to free a descriptor, if there is none.
fn with_descriptors<T>(mut work: impl FnMut() -> Result<T>) -> Result<T> {
    for _ in 0..100 {
        match work() {
            Err(failure) if failure.fault == Fault::Crowded => std::thread::sleep(std::time::Duration::from_millis(20)),
            result => return result,
        }
    }
    work()
}
