//! A built-in session and the work on it, which all runs on one thread.

use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use tokio::runtime::Handle;
use tokio::sync::{Notify, oneshot};
use tokio_util::task::TaskTracker;

use super::context::{Context, PoolContext};
use super::operation::{Operation, supervise};
use super::report::{Report, RunKey};
use super::task::Task;
use crate::engine::request::address::Address;
use crate::engine::threads;
use crate::model::{Code, Failure, Fault};
use crate::pool::{ConnectionId, Event, ItemId, ServerId, Work};
use crate::source::Session;

/// A longer pause between two requests is no part of one stream of work.
const IDLE: Duration = Duration::from_millis(100);

pub struct Running {
    serial: u64,
    pub run: RunKey,
    pub item: ItemId,
    pub work: Work,
    /// Whether the session had been used before, and whether it has been idle since it last answered. Either way it
    /// may have died unnoticed.
    pub is_on_old_session: bool,
    pub is_on_idle_session: bool,
    /// Why it was told to stop.
    pub stopped_by: Option<Failure>,
    /// Dropping it stops the work too.
    stop: Option<oneshot::Sender<Failure>>,
    allowed: Option<Arc<Notify>>,
}

pub struct Channel {
    id: ConnectionId,
    pub server: ServerId,
    pool: Arc<PoolContext>,
    address: Arc<Address>,
    thread: Handle,
    tasks: TaskTracker,
    stop_opening: Option<oneshot::Sender<Failure>>,
    session: Option<Arc<dyn Session>>,
    /// As the pool last heard it.
    width: usize,
    started: u64,
    is_old: bool,
    has_idled: bool,
    used_at: Instant,
    running: Vec<Running>,
}

impl Channel {
    pub fn open(id: ConnectionId, server: ServerId, address: Arc<Address>, pool: Arc<PoolContext>) -> io::Result<Self> {
        let ((stop, stopped), thread, tasks) = (oneshot::channel(), threads::worker()?, TaskTracker::new());
        let (own_pool, own_address) = (pool.clone(), address.clone());
        let open = async move {
            let tell_silence = |is_silent| own_pool.report(Report::Event(Event::Silent((id, None), is_silent)));
            let session = own_address.source.open(&own_address.endpoint);
            let session = supervise(tell_silence, &AtomicBool::new(false), stopped, session).await;
            own_pool.report(Report::Opened(id, session));
        };
        tasks.spawn_on(open, &thread);
        let (session, width, started, is_old, running) = Default::default();
        Ok(Self {
            id,
            server,
            pool,
            address,
            thread,
            tasks,
            stop_opening: Some(stop),
            session,
            width,
            started,
            is_old,
            has_idled: false,
            used_at: Instant::now(),
            running,
        })
    }

    pub fn opened(&mut self, session: Arc<dyn Session>) -> Event {
        self.width = session.width();
        (self.session, self.used_at) = (Some(session), Instant::now());
        Event::Connected(self.id, self.width)
    }

    pub fn start(&mut self, context: &Arc<Context>, item: ItemId, task: Arc<Task>, work: Work) {
        let Some(session) = self.session.clone() else { return };
        self.started += 1;
        self.has_idled |= self.running.is_empty() && self.used_at.elapsed() > IDLE;
        let ((stop, stopped), serial) = (oneshot::channel(), self.started);
        let allowed = (!self.pool.settings.request_interval.is_zero()).then(Arc::default);
        let (run, is_on_old_session) = (context.key, self.is_old);
        self.running.push(Running {
            serial,
            run,
            item,
            work,
            is_on_old_session,
            is_on_idle_session: self.has_idled,
            stopped_by: None,
            stop: Some(stop),
            allowed: allowed.clone(),
        });
        let (context, address, connection) = (context.clone(), self.address.clone(), self.id);
        let (began, is_prepaid) = (Instant::now(), true.into());
        let operation =
            Operation { context, session, address, connection, item, task, work, serial, began, is_prepaid, allowed };
        // Boxed, or tokio would copy the large future several times.
        self.tasks.spawn_on(Box::pin(operation.run(stopped)), &self.thread);
    }

    fn latest(&mut self, item: ItemId) -> Option<&mut Running> {
        self.running.iter_mut().rfind(|running| running.item == item)
    }

    pub fn allow(&mut self, item: ItemId) {
        self.latest(item)
            .and_then(|running| running.allowed.as_ref())
            .into_iter()
            .for_each(|allowed| allowed.notify_one());
    }

    pub fn expire(&mut self, item: Option<ItemId>, limit: Duration) {
        let took = |what| format!("The {what} took longer than {} ms", limit.as_millis());
        if let Some(item) = item {
            self.stop(item, Failure::new(Code::Timeout, took("download")).with_fault(Fault::Transient));
        } else if let Some(stop) = self.stop_opening.take() {
            let failure =
                Failure { system_code: Some("ETIMEDOUT"), ..Failure::new(Code::ConnectionFailed, took("connect")) };
            let _ = stop.send(failure.with_fault(Fault::Unreachable));
        }
    }

    pub fn stop(&mut self, item: ItemId, failure: Failure) {
        if let Some(running) = self.latest(item)
            && let Some(stop) = running.stop.take()
        {
            let _ = stop.send(running.stopped_by.insert(failure).clone());
        }
    }

    pub fn has_stopped(&mut self, item: ItemId) -> bool {
        self.latest(item).is_none_or(|running| running.stopped_by.is_some())
    }

    /// Forgets work that has ended, and says what that has done to the session.
    pub fn ended(&mut self, serial: u64) -> Option<(Running, Option<Event>)> {
        let index = self.running.iter().position(|running| running.serial == serial)?;
        let (running, session) = (self.running.remove(index), self.session.as_ref()?);
        (self.is_old, self.has_idled, self.used_at) = (true, false, Instant::now());
        let change = match (session.is_usable() && !session.is_outdated(), session.width()) {
            (false, _) => Some(Event::Lost(self.id)),
            (true, width) if width != std::mem::replace(&mut self.width, width) => Some(Event::Resized(self.id, width)),
            _ => None,
        };
        Some((running, change))
    }

    pub fn is_to_object_store(&self) -> bool {
        self.session.as_ref().is_some_and(|session| session.is_object_store())
    }

    /// Stops its work, waits for that to tidy up, and closes the session.
    pub fn close(self) {
        let Self { id, pool, thread, tasks, session, .. } = self;
        tasks.close();
        thread.spawn(async move {
            tasks.wait().await;
            if let Some(session) = session {
                // In a task of its own, so that not even a panic keeps the report back.
                let _ = tokio::spawn(async move { session.close().await }).await;
            }
            pool.report(Report::Event(Event::Closed(id)));
        });
    }
}
