//! One `Start` on a built-in session, from its first request to its report.

use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use futures::FutureExt;
use tokio::sync::{Notify, oneshot};

use super::context::{Context, Delivery};
use super::report::{Ending, Report, RunReport};
use super::task::{Role, Task};
use crate::engine::file::arrived::Arrived;
use crate::engine::file::assembly::Assembly;
use crate::engine::file::plan::Terms;
use crate::engine::file::sequence;
use crate::engine::file::transfer::{Fetched, Origin, Transfer};
use crate::engine::folder::removal::Taken;
use crate::engine::request::address::Address;
use crate::engine::request::link::{Flow, Link, Stop, Supervisor, without_secrets};
use crate::engine::request::meter::Meter;
use crate::engine::request::reader::Reader;
use crate::model::{Code, Failure, Remedy, Version};
use crate::pool::{ConnectionId, Event, Gain, ItemId, Work};
use crate::source::{Content, Pacer, Part, Session};

/// A server that sends nothing for this long counts as silent.
const QUIET: Duration = Duration::from_secs(1);
/// Under `bytesPerSecond`, how far a server may be ahead. It covers any round trip.
const LONGEST_LEAD: Duration = Duration::from_secs(1);
const SMALLEST_LEAD: u64 = 32 * 1024;
const TIMER_GRAIN: Duration = Duration::from_millis(3);
/// A check reads a file this small to its end, which keeps the socket.
const LARGEST_CHECKED: u64 = 64 * 1024;

pub struct Operation {
    pub context: Arc<Context>,
    pub session: Arc<dyn Session>,
    pub address: Arc<Address>,
    pub connection: ConnectionId,
    pub item: ItemId,
    pub task: Arc<Task>,
    pub work: Work,
    pub serial: u64,
    pub began: Instant,
    /// Whether the request that came with the `Start` is still to be made, and what wakes it for another.
    pub is_prepaid: AtomicBool,
    pub allowed: Option<Arc<Notify>>,
}

#[async_trait]
impl Pacer for Operation {
    async fn permit(&self) {
        let Some(allowed) = &self.allowed else { return };
        // One that goes late, as after a handshake, could come right before the next.
        let is_in_time = self.began.elapsed() < self.context.pool.settings.request_interval / 50 + TIMER_GRAIN;
        if !(self.is_prepaid.swap(false, Relaxed) && is_in_time) {
            self.tell(Event::Asked(self.connection, self.item));
            allowed.notified().await;
        }
    }

    fn most_ahead(&self) -> u64 {
        let rate = self.context.pool.settings.bytes_per_second;
        rate.map_or(u64::MAX, |rate| ((rate * LONGEST_LEAD.as_secs_f64()) as u64).max(SMALLEST_LEAD))
    }
}

impl Supervisor for Operation {
    fn trace(&self, line: &dyn Fn() -> String) {
        if self.context.settings.tells_lessons {
            self.context.report(RunReport::Trace(line()));
        }
    }

    fn stop_clock(&self) {
        self.tell(Event::Untimed((self.connection, Some(self.item))));
    }

    fn took(&self, version: &Version, since: Instant) {
        if self.context.setup.errands.disposal.is_some() {
            self.task.state.lock().taken = Some(Taken::new(version, since).into());
        }
    }
}

/// What outlives the work, if that is stopped.
#[derive(Default)]
struct Held {
    collected: Option<Box<sequence::Collected>>,
    whole: Option<Arrived>,
}

impl Operation {
    pub async fn run(self, stop: oneshot::Receiver<Failure>) {
        let Self { context, task, connection, item, .. } = &self;
        let requested = task.requested();
        let meter = Meter::new(&context.totals);
        let mut link = Link::new(&*self.session, &self.address, &requested, &meter, &self, context.setup.rules);
        link.is_mirror = !Arc::ptr_eq(&requested, &task.item);
        link.route = task.state.lock().route.clone();
        let mut transfer = Transfer::new(&task.item, &task.file, &meter, context.setup.is_dry_run);
        let is_own = !matches!(self.work, Work::Part | Work::Check);
        if is_own {
            task.state.lock().meter = Some(meter.clone());
        }
        let mut held = Held { collected: task.state.lock().collected.take_if(|_| is_own), whole: None };
        let mut reader = Reader::new(link, task.state.lock().sighting.take_if(|_| is_own));
        let result = {
            let work = pin!(async {
                match self.work(&mut reader, &mut transfer, &mut held).await {
                    Err(stop) => Err(Box::pin(reader.excuse(stop)).await),
                    done => done,
                }
            });
            let tell_silence = |is_silent| self.tell(Event::Silent((*connection, Some(*item)), is_silent));
            supervise(tell_silence, &meter.has_heard, stop, work).await
        };
        let Held { collected, mut whole } = held;
        let ending = match result {
            Ok(ending) => ending,
            Err(mut stop) => {
                if let (Some(whole), Stop::Failed(failure)) = (whole.take(), &mut stop)
                    && reader.is_unsettled()
                    && !reader.has_changed()
                {
                    // It could not be watched to the end, and the server may not give it again.
                    let kept_as = whole.keep_aside(failure.clone()).await;
                    task.state.lock().kept_as = kept_as;
                }
                let is_of_no_use = match &stop {
                    Stop::Failed(failure) if failure.is_gone() => !reader.link.is_mirror,
                    Stop::Failed(failure) => {
                        failure.taints || matches!(failure.code, Code::Checksum | Code::StillChanging | Code::TooLarge)
                    }
                    Stop::Deferred(_) => reader.has_changed(),
                    Stop::Moved(_) => false,
                };
                let kept = transfer.wind_up(is_of_no_use).await + collected.as_ref().map_or(0, |held| held.kept());
                self.ending_of(stop, kept, reader.link.answered_at.is_some())
            }
        };
        let latency = reader.link.answered_at.unwrap_or_else(Instant::now) - self.began;
        if is_own {
            let mut state = task.state.lock();
            // Only these go on at once. Files that wait for a retry would fill the memory.
            let goes_on = matches!(ending, Ending::Moved(_) | Ending::Failed(_, Gain::Bytes));
            (state.route, state.collected) = (reader.link.route, collected.filter(|_| goes_on));
            state.sighting = reader.sighting;
        }
        context.pool.report(Report::Ended(*connection, self.serial, ending, latency));
        if let Some(whole) = whole {
            let (context, connection, item) = (context.clone(), *connection, *item);
            let is_only_copy = self.address.source.traits().serves_uploads;
            whole.commit(is_only_copy, move |saved| context.report(RunReport::Committed(connection, item, saved)));
        }
    }

    fn tell(&self, event: Event) {
        self.context.report(RunReport::Event(event));
    }

    fn ending_of(&self, stop: Stop, kept: u64, has_answer: bool) -> Ending {
        let (has_gained, kept_as) = {
            let state = &mut *self.task.state.lock();
            (state.headway.is_made(kept), state.kept_as.clone())
        };
        match stop {
            Stop::Moved(address) => Ending::Moved(address),
            Stop::Deferred(wait) => {
                if let Some(url) = self.task.item.location.url() {
                    self.trace(&|| format!("Waiting for {} to hold still", without_secrets(url)));
                }
                Ending::Deferred(wait)
            }
            Stop::Failed(failure) => {
                let mut failure = kept_as.into_iter().fold(failure, Failure::kept_as);
                failure
                    .remedy
                    .take_if(|remedy| *remedy == Remedy::IgnoreSize && !self.address.source.traits().serves_uploads);
                Ending::Failed(
                    failure,
                    if !has_answer {
                        Gain::Nothing
                    } else if has_gained {
                        Gain::Bytes
                    } else {
                        Gain::Answer
                    },
                )
            }
        }
    }

    async fn work(&self, reader: &mut Reader<'_>, transfer: &mut Transfer<'_>, held: &mut Held) -> Flow<Ending> {
        let destination = self.task.file.lock().destination.clone();
        let errands = &self.context.setup.errands;
        Ok(match (self.work, &self.task.role, destination, self.context.setup.delivery) {
            (Work::Check, Role::Folder(_), ..) => {
                Box::pin(reader.link.list(false, None, &self.context.pool.listings)).await.map(|_| Ending::Served)?
            }
            (Work::Check, ..) => Box::pin(check(&mut reader.link)).await?,
            (Work::Part, ..) => Box::pin(self.help(&mut reader.link)).await?,
            (_, Role::Folder(folder), ..) => Ending::Listed(
                Box::pin(folder.list(&mut reader.link, errands, &self.context.pool.listings)).await?.into(),
            ),
            (_, Role::Undescribed(file), ..) => Ending::Listed(Box::pin(file.describe(&mut reader.link)).await?.into()),
            (_, Role::Removal(removal), ..) => match &errands.disposal {
                Some(disposal) => Ending::Removed(
                    Box::pin(removal.run(&mut reader.link, disposal, &self.context.pool.listings)).await?,
                ),
                None => Ending::Served,
            },
            (_, _, Some(destination), _) => {
                match transfer.run(&mut Remote { operation: self, reader }, destination).await? {
                    Fetched::Arrived(whole) => {
                        let whole = held.whole.insert(whole);
                        reader.confirm(&whole.version, whole.is_pieced).await?;
                        Ending::Committing
                    }
                    Fetched::Kept(saved) => Ending::Kept(saved),
                    Fetched::Planned => Ending::Planned,
                }
            }
            (.., Delivery::Buffer { limit }) => {
                Ending::Buffer(Box::pin(sequence::collect(reader, &mut held.collected, limit)).await?)
            }
            (.., Delivery::Stream) => {
                let hand_over = |chunks| self.context.report(RunReport::Streaming(self.connection, self.item, chunks));
                Box::pin(sequence::stream(reader, hand_over)).await?;
                Ending::Streamed
            }
        })
    }

    async fn help(&self, link: &mut Link<'_>) -> Flow<Ending> {
        let shared = self.task.file.lock().shared.clone();
        if let Some((assembly, route)) = shared.map(|shared| *shared) {
            link.route = route;
            assembly.help(link).await?;
        }
        Ok(Ending::Served)
    }
}

async fn check(link: &mut Link<'_>) -> Flow<Ending> {
    match link.read(None).await {
        Ok(Content { version, mut body, .. }) if version.length.is_some_and(|length| length <= LARGEST_CHECKED) => {
            while body.chunk().await?.is_some() {}
        }
        Err(Stop::Failed(failure)) => return Err(failure.into()),
        Ok(_) | Err(Stop::Moved(_) | Stop::Deferred(_)) => {}
    }
    Ok(Ending::Served)
}

/// Runs `work` until it ends, panics or is stopped, and tells when its server goes silent.
pub async fn supervise<T, E: From<Failure>>(
    tell_silence: impl Fn(bool),
    has_heard: &AtomicBool,
    stop: oneshot::Receiver<Failure>,
    work: impl Future<Output = Result<T, E>>,
) -> Result<T, E> {
    let listen = async {
        let mut was_silent = None;
        loop {
            tokio::time::sleep(QUIET).await;
            let is_silent = !has_heard.swap(false, Relaxed);
            if was_silent.replace(is_silent) != Some(is_silent) {
                tell_silence(is_silent);
            }
        }
    };
    tokio::select! {
        biased;
        reason = stop => Err(reason.unwrap_or_else(|_| Failure::closed()).into()),
        result = AssertUnwindSafe(work).catch_unwind() => result.unwrap_or_else(|panic| Err(Failure::of_panic(panic).into())),
        never = listen => never,
    }
}

struct Remote<'a, 'b> {
    operation: &'a Operation,
    reader: &'a mut Reader<'b>,
}

impl Origin for Remote<'_, '_> {
    fn may_give_once(&self) -> bool {
        self.operation.address.source.traits().serves_uploads
    }
    fn stat(&mut self) -> impl Future<Output = Flow<Option<Version>>> + Send {
        self.reader.stat()
    }

    fn stat_copy(&mut self) -> impl Future<Output = Flow<Option<Version>>> + Send {
        self.reader.link.stat_copy()
    }

    fn rewind(&mut self) -> Flow<()> {
        self.reader.link.rewind()
    }

    fn read(&mut self, part: Option<Part<'_>>) -> impl Future<Output = Flow<Content>> + Send {
        self.reader.read(part)
    }

    fn share(&self, assembly: &Arc<Assembly>, latency: Duration) {
        let Operation { context, address, task, connection, item, .. } = self.operation;
        if context.most_parts() < 2 {
            return;
        }
        let terms = Terms { most_parts: context.most_parts(), latency, needs_login: address.source.traits().logs_in };
        assembly.with_plan(|plan| plan.share_on(terms));
        task.file.lock().shared = Some(Box::new((assembly.clone(), self.reader.link.route.clone())));
        let (context, assembly, connection, item) = (context.clone(), assembly.clone(), *connection, *item);
        tokio::spawn(async move {
            let mut has_asked = false;
            while let Some((left, parts)) = assembly.demand() {
                if std::mem::replace(&mut has_asked, parts > 0) || parts > 0 {
                    context.report(RunReport::Event(Event::Splittable { connection, item, left, parts }));
                }
                assembly.review().await;
            }
        });
    }
}
