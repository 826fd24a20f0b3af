//! The built-in `save`: names, staged files, resume records and the durable commit.
#![allow(unused_variables)]

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use crate::model::{Item, Result, Version};

/// What to do about a file that is already there and differs.
#[derive(Clone, Copy, PartialEq, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Existing {
    Fail,
    Overwrite,
    Skip,
}

pub struct Settings {
    pub path: PathBuf,
    pub existing: Existing,
    pub fsync: bool,
    /// False when `save` is called by hand, where a second save of an item is not one list naming it twice.
    pub is_one_run: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Status {
    Downloaded,
    Unchanged,
}

pub struct Saved {
    /// Relative to the directory, with `/` between its parts.
    pub path: String,
    pub status: Status,
    /// The length of the file.
    pub bytes: u64,
}

pub struct Directory;

impl Directory {
    /// Does no I/O.
    pub fn new(settings: Settings) -> Arc<Self> {
        todo!()
    }

    /// Names an item. Blocks; called in list order, off the socket threads. `None` if the name depends on the rest
    /// of the list, which only happens for a derived name that a file of another or an unknown source has.
    pub fn claim(self: &Arc<Self>, item: &Arc<Item>) -> Result<Option<Destination>> {
        todo!()
    }

    /// For an item that `claim` left open, once every item has been through `claim`. In list order.
    pub fn claim_at_last(self: &Arc<Self>, item: &Arc<Item>) -> Result<Destination> {
        todo!()
    }
}

/// Makes one name from a server's listing into one safe part of an item's `path`. Distinct names stay distinct.
pub fn safe_name(name: &[u8]) -> String {
    todo!()
}

/// Where one item goes. Cheap to clone, small, and holds no descriptor: 100,000 may wait in a queue.
#[derive(Clone)]
pub struct Destination;

impl Destination {
    pub fn path(&self) -> &str {
        todo!()
    }

    /// Whether `claim` found something under the name. No I/O.
    pub fn is_occupied(&self) -> bool {
        todo!()
    }

    /// Settles the item without a server if that can be done: by `Existing::Skip`, the item's checksums, its `size`
    /// and `modified`, or its `listed` version. Blocks, and hashes the file if the item has checksums.
    /// Called once, after the claim, if `is_occupied`. An error is final, such as `FileExists`.
    pub fn settle_locally(&self) -> Result<Option<Saved>> {
        todo!()
    }

    /// At the start of each attempt: the file under the name that a server could show to be current, and what an
    /// earlier attempt left that can be resumed. Waits for another transfer of the same name.
    pub async fn look(&self) -> Result<(Option<OnDisk>, Option<StagedFile>)> {
        todo!()
    }

    /// Starts a new file. It can be resumed if `version` has a validator and is large or of unknown length.
    pub async fn stage(&self, version: &Version) -> Result<StagedFile> {
        todo!()
    }
}

pub struct OnDisk;

impl OnDisk {
    /// `Some` if the file is shown to be of this version, or may stay as it is. An error if it is shown to differ
    /// and may not be replaced. `None` if it has to be fetched. Called with what `stat` and then `read` say.
    pub fn judge(&self, version: &Version) -> Result<Option<Saved>> {
        todo!()
    }
}

/// A file that does not have its name yet. Parts of it may be written from several threads at once. It keeps its
/// own resume record current in the background. Dropped, it leaves what that record claims, or else nothing.
pub struct StagedFile;

impl StagedFile {
    /// From a format 1 record, `context` is unknown and `modified` absent, so ask `is_of`.
    pub fn version(&self) -> &Version {
        todo!()
    }

    /// Whether an answer of this version continues this file.
    pub fn is_of(&self, version: &Version) -> bool {
        todo!()
    }

    pub fn can_resume(&self) -> bool {
        todo!()
    }

    /// The ranges that it holds: sorted, and neither touching nor empty.
    pub fn written(&self) -> Vec<Range<u64>> {
        todo!()
    }

    /// Whether it has these very bytes at `offset`.
    pub fn holds(&self, offset: u64, bytes: &[u8]) -> Result<bool> {
        todo!()
    }

    /// Writes in place, on the caller's thread. Writes never overlap what is written.
    pub fn write_at(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        todo!()
    }

    /// Checks the whole file against the item's checksums. Bytes that came in order are not read again.
    pub async fn verify(&self) -> Result<()> {
        todo!()
    }

    /// After a failed or stopped attempt: flushes and records all that it holds, if it can resume, and unlocks it.
    pub async fn suspend(self) {
        todo!()
    }

    pub fn discard(self) {
        todo!()
    }

    /// Flushes the file, gives it its name and flushes that, or leaves no trace. `version` is the last answer's.
    /// The item's checksums count as met. `done` is called once, on any thread, maybe before this returns.
    pub fn commit(self, version: &Version, done: impl FnOnce(Result<Saved>) + Send + 'static) {
        todo!()
    }
}
