//! The open directory and the folders in it. Paths are resolved beneath it, so no `..` or link can lead outside.

use std::collections::{HashMap, VecDeque};
use std::fs::File;
use std::io;
use std::io::ErrorKind::{AlreadyExists, NotFound, PermissionDenied};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cap_fs_ext::MetadataExt;
use cap_std::fs::Dir;
use parking_lot::Mutex;

use super::book::Book;
use super::errors::{cannot_write, if_found, write_failure};
use super::opening::open_options;
use super::system::{self, FileSystem};
use crate::model::{Code, Failure, Fault, Result};

/// Files of one folder tend to come together, so a few open folders save most of the opening.
const KEPT_OPEN: usize = 4;
/// A book holds no descriptor, and costs more to read again than a folder to open.
const KEPT_BOOKS: usize = 1024;

pub struct Folder {
    pub dir: Dir,
    /// Relative to the directory, and empty for the directory itself.
    pub path: String,
    pub file_system: FileSystem,
    pub device: u64,
    pub book: Arc<Book>,
}

/// The folder and the name of a path in the directory.
pub fn split(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}

impl Folder {
    fn new(dir: Dir, path: &str, book: Arc<Book>) -> io::Result<Arc<Self>> {
        let dir = system::for_flushing(dir)?;
        let (file_system, device) = (system::file_system(&dir), dir.dir_metadata()?.dev());
        Ok(Arc::new(Self { dir, path: path.into(), file_system, device, book }))
    }

    pub fn open(&self, name: &str) -> io::Result<File> {
        Ok(self.dir.open_with(name, &open_options())?.into_std())
    }

    /// To set its time or to flush it, for which Windows wants a handle that may write.
    pub fn open_to_touch(&self, name: &str) -> io::Result<File> {
        let file = self.dir.open_with(name, open_options().write(cfg!(windows)));
        file.map(cap_std::fs::File::into_std).or_else(|_| self.open(name))
    }

    pub fn has(&self, name: &str) -> io::Result<bool> {
        Ok(if_found(self.dir.symlink_metadata(name))?.is_some())
    }

    /// NFS has no such rename but has links. Some FUSE mounts have neither, and only there is the name checked first.
    pub fn rename_without_replacing(&self, from: &str, to: &str) -> io::Result<()> {
        let is_settled =
            |result: &io::Result<()>| result.as_ref().err().is_none_or(|error| error.kind() == AlreadyExists);
        let renamed = system::rename_without_replacing(&self.dir, from, to);
        if is_settled(&renamed) {
            return renamed;
        }
        let linked = self.dir.hard_link(from, &self.dir, to);
        if is_settled(&linked) {
            return linked.and_then(|()| self.dir.remove_file(from));
        }
        if self.has(to)? { Err(AlreadyExists.into()) } else { self.dir.rename(from, &self.dir, to) }
    }
}

/// A folder in which a folder was made. One beneath the directory may be too deep for a path from outside it.
#[derive(Clone, Eq, Ord, PartialEq, PartialOrd)]
enum Changed {
    Above(PathBuf),
    Beneath(PathBuf),
}

/// Makes what is missing of `path`, and notes each folder that gains an entry.
fn make_all(dir: &Dir, path: &Path, mut note: impl FnMut(&Path)) -> io::Result<()> {
    let missing: Vec<_> = path.ancestors().take_while(|path| path.file_name().is_some() && !dir.exists(path)).collect();
    for path in missing.into_iter().rev() {
        match dir.create_dir(path) {
            Err(error) if error.kind() == AlreadyExists => {}
            made => made.and_then(|()| system::let_owner_in(dir, path))?,
        }
        note(path.parent().unwrap_or(path));
    }
    Ok(())
}

pub struct Folders {
    path: PathBuf,
    /// Only within a run: between two calls of `save` the directory may be removed or replaced.
    keeps_open: bool,
    root: Mutex<Option<Arc<Folder>>>,
    recent: Mutex<VecDeque<Arc<Folder>>>,
    books: Mutex<HashMap<String, Arc<Book>>>,
    /// `None` if nothing is ever flushed.
    unflushed: Mutex<Option<Vec<Changed>>>,
}

impl Folders {
    pub fn new(path: PathBuf, keeps_open: bool, flushes: bool) -> Self {
        let unflushed = Mutex::new(flushes.then(Vec::new));
        Self { path, keeps_open, root: Mutex::default(), recent: Mutex::default(), books: Mutex::default(), unflushed }
    }

    fn book_of(&self, path: &str) -> Arc<Book> {
        let mut books = self.books.lock();
        if books.len() >= KEPT_BOOKS && !books.contains_key(path) {
            let dropped = fastrand::usize(..books.len());
            let dropped = books.keys().nth(dropped).cloned().unwrap_or_default();
            books.remove(&dropped);
        }
        books.entry(path.into()).or_default().clone()
    }

    /// The folder that holds the file at `path`, if there is one.
    pub fn find(&self, path: &str) -> Result<Option<Arc<Folder>>> {
        let Some(root) = self.check_root(if_found(self.root()))? else { return Ok(None) };
        if_found(self.beneath(root, split(path).0)).map_err(|error| self.cannot_write(path, &error))
    }

    /// The folder that holds the file at `path`, or else the nearest one that is there.
    pub fn find_nearest(&self, path: &str) -> Option<Arc<Folder>> {
        let mut paths = std::iter::successors(Some(path), |path| (!path.is_empty()).then(|| split(path).0));
        paths
            .find_map(|path| self.find(path).ok().flatten())
            .or_else(|| Folder::new(self.open_above().ok()?.0, "", Arc::default()).ok())
    }

    /// The nearest folder on the way to the directory that is there, and the rest of the way.
    fn open_above(&self) -> io::Result<(Dir, &Path, &Path)> {
        let above = self.path.ancestors().find(|path| path.exists()).ok_or(NotFound)?;
        let rest = self.path.strip_prefix(above).map_err(io::Error::other)?;
        Ok((Dir::open_ambient_dir(above, cap_std::ambient_authority())?, above, rest))
    }

    /// A folder that has been removed fails every write to it, each with an error that does not say so.
    pub fn cannot_write(&self, path: &str, error: &io::Error) -> Failure {
        if self.root.lock().as_ref().is_some_and(|root| system::is_removed(&root.dir)) {
            let message = format!("The directory {:?} was removed during the run", self.path);
            return Failure {
                system_code: Some("ENOENT"),
                ..Failure::new(Code::Write, message).with_fault(Fault::Fatal)
            };
        }
        cannot_write(path, error)
    }

    /// Folders are made only once there is something to put in them.
    pub fn find_or_make(&self, path: &str) -> Result<Arc<Folder>> {
        if let Some(folder) = self.find(path)? {
            return Ok(folder);
        }
        let parent = split(path).0;
        // Held throughout, so that no flush comes between making a folder and noting it.
        let mut unflushed = self.unflushed.lock();
        let mut changed = Vec::new();
        let make_root = |_| {
            let (dir, above, rest) = self.open_above()?;
            make_all(&dir, rest, |path| changed.push(Changed::Above(above.join(path))))?;
            self.root()
        };
        let root = self.check_root(self.root().or_else(make_root))?;
        let made = make_all(&root.dir, Path::new(parent), |path| changed.push(Changed::Beneath(path.into())));
        let folder = made.and_then(|()| self.beneath(root, parent));
        if let Some(unflushed) = &mut *unflushed
            && !folder.as_ref().is_ok_and(|folder| folder.file_system == FileSystem::Memory)
        {
            unflushed.extend(changed);
        }
        folder.map_err(|error| self.cannot_write(path, &error))
    }

    /// Makes the names of new folders durable. Never called from two threads at once.
    pub fn flush_new(&self) -> io::Result<()> {
        let mut paths = self.unflushed.lock().clone().unwrap_or_default();
        let count = paths.len();
        paths.sort();
        paths.dedup();
        for path in paths {
            let dir = match path {
                Changed::Above(path) => Dir::open_ambient_dir(path, cap_std::ambient_authority()),
                Changed::Beneath(path) => self.root().and_then(|root| root.dir.open_dir(Path::new(".").join(path))),
            };
            match dir.and_then(system::for_flushing) {
                Err(error) if matches!(error.kind(), NotFound | PermissionDenied) => {}
                dir => system::flush_folder(&dir?)?,
            }
        }
        if let Some(unflushed) = &mut *self.unflushed.lock() {
            unflushed.drain(..count);
        }
        Ok(())
    }

    pub fn check_root<T>(&self, result: io::Result<T>) -> Result<T> {
        result.map_err(|error| write_failure(&format!("Cannot use the directory {:?}", self.path), &error))
    }

    fn root(&self) -> io::Result<Arc<Folder>> {
        let mut kept = self.root.lock();
        if let Some(root) = &*kept {
            return Ok(root.clone());
        }
        let root = Folder::new(Dir::open_ambient_dir(&self.path, cap_std::ambient_authority())?, "", self.book_of(""))?;
        *kept = self.keeps_open.then(|| root.clone());
        Ok(root)
    }

    fn beneath(&self, root: Arc<Folder>, path: &str) -> io::Result<Arc<Folder>> {
        if path.is_empty() {
            return Ok(root);
        }
        if let Some(folder) =
            self.recent.lock().iter().find(|folder| folder.path == path && !system::is_removed(&folder.dir))
        {
            return Ok(folder.clone());
        }
        let folder = Folder::new(root.dir.open_dir(path)?, path, self.book_of(path))?;
        if self.keeps_open {
            let mut recent = self.recent.lock();
            recent.truncate(KEPT_OPEN - 1);
            recent.push_front(folder.clone());
        }
        Ok(folder)
    }
}
