//! A file that is being written and does not have its name yet.

use std::fs::File;
use std::io::{self, ErrorKind, Seek, SeekFrom, Write};

use super::folder::Existing;
use super::partial::{Partial, Resume, if_found};
use super::place::Place;
use super::reading::{add_to_checksum, have_same_bytes};
use super::reservation::Reservation;
use super::stamp::Stamp;
use super::unnamed;
use crate::failure::Result;
use crate::item::Checksum;

enum Storage {
    Unnamed(File),
    Partial(Partial),
}

pub struct Draft {
    place: Place,
    storage: Storage,
    checksum: Checksum,
    reservation: Reservation,
}

impl Draft {
    pub(super) async fn new(place: Place, resume: Option<Resume>) -> Result<Self> {
        let dir = place.check(place.dir(true))?;
        let storage = match resume.is_none().then(|| unnamed::create(dir)) {
            Some(Ok(file)) => Storage::Unnamed(file),
            // Where there are no unnamed files, or for any other error, the partial file will tell.
            _ => Storage::Partial(place.check(Box::pin(create_partial(&place, resume)).await)?),
        };
        Ok(Self::of(place, storage))
    }

    pub(super) fn left_over(place: Place, partial: Partial) -> Self {
        Self::of(place, Storage::Partial(partial))
    }

    fn of(place: Place, storage: Storage) -> Self {
        Self { checksum: place.target.spec.checksum(), reservation: Reservation::default(), place, storage }
    }

    /// Says how many more bytes will be written.
    pub fn expect(&mut self, bytes: u64) {
        self.reservation = Reservation::new(self.storage.file(), bytes);
    }

    /// The byte from which to go on, and the version to go on with.
    pub fn resume_point(&self) -> Option<(u64, Resume)> {
        let Storage::Partial(partial) = &self.storage else { return None };
        let resume = partial.read_record(self.place.target.spec.source.identity())?;
        // A byte is always left to ask for, so that the server confirms the version.
        let last = resume.length.unwrap_or(u64::MAX).saturating_sub(1);
        let from = partial.file.metadata().ok()?.len().min(last);
        (from > 0).then_some((from, resume))
    }

    pub async fn resume_at(&mut self, from: u64) -> Result<()> {
        let mut file = self.storage.file();
        self.place.check(file.set_len(from))?;
        if self.place.target.spec.sha256.is_some() {
            self.place.check(add_to_checksum(file, &mut self.checksum).await)?;
        }
        self.place.check(file.seek(SeekFrom::Start(from)).map(drop))
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.checksum.update(bytes);
        self.reservation.prepare(self.storage.file(), bytes.len() as u64);
        // After a failed write, keeping the part would keep the disk full.
        self.place.check(self.storage.file().write_all(bytes)).inspect_err(|_| self.storage.doom())
    }

    pub fn discard(mut self) {
        self.storage.doom();
    }

    /// Gives the file its name in one step, or leaves no trace of it.
    pub async fn publish(mut self, stamp: Option<Stamp>) -> Result<()> {
        self.storage.doom();
        self.checksum.verify()?;
        let put_stamp = |file: &File| stamp.into_iter().for_each(|stamp| stamp.put_on(file));
        put_stamp(self.storage.file());
        let mut may_replace = false;
        loop {
            match (self.give_name(may_replace), &mut self.storage) {
                (Err(error), storage) if error.kind() == ErrorKind::AlreadyExists && !may_replace => {
                    if self.place.folder().existing == Existing::Skip {
                        return Ok(());
                    }
                    if let Some(existing) = self.place.open_existing()?
                        && self.place.check(Box::pin(have_same_bytes(&existing, storage.file())).await)?
                    {
                        put_stamp(&existing);
                        return Ok(());
                    }
                    if !self.place.may_replace()? {
                        return Ok(());
                    }
                    may_replace = true;
                }
                // A link cannot replace a file, and not every system allows one. A rename can.
                (Err(_), Storage::Unnamed(file)) => {
                    let mut partial = self.place.check(Box::pin(create_partial(&self.place, None)).await)?;
                    self.place.check(file.rewind().and_then(|()| io::copy(file, &mut partial.file)))?;
                    put_stamp(&partial.file);
                    self.storage = Storage::Partial(partial);
                }
                (result, _) => return self.place.check(result),
            }
        }
    }

    fn give_name(&mut self, may_replace: bool) -> io::Result<()> {
        let (dir, name) = (self.place.dir(true)?, self.place.name());
        self.place.folder().publish(&self.place.target, || match &mut self.storage {
            Storage::Unnamed(file) => unnamed::link(file, dir, name),
            Storage::Partial(_) if !may_replace && if_found(dir.symlink_metadata(name))?.is_some() => {
                Err(ErrorKind::AlreadyExists.into())
            }
            Storage::Partial(partial) => partial.rename_to(name),
        })
    }
}

async fn create_partial(place: &Place, resume: Option<Resume>) -> io::Result<Partial> {
    place.folder().note_partial();
    let mut partial = Partial::create(place.dir(true)?, place.name()).await?;
    if let Some(resume) = resume {
        partial
            .write_record(place.target.spec.source.identity(), &resume)
            .inspect_err(|_| drop(partial.forget_record()))?;
    }
    Ok(partial)
}

impl Storage {
    fn file(&self) -> &File {
        match self {
            Self::Unnamed(file) => file,
            Self::Partial(partial) => &partial.file,
        }
    }

    /// From here on, dropping the draft removes it.
    fn doom(&mut self) {
        if let Self::Partial(partial) = self {
            let _ = partial.forget_record();
        }
    }
}
