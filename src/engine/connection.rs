//! A built-in session and the work on it, which all runs on one thread.

use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use tokio::runtime::Handle;
use tokio::sync::oneshot;
use tokio_util::task::TaskTracker;

use super::context::Context;
use super::operation::{Operation, supervise};
use super::report::Report;
use super::servers::Address;
use super::task::Task;
use super::threads;
use crate::model::{Code, Failure, Fault};
use crate::pool::{ConnectionId, Event, ItemId, ServerId, Work};
use crate::source::Session;

pub struct Running {
    /// `None` for the opening.
    item: Option<ItemId>,
    pub work: Work,
    /// Whether the session had been used or left idle before, and so may have died unnoticed.
    pub is_on_old_session: bool,
    pub expiry: Option<Failure>,
    /// Dropping it stops the work too.
    stop: Option<oneshot::Sender<Failure>>,
}

pub struct Connection {
    id: ConnectionId,
    pub server: ServerId,
    context: Arc<Context>,
    address: Arc<Address>,
    thread: Handle,
    tasks: TaskTracker,
    session: Option<Arc<dyn Session>>,
    /// As the pool last heard it.
    width: usize,
    is_old: bool,
    running: Vec<Running>,
}

impl Connection {
    pub fn open(id: ConnectionId, server: ServerId, address: Arc<Address>, context: Arc<Context>) -> io::Result<Self> {
        let (stop, stopped) = oneshot::channel();
        let opening =
            Running { item: None, work: Work::Check, is_on_old_session: false, expiry: None, stop: Some(stop) };
        let (thread, tasks, running) = (threads::worker()?, TaskTracker::new(), vec![opening]);
        let this =
            Self { id, server, context, address, thread, tasks, session: None, width: 0, is_old: false, running };
        let (context, address) = (this.context.clone(), this.address.clone());
        let open = async move {
            context.trace(|| format!("Connecting to {address}"));
            let session = address.source.open(&address.endpoint);
            let session = supervise(&context, (id, None), &AtomicBool::new(false), stopped, session).await;
            context.report(Report::Opened(id, session));
        };
        this.tasks.spawn_on(open, &this.thread);
        Ok(this)
    }

    pub fn opened(&mut self, session: Arc<dyn Session>) -> Event {
        self.running.clear();
        self.width = session.width();
        self.session = Some(session);
        Event::Connected(self.id, self.width)
    }

    pub fn start(&mut self, item: ItemId, task: Arc<Task>, work: Work) {
        let Some(session) = self.session.clone() else { return };
        let (stop, stopped) = oneshot::channel();
        self.running.push(Running {
            item: Some(item),
            work,
            is_on_old_session: self.is_old,
            expiry: None,
            stop: Some(stop),
        });
        let (context, address) = (self.context.clone(), self.address.clone());
        let operation = Operation { context, session, address, connection: self.id, item, task, work };
        // Boxed, or tokio would copy the large future several times.
        self.tasks.spawn_on(Box::pin(operation.run(stopped)), &self.thread);
    }

    pub fn expire(&mut self, item: Option<ItemId>) {
        let limit = self.context.timeout.map_or("the others".into(), |timeout| format!("{} ms", timeout.as_millis()));
        let took = |what| format!("The {what} took longer than {limit}");
        let failure = match item {
            Some(_) => Failure::new(Code::Timeout, took("download")).with_fault(Fault::Transient),
            None => Failure { system_code: Some("ETIMEDOUT"), ..Failure::new(Code::ConnectionFailed, took("connect")) }
                .with_fault(Fault::Unreachable),
        };
        if let Some(running) = self.running.iter_mut().rfind(|running| running.item == item)
            && let Some(stop) = running.stop.take()
        {
            let _ = stop.send(running.expiry.insert(failure).clone());
        }
    }

    pub fn has_expired(&self, item: ItemId) -> bool {
        self.running.iter().rfind(|running| running.item == Some(item)).is_some_and(|running| running.expiry.is_some())
    }

    /// Forgets work that has ended, and says what that has done to the session.
    pub fn ended(&mut self, item: ItemId) -> Option<(Running, Option<Event>)> {
        let index = self.running.iter().position(|running| running.item == Some(item))?;
        let (running, session) = (self.running.remove(index), self.session.as_ref()?);
        self.is_old = true;
        let change = match (session.is_usable(), session.width()) {
            (false, _) => Some(Event::Lost(self.id)),
            (true, width) if width != std::mem::replace(&mut self.width, width) => Some(Event::Resized(self.id, width)),
            _ => None,
        };
        Some((running, change))
    }

    /// Stops its work, waits for that to tidy up, and closes the session.
    pub fn close(self) {
        let Self { id, context, thread, tasks, session, .. } = self;
        tasks.close();
        thread.spawn(async move {
            tasks.wait().await;
            if let Some(session) = session {
                // In a task of its own, so that not even a panic keeps the report back.
                let _ = tokio::spawn(async move { session.close().await }).await;
            }
            context.report(Report::Event(Event::Closed(id)));
        });
    }
}
