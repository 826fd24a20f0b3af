//! The staged file, as a transfer uses it.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::commit::{Commit, Copies};
use super::contents::{Contents, LARGEST_UNRESUMED};
use super::digest::Digest;
use crate::model::{Result, Version};
use crate::store::errors::if_found;
use crate::store::folder::Folder;
use crate::store::gauge::{Gauge, off_thread};
use crate::store::partial::{self, Partial};
use crate::store::ranges::Ranges;
use crate::store::record::Record;
use crate::store::settings::Saved;
use crate::store::target::Target;
use crate::store::{reading, system};

/// Reading back goes in steps, so that it soon ends when the transfer is stopped.
const READ_BACK_STEP: u64 = 32 * 1024 * 1024;

/// A file that does not have its name yet. Parts of it may be written from several threads at once. It keeps its
/// own resume record current in the background. Dropped, it leaves what that record claims, or else nothing.
pub struct StagedFile {
    contents: Arc<Contents>,
    is_verified: AtomicBool,
    is_committed: bool,
}

/// Whether the file that this one may replace is kept from other users.
fn is_private(target: &Target, folder: &Folder) -> Result<bool> {
    let old = target.check(if_found(folder.dir.symlink_metadata(target.name())))?;
    Ok(old.is_some_and(|old| system::is_private(&old)))
}

/// Gives the folder if a partial file is in the way.
fn create(target: &Arc<Target>, version: Version) -> Result<std::result::Result<StagedFile, Arc<Folder>>> {
    let can_resume = version.validator.is_some() && version.length.is_none_or(|length| length > LARGEST_UNRESUMED);
    let record = Record { source: target.source, version, knows_context: true, written: None };
    let staged =
        |folder, file, partial| StagedFile::of(Contents::new(target, folder, file, partial, record, can_resume));
    let folder = target.context.folders.find_or_make(&target.claim.path)?;
    let mode = if target.may_meet_file() && is_private(target, &folder)? { 0o600 } else { 0o666 };
    // Where there are no unnamed files, or for any other error, the partial file will tell.
    let can_link = target.context.can_link.lock().get(&folder.device).copied();
    if let Some(Ok(file)) = (!can_resume && can_link != Some(false)).then(|| system::create_unnamed(&folder.dir, mode))
    {
        if can_link.is_some() {
            return Ok(Ok(staged(folder, file, None)));
        }
        // Some disks have them and cannot name them, so the first is named before it holds anything.
        target.has_made_partial.store(true, Relaxed);
        let linked = Partial::link(&folder, target.name(), &file);
        target.context.can_link.lock().insert(folder.device, linked.is_ok());
        if let Ok(partial) = linked {
            return Ok(Ok(staged(folder, file, Some(partial))));
        }
    }
    target.has_made_partial.store(true, Relaxed);
    let created = target.check(Partial::create(&folder, target.name(), mode))?;
    Ok(match created {
        Some((partial, file)) => Ok(staged(folder, file, Some(partial))),
        None => Err(folder),
    })
}

impl StagedFile {
    fn of(contents: Arc<Contents>) -> Self {
        Self { contents, is_verified: false.into(), is_committed: false }
    }

    pub(in crate::store) async fn new(target: &Arc<Target>, version: &Version) -> Result<Self> {
        loop {
            let (own, version) = (target.clone(), version.clone());
            match target.context.creating.run(0, move || create(&own, version)).await? {
                Ok(file) => return Ok(file),
                Err(folder) => target.check(Box::pin(Partial::make_way(&folder, target.name())).await)?,
            }
        }
    }

    /// What an earlier attempt left, if it can be resumed. Anything else is removed.
    pub(in crate::store) async fn left_over(target: &Arc<Target>, folder: &Arc<Folder>) -> Result<Option<Self>> {
        let Some((partial, file)) = target.check(Partial::find(folder, target.name()).await)? else { return Ok(None) };
        let length = target.check(file.metadata())?.len();
        let record = target.check(partial::read_record(folder, target.name()))?;
        let mut record = record.filter(|record| record.is_of(&target.item.location));
        let is_format_1 = record.as_ref().is_some_and(|record| record.written.is_none());
        let end = record.as_mut().map_or(0, |record| record.written.get_or_insert_with(|| Ranges::up_to(length)).end());
        let fits = |record: &Record| end > 0 && end <= length && record.version.length.is_none_or(|whole| end <= whole);
        let Some(record) = record.filter(fits) else { return target.check(partial.remove()).map(|()| None) };
        if length > end {
            target.check(file.set_len(end))?;
        }
        if is_private(target, folder)? {
            system::make_private(&file);
        }
        let staged = Self::of(Contents::new(target, folder.clone(), file, Some(partial), record, true));
        if is_format_1 {
            // That record claims whatever the file holds, so it must go before a part is written beyond a gap.
            let contents = staged.contents.clone();
            off_thread(move || contents.checkpoint()).await?;
        }
        Ok(Some(staged))
    }

    /// From a format 1 record, `context` is unknown and `modified` absent, so ask `is_of`.
    pub fn version(&self) -> &Version {
        &self.contents.version
    }

    /// Whether an answer of this version continues this file.
    pub fn is_of(&self, version: &Version) -> bool {
        Version { context: version.context.clone(), ..self.version().clone() }.is_same_as(version)
            && *self.contents.context.get_or_init(|| version.context.clone()) == version.context
    }

    pub fn can_resume(&self) -> bool {
        self.contents.can_resume
    }

    /// The ranges that it holds: sorted, and neither touching nor empty.
    pub fn written(&self) -> Vec<Range<u64>> {
        self.contents.written().as_slice().to_vec()
    }

    /// Whether it has these very bytes at `offset`.
    pub fn holds(&self, offset: u64, bytes: &[u8]) -> Result<bool> {
        let Contents { target, file, .. } = &*self.contents;
        let is_written = self.contents.written().covers(&(offset..offset.saturating_add(bytes.len() as u64)));
        Ok(is_written && target.check(reading::has_bytes(file, offset, bytes))?)
    }

    /// What tells whether `write_at` is to be called from another thread.
    pub fn gauge(&self) -> Gauge {
        self.contents.target.context.writing.clone()
    }

    /// Writes in place, on the caller's thread. Writes never overlap what is written.
    pub fn write_at(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        self.contents.write_at(offset, bytes)
    }

    /// Has `verify` check the digest of this answer, if it has nothing else to go by.
    pub fn expect(&self, version: &Version) {
        if let Some(digest) = Digest::new(self.contents.target.item.checksums_for(version)) {
            self.contents.digest.get_or_init(|| digest);
        }
    }

    /// Checks the whole file against the item's size and checksums. Bytes that came in order are not read again.
    pub async fn verify(&self) -> Result<()> {
        let length = self.contents.written().end();
        self.contents.target.item.check_size(length)?;
        let Some(digest) = self.contents.digest.get() else { return Ok(()) };
        while digest.position() < length {
            let (contents, end) = (self.contents.clone(), length.min(digest.position() + READ_BACK_STEP));
            let read = move || {
                contents
                    .digest
                    .get()
                    .iter()
                    .try_for_each(|digest| contents.target.check(digest.read_up_to(&contents.file, end)))
            };
            off_thread(read).await?;
        }
        digest.verify().inspect(|()| self.is_verified.store(true, Relaxed))
    }

    /// After a failed or stopped attempt: flushes and records all that it holds, if it can resume, and unlocks it.
    pub async fn suspend(self) {
        if self.can_resume() {
            let contents = self.contents.clone();
            // If this fails, the last record still holds.
            let _ = off_thread(move || contents.checkpoint()).await;
        }
    }

    pub fn discard(self) {
        self.contents.remove();
    }

    /// Flushes the file, gives it its name and flushes that. A failure leaves no trace, unless it is that of the last
    /// flush. `version` is the last answer's. The item's checksums count as met. `done` is called once, on any
    /// thread, maybe before this returns.
    pub fn commit(mut self, version: &Version, copies: Copies, done: impl FnOnce(Result<Saved>) + Send + 'static) {
        self.is_committed = true;
        let (contents, is_verified) = (self.contents.clone(), self.is_verified.load(Relaxed));
        drop(self);
        Commit::start(contents, version, is_verified, copies, Box::new(done));
    }
}

impl Drop for StagedFile {
    fn drop(&mut self) {
        if let Some(partial) = self.contents.partial.as_ref().filter(|_| !self.is_committed) {
            partial.release();
        }
    }
}
