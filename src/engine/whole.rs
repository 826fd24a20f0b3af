//! A file that has arrived, on its way to its commit.

use std::sync::Arc;

use bytes::Bytes;

use super::assembly::check_length;
use super::meter::Meter;
use crate::model::{Failure, Item, Result, Version};
use crate::source::{Content, joined};
use crate::store::{Copies, Destination, Saved, StagedFile};

/// A file up to this size waits in memory, so that it is written while the server works on the next request.
const LARGEST_HELD: u64 = 64 * 1024;

pub struct Whole {
    file: StagedFile,
    pub version: Version,
    /// Whether it has more than one answer's bytes.
    pub is_pieced: bool,
    /// All of a small file, or nothing.
    unwritten: Bytes,
}

impl Whole {
    pub fn written(file: StagedFile, version: Version, is_pieced: bool) -> Self {
        Self { file, version, is_pieced, unwritten: Bytes::new() }
    }

    /// Checksums are verified by the staged file, and that has to come before the download counts as done.
    pub fn can_hold(item: &Item, version: &Version) -> bool {
        version.length.is_some_and(|length| length <= LARGEST_HELD) && item.checksums_for(version).is_empty()
    }

    pub async fn hold(content: Content, item: &Item, destination: &Destination, meter: &Arc<Meter>) -> Result<Self> {
        let Content { version, mut body, .. } = content;
        let mut tally = meter.expect(version.length.unwrap_or(0));
        let mut unwritten = Bytes::new();
        while let Some(chunk) = body.chunk().await? {
            let received = (unwritten.len() + chunk.len()) as u64;
            check_length(received, version.length.filter(|length| received > *length))?;
            tally.add(chunk.len());
            unwritten = joined(unwritten, chunk);
        }
        check_length(unwritten.len() as u64, version.length)?;
        item.check_size(unwritten.len() as u64)?;
        drop(body);
        Ok(Self { file: destination.stage(&version).await?, version, is_pieced: false, unwritten })
    }

    /// `done` is called once, on any thread, maybe before this returns.
    pub fn commit(self, is_only_copy: bool, done: impl FnOnce(Result<Saved>) + Send + 'static) {
        self.file.commit(&self.version, &self.unwritten, if is_only_copy { Copies::Only } else { Copies::Many }, done);
    }

    /// Saves it beside its name, and tells where that is.
    pub async fn keep_aside(self, failure: Failure) -> Option<Box<str>> {
        let (done, kept) = tokio::sync::oneshot::channel();
        self.file.commit(&self.version, &self.unwritten, Copies::Unsure(failure), |result| drop(done.send(result)));
        kept.await.ok()?.err()?.kept_as
    }
}
