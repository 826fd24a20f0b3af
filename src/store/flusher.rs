//! Group commit. One thread flushes whatever arrived during its last flush.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::runtime::Handle;

use super::folder::{Folder, Folders};
use super::gauge::Gauge;
use super::system::{self, FileSystem};

/// From this many files on, one flush of the whole file system costs less than one for each.
const LARGE_GROUP: usize = 8;
/// A flush of the whole file system also waits for other programs' writes. One this slow is not tried again
/// until ten times as long has passed.
const SLOW: Duration = Duration::from_millis(500);
/// On a quick disk a stream of small files would be flushed a dozen at a time, and each flush writes the same folder
/// and inode blocks again. So a group grows while files keep coming, in steps of this length.
const GATHERING_STEP: Duration = Duration::from_millis(1);
const LONGEST_GATHERING: Duration = Duration::from_millis(10);
/// A step that brings no file suggests that the downloads are waiting for the flush. None is taken for this long.
const GATHERING_PAUSE: Duration = Duration::from_millis(50);

/// On a slow disk, so many files of a group are flushed or named at once.
const MOST_THREADS: usize = 64;

/// A file is flushed twice: before it gets its name, and then along with that name.
pub trait Pending: Send {
    fn file(&self) -> &File;
    fn folder(&self) -> &Folder;
    fn is_named(&self) -> bool;
    /// Gives itself back if it needs another flush.
    fn after_flush(self: Box<Self>, result: Result<(), &io::Error>) -> Option<Box<dyn Pending>>;
}

type Outcome = Result<(), Arc<io::Error>>;

#[derive(Default)]
struct Queue {
    waiting: Vec<Box<dyn Pending>>,
    is_served: bool,
}

pub struct Flusher {
    folders: Arc<Folders>,
    gauge: Gauge,
    queue: Mutex<Queue>,
    one_by_one_until: Mutex<Instant>,
    ungathered_until: Mutex<Instant>,
}

impl Flusher {
    pub fn new(folders: Arc<Folders>, gauge: Gauge) -> Arc<Self> {
        let now = || Mutex::new(Instant::now());
        Arc::new(Self { folders, gauge, queue: Mutex::default(), one_by_one_until: now(), ungathered_until: now() })
    }

    pub fn add(self: &Arc<Self>, pending: Box<dyn Pending>, runtime: &Handle) {
        let mut queue = self.queue.lock();
        queue.waiting.push(pending);
        if !std::mem::replace(&mut queue.is_served, true) {
            drop(queue);
            let flusher = self.clone();
            runtime.spawn_blocking(move || flusher.serve());
        }
    }

    /// One flush does for the names of the last group and the bytes of the next.
    fn serve(&self) {
        let mut group = Vec::new();
        let mut last_flush = Instant::now();
        loop {
            if group.len() + self.queue.lock().waiting.len() >= LARGE_GROUP {
                self.gather(last_flush);
            }
            last_flush = Instant::now();
            let mut queue = self.queue.lock();
            group.append(&mut queue.waiting);
            if group.is_empty() {
                queue.is_served = false;
                return;
            }
            drop(queue);
            // A panic drops the group, which fails its files. Later ones must still be served.
            group = catch_unwind(AssertUnwindSafe(|| self.advance(group))).unwrap_or_default();
        }
    }

    fn gather(&self, last_flush: Instant) {
        let count = || self.queue.lock().waiting.len();
        while last_flush.elapsed() < LONGEST_GATHERING && *self.ungathered_until.lock() <= Instant::now() {
            let before = count();
            std::thread::sleep(GATHERING_STEP);
            if count() == before {
                *self.ungathered_until.lock() = Instant::now() + GATHERING_PAUSE;
            }
        }
    }

    fn advance(&self, mut group: Vec<Box<dyn Pending>>) -> Vec<Box<dyn Pending>> {
        // Named files come first, since reporting them frees their descriptors.
        group.sort_by_key(|pending| (pending.folder().device, !pending.is_named()));
        let new_folders = self.folders.flush_new().map_err(Arc::new);
        let by_device = group.chunk_by_mut(|a, b| a.folder().device == b.folder().device);
        let outcomes: Vec<Outcome> =
            by_device.flat_map(|files| self.flush_together(files).unwrap_or_else(|| self.flush_apart(files))).collect();
        let go_on = |(pending, outcome): &mut (Option<Box<dyn Pending>>, Outcome)| {
            pending.take()?.after_flush(outcome.as_ref().and(new_folders.as_ref()).copied().map_err(|error| &**error))
        };
        let mut flushed: Vec<_> = group.into_iter().map(Some).zip(outcomes).collect();
        self.share_out(&mut flushed, |share| share.iter_mut().filter_map(go_on).collect())
    }

    /// Gives the results in order. A share for which no thread can be had is done here.
    fn share_out<T: Send, R: Send>(&self, all: &mut [T], work: impl Fn(&mut [T]) -> Vec<R> + Sync) -> Vec<R> {
        if !self.gauge.is_slow() {
            return work(all);
        }
        let size = all.len().div_ceil(MOST_THREADS).max(1);
        let shares: Vec<_> = all.chunks_mut(size).map(|share| Mutex::new((share, None))).collect();
        let finish = |share: &Mutex<(&mut [T], Option<Vec<R>>)>| {
            let (share, results) = &mut *share.lock();
            results.get_or_insert_with(|| work(share));
        };
        std::thread::scope(|scope| {
            for share in shares.iter().skip(1) {
                let _ = std::thread::Builder::new().spawn_scoped(scope, || finish(share));
            }
            shares.iter().for_each(finish);
        });
        shares.into_iter().flat_map(|share| share.into_inner().1.unwrap_or_default()).collect()
    }

    fn flush_apart(&self, files: &mut [Box<dyn Pending>]) -> Vec<Outcome> {
        self.share_out(files, |share| flush_one_by_one(share))
    }

    /// `None` if it would not pay, or failed: the error may be that of any file on the device.
    fn flush_together(&self, files: &[Box<dyn Pending>]) -> Option<Vec<Outcome>> {
        let (first, start) = (files.first()?, Instant::now());
        let is_local = matches!(first.folder().file_system, FileSystem::Ext4 | FileSystem::Local);
        if !is_local || files.len() < LARGE_GROUP || start < *self.one_by_one_until.lock() {
            return None;
        }
        system::flush_file_system(first.file()).ok()?;
        // Without a journal, ext4 writes some blocks after it has emptied the drive's cache. This empties it again.
        system::flush_folder(&first.folder().dir).ok()?;
        if start.elapsed() > SLOW {
            *self.one_by_one_until.lock() = Instant::now() + start.elapsed() * 10;
        }
        Some(files.iter().map(|pending| system::check_write_back(pending.file()).map_err(Arc::new)).collect())
    }
}

fn flush_one_by_one(files: &[Box<dyn Pending>]) -> Vec<Outcome> {
    for pending in files.iter().filter(|pending| !pending.is_named()) {
        system::start_write_back(pending.file());
    }
    let mut folders = HashMap::new();
    let flush = |pending: &dyn Pending, folders: &mut HashMap<String, Outcome>| {
        // After naming too: the file's count of links and its permissions are not part of the folder.
        system::flush_file(pending.file())?;
        if !pending.is_named() {
            return Ok(());
        }
        let Folder { dir, path, .. } = pending.folder();
        folders.entry(path.clone()).or_insert_with(|| system::flush_folder(dir).map_err(Arc::new)).clone()
    };
    let outcomes: Vec<Outcome> = files.iter().map(|pending| flush(&**pending, &mut folders)).collect();
    let drive = files.first().map_or(Ok(()), |first| system::flush_drive(first.file()).map_err(Arc::new));
    outcomes.into_iter().map(|outcome| outcome.and(drive.clone())).collect()
}
