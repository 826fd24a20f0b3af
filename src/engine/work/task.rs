//! An item in a run, and what its attempts hand on to each other.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::engine::file::headway::Headway;
use crate::engine::file::sequence::Collected;
use crate::engine::file::transfer;
use crate::engine::folder::filter::Filter;
use crate::engine::folder::walk::Folder;
use crate::engine::request::link::Route;
use crate::engine::request::meter::Meter;
use crate::engine::request::stillness::Sighting;
use crate::model::{Failure, Item, Location};
use crate::pool::Work;
use crate::source::Sources;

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
    pub state: Mutex<TaskState>,
    pub file: Mutex<transfer::Progress>,
}

#[derive(Default)]
pub struct TaskState {
    /// That of its latest attempt.
    pub meter: Option<Arc<Meter>>,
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
    pub headway: Headway,
    /// How often it has met a session that had died unnoticed.
    pub dead_sessions: u8,
    pub collected: Option<Box<Collected>>,
}

impl Task {
    pub fn new(item: Item, folder: Option<Folder>) -> Self {
        Self { item: Arc::new(item), folder: folder.map(Box::new), state: Mutex::default(), file: Mutex::default() }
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

    /// For a task that is done. It may be kept for checks, and must not keep its run's directory.
    pub fn leave_directory(&self) {
        self.file.lock().destination = None;
    }

    pub fn path(&self) -> Option<String> {
        self.file.lock().destination.as_ref().map(|destination| destination.path().into())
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
