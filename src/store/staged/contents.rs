//! The bytes of a staged file, and the work in the background that brings them and their record to the disk.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::runtime::Handle;

use super::digest::Digest;
use crate::model::{Failure, Fault, Result, Version};
use crate::store::folder::Folder;
use crate::store::partial::Partial;
use crate::store::ranges::Ranges;
use crate::store::record::Record;
use crate::store::system::{self, FileSystem};
use crate::store::target::Target;

/// Up to this size, fetching a file again costs less than the record that resuming needs.
pub const LARGEST_UNRESUMED: u64 = 1024 * 1024;
/// The record lags by a twentieth of the transfer's time so far, within these bounds. Each costs a flush.
const SHORTEST_RECORD_DELAY: Duration = Duration::from_millis(100);
const LONGEST_RECORD_DELAY: Duration = Duration::from_secs(2);
/// And by this many times what the last took, since a bucket's mount uploads the whole file for each flush.
const RECORD_PATIENCE: u32 = 10;
/// The disk is set to work after this many bytes, so that the last flush has little left to do.
const WRITE_BACK_STEP: u64 = 8 * 1024 * 1024;
const SMALLEST_PREALLOCATED: u64 = 256 * 1024;
/// A stretch at a time, so that a false length cannot fill the disk.
const PREALLOCATED_STRETCH: u64 = 16 * 1024 * 1024;

#[derive(Default)]
struct Progress {
    written: Ranges,
    preallocated: Ranges,
    bytes_since_write_back: u64,
    is_record_due: bool,
}

pub struct Contents {
    pub target: Arc<Target>,
    pub folder: Arc<Folder>,
    pub file: File,
    /// `None` for an unnamed file.
    pub partial: Option<Partial>,
    pub version: Version,
    /// The version's. For a file begun in format 1 it is that of the first answer that continues it.
    pub context: OnceLock<String>,
    pub can_resume: bool,
    /// Not set if there is nothing to check.
    pub digest: OnceLock<Digest>,
    pub runtime: Handle,
    begun: Instant,
    progress: Mutex<Progress>,
    /// Held while a checkpoint flushes.
    flushing: Mutex<()>,
    /// The system reports a failed write-back only once, so it is kept for whoever asks later.
    failure: OnceLock<Failure>,
}

impl Contents {
    pub fn new(
        target: &Arc<Target>,
        folder: Arc<Folder>,
        file: File,
        partial: Option<Partial>,
        record: Record,
        can_resume: bool,
    ) -> Arc<Self> {
        Arc::new(Self {
            target: target.clone(),
            folder,
            file,
            partial,
            context: if record.knows_context { record.version.context.clone().into() } else { OnceLock::new() },
            version: record.version,
            can_resume,
            digest: Digest::new(&target.item.checksums).map_or_else(OnceLock::new, OnceLock::from),
            runtime: Handle::current(),
            begun: Instant::now(),
            progress: Mutex::new(Progress { written: record.written.unwrap_or_default(), ..Progress::default() }),
            flushing: Mutex::default(),
            failure: OnceLock::new(),
        })
    }

    pub fn flushes(&self) -> bool {
        self.target.context.flushes(&self.folder)
    }

    pub fn written(&self) -> Ranges {
        self.progress.lock().written.clone()
    }

    pub fn write_at(self: &Arc<Self>, offset: u64, bytes: &[u8]) -> Result<()> {
        self.check_health()?;
        let range = offset..offset.saturating_add(bytes.len() as u64);
        self.preallocate(&range);
        self.fail_on(system::write_all_at(&self.file, bytes, offset))?;
        if let Some(digest) = self.digest.get() {
            digest.offer(offset, bytes);
        }
        let mut progress = self.progress.lock();
        progress.written.add(range);
        progress.bytes_since_write_back += bytes.len() as u64;
        if progress.bytes_since_write_back >= WRITE_BACK_STEP && self.flushes() {
            progress.bytes_since_write_back = 0;
            let weak = Arc::downgrade(self);
            self.runtime
                .spawn_blocking(move || weak.upgrade().map(|contents| system::start_write_back(&contents.file)));
        }
        // One without a length is mostly small, and the record is only for a crash.
        let is_worth_a_record =
            self.can_resume && self.version.length.unwrap_or(progress.written.end()) > LARGEST_UNRESUMED;
        if is_worth_a_record && !std::mem::replace(&mut progress.is_record_due, true) {
            self.record_soon(Duration::ZERO);
        }
        Ok(())
    }

    /// On ext4 this saves booking the blocks page by page.
    fn preallocate(&self, range: &Range<u64>) {
        let pays = |length: &u64| *length >= SMALLEST_PREALLOCATED && self.folder.file_system == FileSystem::Ext4;
        let Some(length) = self.version.length.filter(pays) else { return };
        let stretch = range.start..length.min(range.start.saturating_add(PREALLOCATED_STRETCH));
        let mut progress = self.progress.lock();
        if !progress.preallocated.covers(range) && !stretch.is_empty() {
            progress.preallocated.add(stretch.clone());
            drop(progress);
            system::preallocate(&self.file, stretch);
        }
    }

    fn record_soon(self: &Arc<Self>, last_cost: Duration) {
        let delay = (self.begun.elapsed() / 20)
            .clamp(SHORTEST_RECORD_DELAY, LONGEST_RECORD_DELAY)
            .max(last_cost * RECORD_PATIENCE);
        let weak = Arc::downgrade(self);
        self.runtime.spawn(async move {
            tokio::time::sleep(delay).await;
            if weak.strong_count() > 0 {
                tokio::task::spawn_blocking(move || weak.upgrade().map(|contents| contents.record_when_due()));
            }
        });
    }

    /// The next is planned only after this one, so a slow disk never has several waiting.
    fn record_when_due(self: &Arc<Self>) {
        let (began, recorded) = (Instant::now(), self.checkpoint());
        let mut progress = self.progress.lock();
        progress.is_record_due = recorded.is_err() || recorded.is_ok_and(|recorded| recorded != progress.written);
        if progress.is_record_due && self.check_health().is_ok() {
            self.record_soon(began.elapsed());
        }
    }

    /// Flushes what has been written, and only then records it. Blocks.
    pub fn checkpoint(&self) -> Result<Ranges> {
        let _flushing = self.flushing.lock();
        let written = self.written();
        let Some(partial) = self.partial.as_ref().filter(|partial| partial.is_ours() && written.end() > 0) else {
            return Ok(written);
        };
        if self.flushes() {
            self.fail_on(system::flush_file(&self.file).and_then(|()| system::flush_drive(&self.file)))?;
        }
        let context = self.context.get();
        let version = Version { context: context.cloned().unwrap_or_default(), ..self.version.clone() };
        let record = Record {
            source: self.target.source,
            version,
            knows_context: context.is_some(),
            written: Some(written.clone()),
        };
        // Without a record it can still be saved, unless nothing can.
        let recorded = self.target.check(partial.write_record(&record)).inspect_err(|failure| {
            if failure.fault == Fault::Fatal {
                self.failure.get_or_init(|| failure.clone());
            }
        });
        if let Some(file) = recorded?.filter(|_| self.flushes()) {
            self.target.check(system::flush_file(&file).and_then(|()| system::flush_folder(&self.folder.dir)))?;
        }
        Ok(written)
    }

    /// After a failed write its bytes are in doubt, and keeping them might keep the disk full.
    fn fail_on(&self, result: io::Result<()>) -> Result<()> {
        self.target.check(result).inspect_err(|failure| {
            self.failure.get_or_init(|| failure.clone());
            self.remove();
        })
    }

    pub fn check_health(&self) -> Result<()> {
        self.failure.get().cloned().map_or(Ok(()), Err)
    }

    /// A checkpoint that is under way may be the one that is told of an error.
    pub fn wait_for_checkpoint(&self) {
        if self.flushes() {
            drop(self.flushing.lock());
        }
    }

    pub fn remove(&self) {
        if let Some(partial) = &self.partial {
            // What cannot be removed now is found and cleared by the next attempt.
            let _ = partial.remove();
        }
    }
}
