//! The target directory, as one run sees it.

use std::collections::HashSet;
use std::io;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use cap_std::fs::Dir;
use parking_lot::{Mutex, MutexGuard};

use super::names::{Key, Names};
use crate::failure::{Code, Failure, Result};
use crate::item::Spec;

/// What to do about a file that is already there and differs.
#[derive(Clone, Copy, PartialEq)]
pub enum Existing {
    Fail,
    Overwrite,
    Skip,
}

/// An item and the name that it will have.
pub struct Target {
    pub spec: Spec,
    /// Relative to the directory, with `/` between its parts.
    pub path: String,
    pub(super) key: Key,
    pub(super) is_repeat: bool,
}

pub struct Folder {
    path: PathBuf,
    pub(super) existing: Existing,
    names: Mutex<Names>,
    /// The files that this run has saved. `None` outside a run, where a second save of an item
    /// is not one list naming it twice. In shards, since a lock is held through a system call.
    published: Option<[Mutex<HashSet<Key>>; 32]>,
    was_empty: OnceLock<bool>,
    has_made_partials: AtomicBool,
}

impl Folder {
    pub fn new(path: PathBuf, existing: Existing, is_one_run: bool) -> Self {
        Self {
            path,
            existing,
            names: Mutex::default(),
            published: is_one_run.then(Default::default),
            was_empty: OnceLock::new(),
            has_made_partials: false.into(),
        }
    }

    /// Names an item. The first to ask for a name gets it, and asking again gives the same one.
    pub fn claim(&self, spec: Spec) -> Result<Target> {
        let claim = self.names.lock().claim(&spec.source, spec.path.as_deref())?;
        Ok(Target { spec, path: claim.path, key: claim.key, is_repeat: claim.is_repeat })
    }

    /// Whether looking for this target's file or partial file would be a wasted system call.
    /// Should another program add the file meanwhile, publishing still finds it.
    pub(super) fn holds_nothing_of(&self, target: &Target) -> bool {
        let was_empty = self.published.is_some() && self.was_empty.get() == Some(&true);
        was_empty && !target.is_repeat && !self.has_made_partials.load(Relaxed)
    }

    pub(super) fn note_partial(&self) {
        self.has_made_partials.store(true, Relaxed);
    }

    /// Runs `give_name` under the lock, so that whoever then finds the file knows it as ours.
    pub(super) fn publish(&self, target: &Target, give_name: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
        let mut published = self.published_like(target);
        give_name()?;
        published.as_mut().map(|published| published.insert(target.key));
        Ok(())
    }

    pub(super) fn has_published(&self, target: &Target) -> bool {
        self.published_like(target).is_some_and(|published| published.contains(&target.key))
    }

    fn published_like(&self, target: &Target) -> Option<MutexGuard<'_, HashSet<Key>>> {
        self.published.as_ref().map(|shards| shards[target.key as usize % shards.len()].lock())
    }
}

/// The open directory. Paths are resolved beneath it, so no `..` or link can lead outside.
pub struct Root {
    pub(super) dir: Dir,
    pub(super) folder: Arc<Folder>,
}

impl Root {
    pub fn open(folder: &Arc<Folder>) -> Result<Arc<Self>> {
        let open = || Dir::open_ambient_dir(&folder.path, cap_std::ambient_authority());
        let dir = open().or_else(|_| std::fs::create_dir_all(&folder.path).and_then(|()| open())).map_err(|error| {
            Failure::caused_by(Code::Write, &format!("Cannot use the directory {:?}", folder.path), &error)
        })?;
        folder.was_empty.get_or_init(|| dir.entries().is_ok_and(|mut entries| entries.next().is_none()));
        Ok(Arc::new(Self { dir, folder: folder.clone() }))
    }
}
