//! A hidden file beside the final one, and the record that lets a later attempt resume it.
//! `docs/directory.md` describes both.

use std::fs::{File, TryLockError};
use std::io::{self, ErrorKind, Read, Write};
use std::time::Duration;

use cap_fs_ext::{FollowSymlinks, MetadataExt, OpenOptionsFollowExt};
use cap_std::fs::{Dir, Metadata, OpenOptions};

use crate::item::fingerprint;

pub const PREFIX: &str = ".pooled-download-";
const FORMAT: &str = "pooled-download resume 1";
const LONGEST_RECORD: u64 = 64 * 1024;
const LOCK_POLL_INTERVAL: Duration = Duration::from_millis(20);

/// The version of the file that a partial file holds the start of.
pub struct Resume {
    pub validator: String,
    pub length: Option<u64>,
}

/// A locked partial file. It is removed when dropped, unless it can be resumed.
pub struct Partial {
    pub file: File,
    dir: Dir,
    data_name: String,
    record_name: String,
    is_kept: bool,
}

fn stem(name: &str) -> String {
    format!("{PREFIX}{:016x}", fingerprint(&[name]))
}

fn options() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.read(true).follow(FollowSymlinks::No);
    options
}

pub fn if_found<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

impl Partial {
    /// What an earlier attempt at `name` left, if anything.
    pub async fn find(dir: &Dir, name: &str) -> io::Result<Option<Self>> {
        if_found(Self::lock(dir, name, false).await)
    }

    pub async fn create(dir: &Dir, name: &str) -> io::Result<Self> {
        let mut partial = Self::lock(dir, name, true).await?;
        partial.forget_record()?;
        if partial.file.metadata()?.len() > 0 {
            // Not always: ext4 flushes a file that has been truncated when it is closed.
            partial.file.set_len(0)?;
        }
        Ok(partial)
    }

    /// Waits while another transfer, in this process or another, is writing the same name.
    async fn lock(dir: &Dir, name: &str, create: bool) -> io::Result<Self> {
        let stem = stem(name);
        let data_name = format!("{stem}.part");
        loop {
            let file = dir.open_with(&data_name, options().write(true).create(create))?.into_std();
            match file.try_lock() {
                Err(TryLockError::WouldBlock) => tokio::time::sleep(LOCK_POLL_INTERVAL).await,
                // A file system without locks can still be written to.
                Ok(()) | Err(TryLockError::Error(_)) => {
                    // Its last owner may have renamed it between our open and our lock.
                    let (opened, named) = (Metadata::from_file(&file)?, if_found(dir.symlink_metadata(&data_name))?);
                    if named.is_some_and(|named| named.ino() == opened.ino()) {
                        let record_name = format!("{stem}.resume");
                        return Ok(Self { file, dir: dir.try_clone()?, data_name, record_name, is_kept: true });
                    }
                    tokio::task::yield_now().await;
                }
            }
        }
    }

    /// Call while the file is still empty, so that a record never describes another's bytes.
    pub fn write_record(&mut self, source: &str, resume: &Resume) -> io::Result<()> {
        let length = resume.length.map_or("unknown".into(), |length| length.to_string());
        let record = format!("{FORMAT}\n{:016x}\n{length}\n{}\n", fingerprint(&[source]), resume.validator);
        self.dir.open_with(&self.record_name, options().write(true).create_new(true))?.write_all(record.as_bytes())?;
        self.is_kept = true;
        Ok(())
    }

    /// `None` if the record is missing, cut short, of another format or for another source.
    pub fn read_record(&self, source: &str) -> Option<Resume> {
        let record =
            io::read_to_string(self.dir.open_with(&self.record_name, &options()).ok()?.take(LONGEST_RECORD)).ok()?;
        let [FORMAT, owner, length, validator, ""] = record.split('\n').collect::<Vec<_>>()[..] else { return None };
        (owner == format!("{:016x}", fingerprint(&[source])))
            .then(|| Resume { validator: validator.into(), length: length.parse().ok() })
    }

    /// The record goes first, so that one is never left without its file.
    pub fn forget_record(&mut self) -> io::Result<()> {
        self.is_kept = false;
        if_found(self.dir.remove_file(&self.record_name)).map(drop)
    }

    pub fn rename_to(&mut self, name: &str) -> io::Result<()> {
        self.forget_record()?;
        self.dir.rename(&self.data_name, &self.dir, name)?;
        // Its old name may be another transfer's by now.
        self.is_kept = true;
        Ok(())
    }
}

impl Drop for Partial {
    fn drop(&mut self) {
        if !self.is_kept {
            let _ = self.dir.remove_file(&self.data_name);
        }
    }
}
