//! A file that has arrived, on its way to its commit.

use crate::model::{Failure, Result, Version};
use crate::store::{Copies, Saved, StagedFile};

pub struct Arrived {
    pub file: StagedFile,
    pub version: Version,
    /// Whether it has more than one answer's bytes.
    pub is_pieced: bool,
}

impl Arrived {
    /// `done` is called once, on any thread, maybe before this returns.
    pub fn commit(self, is_only_copy: bool, done: impl FnOnce(Result<Saved>) + Send + 'static) {
        self.file.commit(&self.version, if is_only_copy { Copies::Only } else { Copies::Many }, done);
    }

    /// Saves it beside its name, and tells where that is.
    pub async fn keep_aside(self, failure: Failure) -> Option<Box<str>> {
        let (done, kept) = tokio::sync::oneshot::channel();
        self.file.commit(&self.version, Copies::Unsure(failure), |result| drop(done.send(result)));
        kept.await.ok()?.err()?.kept_as
    }
}
