//! An item in a run, and what its attempts hand on to each other.

use std::sync::Arc;

use parking_lot::Mutex;

use super::assembly::Assembly;
use super::filter::Filter;
use super::link::Route;
use super::notice::Found;
use super::sequence::Collected;
use super::stillness::Sighting;
use super::walk::Folder;
use crate::model::{Failure, Item, Location};
use crate::pool::Work;
use crate::source::Sources;
use crate::store::Destination;

/// An item as the user gave it.
pub struct Listed {
    pub item: Item,
    pub mirrors: Vec<Location>,
    /// Set if it stands for a folder.
    pub filter: Option<Filter>,
}

pub struct Task {
    pub item: Arc<Item>,
    pub folder: Option<Box<Folder>>,
    pub state: Mutex<State>,
}

#[derive(Default)]
pub struct State {
    pub destination: Option<Destination>,
    /// The item as the mirror whose turn it is has it, and the mirrors after that, last first.
    pub mirror: Option<Arc<Item>>,
    pub other_mirrors: Vec<Location>,
    pub route: Route,
    pub sighting: Option<Box<Sighting>>,
    /// Why its last attempt failed. With `is_impossible`, why it gets none.
    pub failure: Option<Box<Failure>>,
    pub is_impossible: bool,
    /// Where an attempt that failed has left the whole file.
    pub kept_as: Option<Box<str>>,
    /// The most bytes that an attempt has left for the next.
    pub most_kept: u64,
    /// How often it has met a session that had died unnoticed.
    pub dead_sessions: u8,
    /// Its parts did not fit together.
    pub shuns_parts: bool,
    /// While other connections may take parts of it: the file, and where they are to ask.
    pub shared: Option<Box<(Arc<Assembly>, Route)>>,
    pub collected: Option<Box<Collected>>,
}

impl Task {
    pub fn new(item: Item, folder: Option<Folder>) -> Self {
        Self { item: Arc::new(item), folder: folder.map(Box::new), state: Mutex::default() }
    }

    /// For a value that is no item.
    pub fn nameless() -> Self {
        Self::new(Item::new(Location::Other(String::new())), None)
    }

    /// The item with the URL that is to be asked for.
    pub fn requested(&self) -> Arc<Item> {
        self.state.lock().mirror.clone().unwrap_or_else(|| self.item.clone())
    }

    pub fn work(&self) -> Work {
        let state = self.state.lock();
        match self.folder {
            // One that has failed waits in line with the files.
            Some(_) if !state.is_impossible => Work::Folder,
            _ if state.other_mirrors.is_empty() => Work::File,
            _ => Work::MirroredFile,
        }
    }

    pub fn turn_to_next_mirror(&self, sources: &Sources) {
        let state = &mut *self.state.lock();
        state.mirror = state.other_mirrors.pop().map(|location| Arc::new(sources.mirror_of(&self.item, location)));
        (state.route, state.sighting) = Default::default();
    }

    pub fn path(&self) -> Option<String> {
        self.state.lock().destination.as_ref().map(|destination| destination.path().into())
    }

    pub fn to_found(&self) -> Found {
        let listed = self.item.listed.as_deref();
        Found {
            url: self.item.location.as_str().into(),
            path: self.item.path.clone(),
            size: listed.and_then(|version| version.length),
            modified: listed.and_then(|version| version.modified),
            globs: self.folder.as_ref().map(|folder| folder.filter.to_globs()),
        }
    }
}

impl From<Listed> for Task {
    fn from(Listed { item, mut mirrors, filter }: Listed) -> Self {
        let mut task = Self::new(item, filter.map(Folder::listed));
        mirrors.reverse();
        task.state.get_mut().other_mirrors = mirrors;
        task
    }
}
