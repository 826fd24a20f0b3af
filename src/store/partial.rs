//! A hidden file beside the final one, and the file that holds its resume record.

use std::fs::{File, TryLockError};
use std::io::{self, ErrorKind, Read, Write};
use std::sync::Arc;
use std::time::Duration;

use cap_fs_ext::MetadataExt;
use cap_std::fs::Metadata;
use parking_lot::Mutex;

use super::errors::{if_found, if_possible};
use super::folder::Folder;
use super::hashes::fingerprint;
use super::opening::{open_options, open_to_write};
use super::record::Record;
use super::system;

pub const PREFIX: &str = ".pooled-download-";
const LONGEST_RECORD: u64 = 256 * 1024;
const LOCK_POLL_INTERVAL: Duration = Duration::from_millis(20);

/// Those of the partial file and of its record.
fn hidden_names(name: &str) -> (String, String) {
    let stem = format!("{PREFIX}{:016x}", fingerprint(&[name]));
    ([&stem, ".part"].concat(), stem + ".resume")
}

pub fn read_record(folder: &Folder, name: &str) -> io::Result<Option<Record>> {
    let Some(file) = if_possible(folder.open(&hidden_names(name).1))? else { return Ok(None) };
    let mut bytes = Vec::new();
    Ok(file.take(LONGEST_RECORD).read_to_end(&mut bytes).ok().and_then(|_| Record::parse(&bytes)))
}

#[derive(Clone, Copy, PartialEq)]
enum Claim {
    Unrecorded,
    Recorded,
    /// Its names may be another transfer's by now.
    Released,
}

/// The names of a partial file. They are ours while its `File` is open, which holds a lock.
pub struct Partial {
    folder: Arc<Folder>,
    data_name: String,
    record_name: String,
    state: Mutex<Claim>,
}

impl Partial {
    fn new(folder: &Arc<Folder>, name: &str) -> Self {
        let (data_name, record_name) = hidden_names(name);
        Self { folder: folder.clone(), data_name, record_name, state: Mutex::new(Claim::Unrecorded) }
    }

    /// What an earlier attempt at `name` left. Waits while a transfer, in any process, is writing it.
    pub async fn find(folder: &Arc<Folder>, name: &str) -> io::Result<Option<(Self, File)>> {
        let mut partial = Self::new(folder, name);
        *partial.state.get_mut() = Claim::Recorded;
        loop {
            let Some(file) = partial.open()? else { return Ok(None) };
            if partial.try_lock(&file)? {
                return Ok(Some((partial, file)));
            }
            tokio::time::sleep(LOCK_POLL_INTERVAL).await;
        }
    }

    /// Always a new file, so that no earlier record can come to describe its bytes. `None` if there is one already.
    pub fn create(folder: &Arc<Folder>, name: &str, mode: u32) -> io::Result<Option<(Self, File)>> {
        let partial = Self::new(folder, name);
        let mut options = open_options();
        system::set_mode(options.write(true).create_new(true), mode);
        match folder.dir.open_with(&partial.data_name, &options).map(cap_std::fs::File::into_std) {
            Ok(file) if partial.try_lock(&file)? => partial.remove_record().map(|()| Some((partial, file))),
            Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(error),
            _ => Ok(None),
        }
    }

    /// Removes the one that is there, once no transfer is writing it.
    pub async fn make_way(folder: &Arc<Folder>, name: &str) -> io::Result<()> {
        tokio::task::yield_now().await;
        Self::find(folder, name).await?.map_or(Ok(()), |(earlier, _lock)| earlier.remove())
    }

    pub fn exists(folder: &Folder, name: &str) -> io::Result<bool> {
        folder.has(&hidden_names(name).0)
    }

    /// Gives an unnamed file a name from which it can be renamed over another.
    pub fn link(folder: &Arc<Folder>, name: &str, file: &File) -> io::Result<Self> {
        let mut partial = Self::new(folder, name);
        // Nobody else can have it open yet, so this fails only where there are no locks.
        let _ = file.try_lock();
        match system::link_unnamed(file, &folder.dir, &partial.data_name) {
            // The usual name is better, since the next run clears it after a crash. But it is another transfer's.
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                partial = Self::new(folder, &format!("/{}", fastrand::u64(..)));
                system::link_unnamed(file, &folder.dir, &partial.data_name)?;
            }
            result => result?,
        }
        Ok(partial)
    }

    /// Removes what an earlier attempt left, unless a transfer is using it.
    pub fn clear(folder: &Arc<Folder>, name: &str) -> io::Result<()> {
        let partial = Self::new(folder, name);
        match partial.open()? {
            Some(file) if partial.try_lock(&file)? => partial.remove(),
            _ => Ok(()),
        }
    }

    fn open(&self) -> io::Result<Option<File>> {
        if_found(open_to_write(&self.folder.dir, &self.data_name, open_options().write(true)))
    }

    fn try_lock(&self, file: &File) -> io::Result<bool> {
        // After any other error the file system has no locks, and can still be written to.
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            return Ok(false);
        }
        // Its last owner may have renamed it between our open and our lock.
        let (opened, named) =
            (Metadata::from_file(file)?, if_found(self.folder.dir.symlink_metadata(&self.data_name))?);
        Ok(named.is_some_and(|named| named.ino() == opened.ino()))
    }

    pub fn is_ours(&self) -> bool {
        *self.state.lock() != Claim::Released
    }

    /// Gives the record's file, for flushing, unless the partial file is no longer ours.
    pub fn write_record(&self, record: &Record) -> io::Result<Option<File>> {
        let mut state = self.state.lock();
        if *state == Claim::Released {
            return Ok(None);
        }
        let mut options = open_options();
        // It may say where a redirect led.
        system::set_mode(options.write(true).create(true), 0o600);
        let mut file = open_to_write(&self.folder.dir, &self.record_name, &options)?;
        file.write_all(record.to_text().as_bytes())?;
        *state = Claim::Recorded;
        Ok(Some(file))
    }

    fn remove_record(&self) -> io::Result<()> {
        if_found(self.folder.dir.remove_file(&self.record_name)).map(drop)
    }

    /// The record goes first, so that one is never left without its file.
    pub fn remove(&self) -> io::Result<()> {
        if std::mem::replace(&mut *self.state.lock(), Claim::Released) == Claim::Released {
            return Ok(());
        }
        self.remove_record()?;
        if_found(self.folder.dir.remove_file(&self.data_name)).map(drop)
    }

    /// Leaves it for a later attempt if it has a record.
    pub fn release(&self) {
        let mut state = self.state.lock();
        if *state == Claim::Recorded {
            *state = Claim::Released;
        }
        drop(state);
        let _ = self.remove();
    }

    /// Leaves it where it is, with a record or without, and gives its name.
    pub fn abandon(&self) -> &str {
        *self.state.lock() = Claim::Released;
        &self.data_name
    }

    /// Without `may_replace`, fails if the name is taken.
    pub fn rename_to(&self, name: &str, may_replace: bool) -> io::Result<()> {
        let mut state = self.state.lock();
        if *state == Claim::Recorded {
            self.remove_record()?;
            *state = Claim::Unrecorded;
        }
        match may_replace {
            true => self.folder.dir.rename(&self.data_name, &self.folder.dir, name)?,
            false => self.folder.rename_without_replacing(&self.data_name, name)?,
        }
        *state = Claim::Released;
        Ok(())
    }
}
