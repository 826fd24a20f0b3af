//! An item in a run, and what its attempts hand on to each other.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::engine::file::headway::Headway;
use crate::engine::file::sequence::Collected;
use crate::engine::file::transfer;
use crate::engine::folder::removal::{Removal, Taken};
use crate::engine::folder::tree::{Position, Tree, beneath};
use crate::engine::folder::walk::{Child, Folder, Undescribed};
use crate::engine::request::link::Route;
use crate::engine::request::meter::Meter;
use crate::engine::request::stillness::Sighting;
use crate::model::{Code, Failure, Item, Location};
use crate::pool::Work;
use crate::source::Sources;
use crate::store::Destination;

/// An item as the user gave it.
pub struct Listed {
    pub item: Item,
    pub mirrors: Vec<Location>,
    /// Set if it stands for a folder.
    pub tree: Option<Arc<Tree>>,
}

/// What is to be done with an item.
pub enum Role {
    File(Position),
    Folder(Box<Folder>),
    Undescribed(Box<Undescribed>),
    Removal(Box<Removal>),
}

impl Default for Role {
    fn default() -> Self {
        Self::File(Position::default())
    }
}

impl From<Child> for Role {
    fn from(child: Child) -> Self {
        match child {
            Child::File(position) => Self::File(position),
            Child::Folder(folder) => Self::Folder(folder),
            Child::Undescribed(file) => Self::Undescribed(file.into()),
        }
    }
}

pub struct Task {
    pub item: Arc<Item>,
    pub role: Role,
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
    /// If its source is to go: what was handed on.
    pub taken: Option<Box<Taken>>,
    /// How often it has met a session that had died unnoticed.
    pub dead_sessions: u8,
    pub collected: Option<Box<Collected>>,
}

impl Task {
    pub fn new(item: Item, role: Role) -> Self {
        Self { item: Arc::new(item), role, state: Mutex::default(), file: Mutex::default() }
    }

    /// For a value that is no item.
    pub fn nameless() -> Self {
        Self::new(Item::new(Location::Other(String::new())), Role::default())
    }

    pub fn is_file(&self) -> bool {
        matches!(self.role, Role::File(_))
    }

    /// For one that gives way to other items.
    pub fn tree(&self) -> Option<&Arc<Tree>> {
        match &self.role {
            Role::Folder(folder) => Some(&folder.tree),
            Role::Undescribed(file) => Some(&file.tree),
            Role::File(_) | Role::Removal(_) => None,
        }
    }

    /// The item with the URL that is to be asked for.
    pub fn requested(&self) -> Arc<Item> {
        self.state.lock().mirror.clone().unwrap_or_else(|| self.item.clone())
    }

    pub fn work(&self) -> Work {
        let state = self.state.lock();
        match self.role {
            // One that has failed waits in line with the files.
            Role::Folder(_) if !state.is_impossible => Work::Folder,
            Role::Undescribed(_) | Role::Removal(_) => Work::Errand,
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

    /// As the user is to see it.
    pub fn explain(&self, failure: Failure) -> Failure {
        if !matches!(self.role, Role::Removal(_)) {
            return self.item.explain(failure);
        }
        let message = format!("The file was saved, but is still on the server. {}", failure.message);
        Failure { code: Code::NotRemoved, message, ..failure }
    }

    /// The path that a dry run gives.
    pub fn planned_path(&self) -> Option<String> {
        self.file.lock().destination.as_ref().map(Destination::planned_path)
    }

    pub fn path(&self) -> Option<String> {
        self.file.lock().destination.as_ref().map(|destination| destination.path().into())
    }
}

impl From<Listed> for Task {
    fn from(Listed { mut item, mut mirrors, tree }: Listed) -> Self {
        if let Location::Url(url) = &mut item.location
            && tree.is_some()
        {
            *url = beneath(url, b"");
        }
        let mut task =
            Self::new(item, tree.map_or_else(Role::default, |tree| Role::Folder(Folder::listed(tree).into())));
        mirrors.reverse();
        task.state.get_mut().other_mirrors = mirrors;
        task
    }
}
