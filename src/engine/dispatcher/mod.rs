//! The items and sessions of a run that has a built-in end. It stands between the scheduler and the work:
//! `commands` carries out what the one says, and `reports` turns what the other tells into events.

mod commands;
mod outbox;
mod reports;

use std::io;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::connection::Connection;
use super::context::Context;
use super::intake::{Batch, Intake};
use super::notice::Progress;
use super::pushed::{Answer, PushedFile};
use super::servers::Servers;
use super::task::{Listed, Task};
use super::threads;
use crate::model::{Code, Failure, Result};
use crate::pool::{Config, ConnectionId, Counts, Event, ItemId, ServerId};
pub use commands::describe;
pub use outbox::Outbox;

/// Items found in folders are numbered from here, clear of those of any list.
pub const FIRST_FOUND: ItemId = 1 << 48;

pub struct Dispatcher {
    context: Arc<Context>,
    intake: Arc<Intake>,
    tasks: FxHashMap<ItemId, Arc<Task>>,
    servers: Servers,
    connections: FxHashMap<ConnectionId, Connection>,
    length: Option<u64>,
    stop_on_error: bool,
    listed: u64,
    found: u64,
    /// Of those, how many the intake still has.
    unadmitted: u64,
    /// That of the last item queued.
    last_server: Option<ServerId>,
    left_out: u64,
    planned: u64,
}

impl Dispatcher {
    pub fn new(context: Context, config: &Config) -> io::Result<Self> {
        let context = Arc::new(context);
        Ok(Self {
            intake: Intake::new(context.clone(), threads::timers()?),
            context,
            tasks: FxHashMap::default(),
            servers: Servers::default(),
            connections: FxHashMap::default(),
            length: config.length,
            stop_on_error: config.stop_on_error,
            listed: 0,
            found: 0,
            unadmitted: 0,
            last_server: None,
            left_out: 0,
            planned: 0,
        })
    }

    fn has_sources(&self) -> bool {
        self.context.setup.sources.is_some()
    }

    /// Whether other threads will have news for the run without the host's doing.
    pub fn is_working(&self) -> bool {
        self.has_sources() || self.unadmitted > 0
    }

    /// Takes the next items of the list.
    pub fn supply<T: Send + 'static>(&mut self, items: Vec<T>, parse: fn(T) -> Result<Listed>, outbox: &mut Outbox) {
        let count = items.len() as u64;
        let tasks = move || items.into_iter().map(|item| parse(item).map(Task::from)).collect();
        self.intake.add(Batch::Items(self.listed, Box::new(tasks)));
        self.listed += count;
        self.unadmitted += count;
        outbox.events.push(Event::Listed(count));
        if Some(self.listed) == self.length {
            self.intake.add(Batch::EndOfList);
        }
    }

    /// Sees each event of the host's before the scheduler does.
    pub fn overhear(&mut self, event: &Event) {
        match event {
            Event::Saved(_, item) => drop(self.tasks.remove(item)),
            Event::ListEnded | Event::ListFailed => self.intake.add(Batch::EndOfList),
            _ => {}
        }
    }

    /// For what the user's own `download` has given.
    pub fn push_file(&self, item: ItemId, answer: Option<Answer>) -> io::Result<PushedFile> {
        let task = self.tasks.get(&item).cloned().ok_or_else(|| Failure::new(Code::Internal, "An item went missing"));
        PushedFile::start(task, answer, self.context.meter.clone(), self.context.setup.rules.largest, false)
    }

    pub fn progress(&self, counts: Counts) -> Progress {
        let (meter, server) = (&self.context.meter, counts.waiting.and_then(|wait| self.servers.get(wait.server)));
        let (unchanged, skipped) = meter.unchanged_and_skipped();
        Progress {
            counts,
            unchanged,
            skipped,
            left_out: self.left_out,
            planned: self.planned,
            bytes: meter.received(),
            bytes_left: meter.awaited(),
            awaited_server: server.map(|server| server.address.to_string()),
        }
    }
}
