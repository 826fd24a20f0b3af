//! Where one file goes, and what is there already.

use std::fs::File;
use std::io;
use std::sync::{Arc, OnceLock};
use std::time::SystemTime;

use cap_std::fs::Dir;

use super::draft::Draft;
use super::folder::{Existing, Folder, Root, Target};
use super::partial::{Partial, Resume, if_found};
use super::reading::add_to_checksum;
use crate::failure::{Code, Failure, Result};

pub struct OnDisk {
    pub length: u64,
    pub modified: Option<SystemTime>,
}

pub enum Found {
    /// Nothing, or nothing that is to be kept.
    Nothing,
    /// Nothing is left to do.
    Done,
    /// A file that may or may not be the right one.
    Unverified(OnDisk),
}

#[derive(Clone)]
pub struct Place {
    root: Arc<Root>,
    pub(super) target: Arc<Target>,
    subdirectory: OnceLock<Arc<Dir>>,
}

impl Place {
    pub fn new(root: Arc<Root>, target: Arc<Target>) -> Self {
        Self { root, target, subdirectory: OnceLock::new() }
    }

    /// What is under the final name, and the draft that an earlier attempt left.
    pub async fn survey(&self) -> Result<(Found, Option<Draft>)> {
        if self.folder().holds_nothing_of(&self.target) {
            return Ok((Found::Nothing, None));
        }
        let Some(dir) = self.check(if_found(self.dir(false)))? else { return Ok((Found::Nothing, None)) };
        // First, because it waits for a transfer that may be about to give the file its name.
        let leftover = self.check(Partial::find(dir, self.name()).await)?;
        let leftover = leftover.map(|partial| Draft::left_over(self.clone(), partial));
        match self.look(dir).await {
            Ok(found @ (Found::Nothing | Found::Unverified(_))) => Ok((found, leftover)),
            ended => {
                if let Some(draft) = leftover {
                    draft.discard();
                }
                ended.map(|found| (found, None))
            }
        }
    }

    async fn look(&self, dir: &Dir) -> Result<Found> {
        let Some(metadata) = self.check(if_found(dir.symlink_metadata(self.name())))? else {
            return Ok(Found::Nothing);
        };
        if self.folder().existing == Existing::Skip {
            return Ok(Found::Done);
        }
        if self.target.spec.sha256.is_none() && metadata.is_file() {
            let modified = metadata.modified().ok().map(|time| time.into_std());
            return Ok(Found::Unverified(OnDisk { length: metadata.len(), modified }));
        }
        if let Some(file) = self.open_existing()? {
            let mut checksum = self.target.spec.checksum();
            self.check(add_to_checksum(&file, &mut checksum).await)?;
            if checksum.verify().is_ok() {
                return Ok(Found::Done);
            }
        }
        Ok(if self.may_replace()? { Found::Nothing } else { Found::Done })
    }

    /// Starts a new file. With `resume`, what has arrived outlasts a failure.
    pub async fn draft(self, resume: Option<Resume>) -> Result<Draft> {
        Draft::new(self, resume).await
    }

    /// For a file that is there and differs: replace it, count it as done, or fail.
    pub fn may_replace(&self) -> Result<bool> {
        // A URL listed twice is no error, even if the server's answer changes in between.
        let is_own_copy = self.target.spec.sha256.is_none() && self.folder().has_published(&self.target);
        match self.folder().existing {
            Existing::Overwrite => Ok(true),
            Existing::Fail if !is_own_copy => {
                let way_out = "Use existing: 'overwrite' or 'skip'";
                Err(Failure::new(
                    Code::FileExists,
                    format!("{:?} is already there and differs. {way_out}", self.target.path),
                ))
            }
            _ => Ok(false),
        }
    }

    /// The file under the final name. A link or anything else is never opened.
    pub(super) fn open_existing(&self) -> Result<Option<File>> {
        let open = || {
            let dir = self.dir(false)?;
            let is_file = dir.symlink_metadata(self.name())?.is_file();
            is_file.then(|| dir.open(self.name()).map(|file| file.into_std())).transpose()
        };
        Ok(self.check(if_found(open()))?.flatten())
    }

    pub(super) fn folder(&self) -> &Folder {
        &self.root.folder
    }

    pub(super) fn name(&self) -> &str {
        self.target.path.rsplit('/').next().unwrap_or_default()
    }

    /// The directory that holds the file. It is made only once there is something to put in it.
    pub(super) fn dir(&self, create: bool) -> io::Result<&Dir> {
        let Some((parent, _)) = self.target.path.rsplit_once('/') else { return Ok(&self.root.dir) };
        if let Some(dir) = self.subdirectory.get() {
            return Ok(dir);
        }
        let dir = match self.root.dir.open_dir(parent) {
            Err(error) if create && error.kind() == io::ErrorKind::NotFound => {
                self.root.dir.create_dir_all(parent)?;
                self.root.dir.open_dir(parent)
            }
            dir => dir,
        }?;
        Ok(self.subdirectory.get_or_init(|| Arc::new(dir)))
    }

    pub(super) fn check<T>(&self, result: io::Result<T>) -> Result<T> {
        result.map_err(|error| Failure::caused_by(Code::Write, &format!("Cannot write {:?}", self.target.path), &error))
    }
}
