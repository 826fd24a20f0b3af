//! What a run tells the side that holds the user's values.

use std::ops::Range;
use std::time::SystemTime;

use super::sequence::Chunks;
use crate::model::Failure;
use crate::pool::{Command, ConnectionId, Counts, ItemId};
use crate::store::Saved;

pub enum Notice {
    /// One for the host to carry out.
    Command(Command),
    /// What an item from a folder's listing is. It comes before anything else about that item.
    Found(ItemId, Box<Found>),
    /// The error that the next `AskRetry` or `GiveUp` of the item is about.
    Failed(ItemId, Box<Failure>),
    /// The name that the item would have had, for its `GiveUp`.
    Named(ItemId, String),
    /// For the user's own `save`. The host reports how that ends.
    Buffer(ConnectionId, ItemId, Vec<u8>),
    Stream(ConnectionId, ItemId, Box<Chunks>),
    Saved(ItemId, Box<Saved>),
    /// A dry run would fetch it, to this path if there is a directory.
    Planned(ItemId, Option<String>),
    /// These are done, and the host need not keep them.
    Released(Range<ItemId>),
    Progress(Box<Progress>),
    Trace(String),
    /// A bug has left the run in no state to go on.
    Crashed(Box<Failure>),
}

pub struct Found {
    pub url: String,
    pub path: Option<String>,
    pub size: Option<u64>,
    pub modified: Option<SystemTime>,
    /// For a folder: the globs to include and to exclude, as seen from there.
    pub globs: Option<(Vec<String>, Vec<String>)>,
}

#[derive(Default)]
pub struct Progress {
    pub counts: Counts,
    pub unchanged: u64,
    pub skipped: u64,
    pub planned: u64,
    pub left_out: u64,
    pub bytes: u64,
    pub bytes_left: u64,
    /// The server of `counts.waiting`.
    pub awaited_server: Option<String>,
}

pub trait Host: Send + 'static {
    /// Empties `notices`.
    fn send(&mut self, notices: &mut Vec<Notice>);
}
