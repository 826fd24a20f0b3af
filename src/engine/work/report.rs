//! What work on other threads tells its pool.

use std::sync::Arc;
use std::time::Duration;

use super::task::Task;
use crate::engine::file::sequence::Chunks;
use crate::engine::folder::strays::Strays;
use crate::engine::folder::tree::Tree;
use crate::engine::folder::walk::Contents;
use crate::engine::request::address::Address;
use crate::model::{Failure, Item, Result};
use crate::pool::{ConnectionId, Event, Gain, ItemId, RunId};
use crate::source::Session;
use crate::store::Saved;

/// Tells a run from a later one with the same number.
#[derive(Clone, Copy, PartialEq)]
pub struct RunKey {
    pub id: RunId,
    pub serial: u64,
}

pub trait Inbox: Send + Sync {
    fn receive(self: Arc<Self>, report: Report);
    fn is_halted(&self, run: RunKey) -> bool;
    fn is_backlogged(&self, run: RunKey) -> bool;
}

pub enum Report {
    /// About a connection.
    Event(Event),
    Opened(ConnectionId, Result<Arc<dyn Session>>),
    /// With the work's serial number, and how long the server took to answer.
    Ended(ConnectionId, u64, Ending, Duration),
    /// It is dropped if the run is over.
    Run(RunKey, RunReport),
}

pub enum RunReport {
    Event(Event),
    Admitted(Vec<Admitted>),
    Streaming(ConnectionId, ItemId, Chunks),
    Committed(ConnectionId, ItemId, Result<Saved>),
    /// What a tree's server no longer has, and then what came of deleting that.
    Strays(Arc<Tree>, Result<Strays>),
    Deleted(Vec<(Item, Result<()>)>),
    Trace(String),
    /// It belongs to no item, and ends the run.
    Fault(Failure),
}

pub type Admitted = (u64, Arc<Task>, Admission);

/// What an item turns out to need.
pub enum Admission {
    /// The user's own `connect` has no address.
    Download(Option<Arc<Address>>),
    Nothing(Saved),
    Planned,
    Impossible(Failure),
}

pub enum Ending {
    /// The file is whole, and `Committed` follows.
    Committing,
    Kept(Saved),
    Planned,
    Buffer(Vec<u8>),
    /// The host has the stream, and reports how its save ends.
    Streamed,
    Listed(Box<Contents>),
    /// With where the file was moved to, if it was.
    Removed(Option<String>),
    /// The file is not ready.
    Deferred(Duration),
    /// A part or a check.
    Served,
    Moved(Arc<Address>),
    Failed(Failure, Gain),
}
