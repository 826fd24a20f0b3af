//! What a pool tells the side that holds the user's values.

use std::ops::Range;
use std::time::SystemTime;

use crate::engine::file::sequence::Chunks;
use crate::engine::work::task::{Role, Task};
use crate::model::{Failure, Item};
use crate::pool::{Command, ConnectionId, Counts, ItemId, Outcome, RunId};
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
    /// A dry run would fetch it, to this path if there is a directory, and with this length if that is known.
    Planned(ItemId, Option<String>, Option<u64>),
    /// The item was no file, and is done: a folder has given way to what is in it.
    Listed(ItemId),
    /// Files for the `filter` of this folder of the list. The answer comes under this ticket.
    Choose(ItemId, u64, Vec<Found>),
    /// No file was chosen from this folder of the list, and its filters left out so many entries.
    NothingMatched(ItemId, u64),
    /// There is no more news of it.
    TreeEnded(ItemId),
    Removed(RunId, Box<Removed>),
    /// These are done, and the host need not keep them.
    Released(RunId, Range<u64>),
    Progress(RunId, Box<Progress>),
    Trace(RunId, String),
    /// The error of a run that it has halted.
    Fault(RunId, Box<Failure>),
    Settled(RunId, Outcome, Box<Progress>),
    /// A bug has left the pool in no state to go on.
    Crashed(Box<Failure>),
}

pub struct Found {
    pub url: String,
    pub path: Option<String>,
    pub size: Option<u64>,
    pub modified: Option<SystemTime>,
    pub is_without_secrets: bool,
    /// For a folder: the globs to include and to exclude, as seen from there.
    pub globs: Option<(Vec<String>, Vec<String>)>,
    /// And the number of the list's folder that it is in.
    pub top: Option<u64>,
}

impl From<&Item> for Found {
    fn from(item: &Item) -> Self {
        let (size, modified) = item.listed.as_ref().map_or((None, None), |version| (version.length, version.modified));
        let is_without_secrets = item.withheld.is_some();
        Self {
            url: item.location.as_str().into(),
            path: item.path.clone(),
            size,
            modified,
            is_without_secrets,
            globs: None,
            top: None,
        }
    }
}

impl From<&Task> for Found {
    fn from(Task { item, role, .. }: &Task) -> Self {
        let Role::Folder(folder) = role else { return Self::from(&**item) };
        let top = folder.tree.top.get().map(|(index, _)| *index);
        Self { globs: Some(folder.filter.to_globs()), top, ..Self::from(&**item) }
    }
}

#[derive(Clone, Copy, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Action {
    /// On the server.
    Removed,
    Moved,
    /// In the directory.
    Deleted,
}

pub struct Removed {
    pub url: String,
    pub path: Option<String>,
    pub action: Action,
    pub moved_to: Option<String>,
}

/// A file that is under way.
#[derive(Default)]
pub struct Active {
    pub index: u64,
    pub path: Option<String>,
    pub bytes: Option<u64>,
    pub size: Option<u64>,
}

#[derive(Default)]
pub struct Progress {
    pub counts: Counts,
    pub active: Vec<Active>,
    pub unchanged: u64,
    pub skipped: u64,
    pub planned: u64,
    pub left_out: u64,
    pub removed: u64,
    pub deleted: u64,
    pub bytes: u64,
    pub bytes_left: u64,
    /// The server of `counts.waiting`.
    pub awaited_server: Option<String>,
}

pub trait Host: Send + 'static {
    /// Empties `notices`.
    fn send(&mut self, notices: &mut Vec<Notice>);
}
