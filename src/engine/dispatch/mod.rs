//! Stands between the scheduler and the work: `commands` carries out what the one says, and `endings` turns what the
//! other tells into events. What concerns only the user's own functions passes through to the host.

mod commands;
mod endings;
mod ledger;
mod listings;
pub mod notice;
pub mod outbox;
mod removals;
mod servers;
mod trees;

use std::collections::BTreeSet;
use std::io;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::work::connection::Channel;
use super::work::context::{Context, PoolContext, Setup};
use super::work::pushed::{Answer, PushedFile};
use super::work::report::RunKey;
use super::work::task::Listed;
use crate::model::Result;
use crate::pool::{ConnectionId, Event, ItemId, RunEvent, RunId, RunSettings};
use ledger::Ledger;
use notice::Notice;
use outbox::Outbox;
use servers::Servers;

pub struct Dispatcher {
    pool: Arc<PoolContext>,
    /// Those of the runs that have a built-in end.
    ledgers: FxHashMap<RunId, Ledger>,
    begun: u64,
    tracing: BTreeSet<RunId>,
    servers: Servers,
    channels: FxHashMap<ConnectionId, Channel>,
    pub outbox: Outbox,
}

impl Dispatcher {
    pub fn new(pool: PoolContext) -> Self {
        let (ledgers, begun, tracing, servers, channels, outbox) = Default::default();
        Self { pool: Arc::new(pool), ledgers, begun, tracing, servers, channels, outbox }
    }

    pub fn begin(&mut self, id: RunId, settings: RunSettings, setup: Setup) -> io::Result<()> {
        self.begun += 1;
        let context = Context::new(&self.pool, RunKey { id, serial: self.begun }, settings, setup);
        self.ledgers.insert(id, Ledger::new(context)?);
        self.tracing.extend(settings.tells_lessons.then_some(id));
        Ok(())
    }

    pub fn has_ledgers(&self) -> bool {
        !self.ledgers.is_empty()
    }

    pub fn is_current(&self, key: RunKey) -> bool {
        self.ledgers.get(&key.id).is_some_and(|ledger| ledger.context.key == key)
    }

    /// Whether other threads will have news without the host's doing.
    pub fn is_working(&self) -> bool {
        self.pool.sources.is_some() || self.ledgers.values().any(|ledger| ledger.unadmitted > 0)
    }

    /// Takes the next items of a run's list.
    pub fn supply<T: Send + 'static>(&mut self, run: RunId, items: Vec<T>, parse: fn(T) -> Result<Listed>) {
        if let Some(ledger) = self.ledgers.get_mut(&run) {
            ledger.supply(items, parse, &mut self.servers, &mut self.outbox);
        }
    }

    /// Sees an event of the host's on its way to the scheduler.
    pub fn overhear(&mut self, event: Event) {
        match event {
            Event::Saved(_, item) => {
                if let Some(ledger) = self.ledgers.get_mut(&item.run)
                    && let Some(task) = ledger.tasks.remove(&item.index)
                {
                    ledger.dispose_of(&task, None, &mut self.outbox);
                }
            }
            Event::Run(run, RunEvent::ListEnded | RunEvent::ListFailed) => {
                self.ledgers.get(&run).into_iter().for_each(Ledger::end_list)
            }
            _ => {}
        }
        self.outbox.events.push(event);
    }

    /// What the user's `filter` has said of each file of a `Choose`.
    pub fn chosen(&mut self, run: RunId, ticket: u64, answers: &[bool]) {
        if let Some(ledger) = self.ledgers.get_mut(&run) {
            ledger.chosen(ticket, answers, &mut self.outbox);
        }
    }

    pub fn push_file(&self, item: ItemId, answer: Option<Answer>) -> io::Result<PushedFile> {
        self.ledgers.get(&item.run).ok_or_else(|| io::Error::other("The run is over"))?.push_file(item.index, answer)
    }

    /// Stops all work.
    pub fn abandon(&mut self) {
        (self.ledgers, self.channels) = Default::default();
    }

    /// For every run that is traced.
    fn trace(&mut self, line: impl Fn() -> String) {
        self.outbox.notices.extend(self.tracing.iter().map(|run| Notice::Trace(*run, line())));
    }
}
