//! What work on other threads tells its run.

use std::any::Any;
use std::sync::Arc;
use std::time::Duration;

use super::sequence::Chunks;
use super::servers::Address;
use super::task::Task;
use super::walk::Contents;
use crate::model::{Code, Failure, Fault, Result};
use crate::pool::{ConnectionId, Event, Gain, ItemId};
use crate::source::Session;
use crate::store::Saved;

pub trait Inbox: Send + Sync {
    fn receive(self: Arc<Self>, report: Report);
    fn is_halted(&self) -> bool;
    fn is_backlogged(&self) -> bool;
    /// Ends the run at once.
    fn crash(self: Arc<Self>, failure: Failure);
}

pub enum Report {
    Event(Event),
    Admitted(Vec<(ItemId, Arc<Task>, Admission)>),
    Opened(ConnectionId, Result<Arc<dyn Session>>),
    Streaming(ConnectionId, ItemId, Chunks),
    Ended(ConnectionId, ItemId, Ending),
    Committed(ConnectionId, ItemId, Result<Saved>),
    Trace(String),
}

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
    /// The file is not ready.
    Deferred(Duration),
    /// A part or a check.
    Served,
    Moved(Arc<Address>),
    Failed(Failure, Gain),
}

pub fn failure_of_panic(panic: Box<dyn Any + Send>) -> Failure {
    let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
    let message = format!("pooled-download has a bug: {}", text.unwrap_or("a panic").escape_debug());
    Failure::new(Code::Internal, message).with_fault(Fault::Fatal)
}

pub fn closed_failure() -> Failure {
    Failure::new(Code::ConnectionLost, "The connection was closed").with_fault(Fault::Transient)
}
