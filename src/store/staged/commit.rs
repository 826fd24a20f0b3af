//! Takes a whole file to its name: compare it with what is there, flush it, name it, flush the name.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek};
use std::sync::Arc;
use std::time::Duration;

use super::contents::Contents;
use crate::model::{Code, Failure, Fault, Result, Version};
use crate::store::book::Note;
use crate::store::errors::{if_found, if_possible};
use crate::store::flusher::Pending;
use crate::store::folder::Folder;
use crate::store::hashes;
use crate::store::label::{self, Label};
use crate::store::on_disk::OnDisk;
use crate::store::opening::{open_options, open_to_write};
use crate::store::partial::Partial;
use crate::store::settings::Saved;
use crate::store::system::{self, FileSystem};
use crate::store::target::Target;

/// Up to this size, comparing takes less than handing the file to another thread.
const LARGEST_COMPARED_IN_PLACE: u64 = 64 * 1024;
/// A name that is taken whenever we ask for it, and free whenever we look, is given up on.
const MOST_COMPARISONS: u8 = 8;
/// A scanner or a viewer may hold a file for a while. The waits double, and come to over 6 s.
const FIRST_WAIT: Duration = Duration::from_millis(50);
const MOST_REFUSALS: u32 = 7;

/// What is to become of a file that cannot have its name.
pub enum Copies {
    /// It is dropped.
    Many,
    /// Its server may not give it again, so it is kept under another name.
    Only,
    /// The same, and for this reason it is not to have its own name at all.
    Unsure(Failure),
}

type Done = Box<dyn FnOnce(Result<Saved>) + Send>;

/// Reports when it is dropped, so also after a panic.
struct Report {
    done: Option<Done>,
    result: Option<Result<Saved>>,
}

impl Drop for Report {
    fn drop(&mut self) {
        let broken_off = || Err(Failure::new(Code::Internal, "Saving a file was broken off"));
        if let Some(done) = self.done.take() {
            done(self.result.take().unwrap_or_else(broken_off));
        }
    }
}

pub struct Commit {
    contents: Arc<Contents>,
    /// That of `contents`, until its name turns out to be taken.
    target: Arc<Target>,
    /// The hidden name that an unnamed file has been given. Once it has had one, it cannot be linked again without.
    linked: Option<Partial>,
    /// Whether its server may not give it again.
    is_only_copy: bool,
    /// Why it is on its way to a name beside its own.
    refusal: Option<Failure>,
    version: Version,
    label: Label,
    /// The label, if the file could not take it.
    for_book: Option<Label>,
    comparisons: u8,
    /// How often the name has been refused.
    refusals: u32,
    may_replace: bool,
    is_named: bool,
    /// Last, so that the file is closed before it is reported.
    report: Report,
}

impl Commit {
    pub fn start(contents: Arc<Contents>, version: &Version, is_verified: bool, copies: Copies, done: Done) {
        let report = Report { done: Some(done), result: None };
        if !contents.target.context.creating.is_slow() {
            return Self::begin(contents, version, is_verified, copies, report);
        }
        let (runtime, version) = (contents.runtime.clone(), version.clone());
        runtime.spawn_blocking(move || Self::begin(contents, &version, is_verified, copies, report));
    }

    fn begin(contents: Arc<Contents>, version: &Version, is_verified: bool, copies: Copies, report: Report) {
        let (target, written) = (&contents.target, contents.written());
        let checksums = &target.item.checksums;
        let checksums = (!is_verified && !checksums.is_empty()).then(|| hashes::of_checksums(checksums));
        let label = Label { checksums, length: written.end(), ..target.label(Some(version)) };
        let commit = Box::new(Self {
            refusals: 0,
            for_book: target.mark(&contents.file, label, version),
            target: target.clone(),
            contents,
            is_only_copy: !matches!(copies, Copies::Many),
            linked: None,
            refusal: None,
            version: Version { modified: version.modified, ..Version::default() },
            label,
            comparisons: 0,
            may_replace: false,
            is_named: false,
            report,
        });
        if !written.covers(&(0..version.length.unwrap_or(0).max(label.length))) {
            commit.finish(Err(Failure::new(Code::Internal, "A file was about to be saved with a part missing")));
        } else if let Copies::Unsure(failure) = copies {
            commit.keep_aside(failure);
        } else if commit.target.may_meet_file() {
            commit.compare_soon();
        } else {
            commit.proceed();
        }
    }

    fn compare_soon(self: Box<Self>) {
        if self.label.length <= LARGEST_COMPARED_IN_PLACE && !self.target.context.looking.is_slow() {
            return self.compare();
        }
        self.contents.runtime.clone().spawn_blocking(|| self.compare());
    }

    /// Before flushing, which a file that turns out not to be needed is spared.
    fn compare(mut self: Box<Self>) {
        self.comparisons += 1;
        match self.judge_existing() {
            Ok(None) => self.proceed(),
            Ok(Some(saved)) => self.finish(Ok(saved)),
            Err(failure) => self.keep_aside(failure),
        }
    }

    /// It may move on to another name.
    fn judge_existing(&mut self) -> Result<Option<Saved>> {
        let Contents { folder, file, target: own, .. } = &*self.contents;
        self.may_replace = false;
        let Some(existing) = OnDisk::find(&self.target, folder)? else { return Ok(None) };
        if self.refusal.is_some() {
            if self.target.check(existing.open_if_same(file, self.label.length))?.is_some() {
                return Ok(Some(self.target.saved(self.label.length)));
            }
            self.target = own.aside(self.label, &self.version, self.comparisons);
            return Ok(None);
        }
        if existing.is_of_other_run()
            && let Some(other) = self.target.after_other_run()?
        {
            self.target = other;
            return Ok(None);
        }
        let verdict =
            existing.judge_bytes(file, self.label, &self.version, self.for_book.is_none(), self.is_only_copy)?;
        if verdict.is_none() && existing.is_in_the_way() {
            match own.keeps_both() {
                true => self.target = own.next_edition(folder, self.version.modified)?,
                false => self.may_replace = true,
            }
        }
        Ok(verdict)
    }

    /// For a whole file that cannot have its name.
    fn keep_aside(mut self: Box<Self>, failure: Failure) {
        if !self.is_only_copy || self.refusal.is_some() {
            return self.finish(Err(failure));
        }
        self.target = self.contents.target.aside(self.label, &self.version, 0);
        (self.refusal, self.may_replace, self.comparisons) = (Some(failure), false, 0);
        self.compare_soon();
    }

    fn proceed(self: Box<Self>) {
        if self.target.is_contested() {
            label::mark_as_contested(&self.contents.file);
        }
        if self.contents.flushes() {
            let (flusher, runtime) = (self.contents.target.context.flusher.clone(), self.contents.runtime.clone());
            flusher.add(self, &runtime);
        } else if let Some(named) = self.take_name() {
            named.succeed();
        }
    }

    /// Gives itself back if the file now has its name.
    fn take_name(mut self: Box<Self>) -> Option<Box<Self>> {
        self.contents.wait_for_checkpoint();
        match self.contents.check_health().map(|()| self.link_or_rename()) {
            Ok(Ok(())) => {
                self.is_named = true;
                return Some(self);
            }
            Ok(Err(error)) if error.kind() == ErrorKind::AlreadyExists && self.comparisons < MOST_COMPARISONS => {
                self.compare_soon();
            }
            Ok(Err(error)) => self.refused(&error),
            Err(failure) => self.finish(Err(failure)),
        }
        None
    }

    fn refused(mut self: Box<Self>, error: &io::Error) {
        use ErrorKind::{DirectoryNotEmpty, InvalidFilename, IsADirectory, NotADirectory, NotFound};
        let (failure, runtime) = (self.cannot_write(error), self.contents.runtime.clone());
        let is_for_good = failure.fault == Fault::Fatal
            || matches!(error.kind(), DirectoryNotEmpty | InvalidFilename | IsADirectory | NotADirectory | NotFound);
        if !is_for_good && self.refusals < MOST_REFUSALS {
            self.refusals += 1;
            runtime.spawn(async move {
                tokio::time::sleep(FIRST_WAIT * 2u32.pow(self.refusals - 1)).await;
                // The file in the way may have been edited meanwhile, or be another by now.
                tokio::task::spawn_blocking(|| self.compare_again());
            });
        } else if is_for_good && !self.is_only_copy {
            self.finish(Err(failure));
        } else if self.refusal.is_some() {
            runtime.spawn_blocking(|| self.copy_aside(failure));
        } else if self.contents.can_resume && !self.is_only_copy {
            runtime.spawn_blocking(|| self.leave_for_next_run(failure));
        } else {
            self.is_only_copy = true;
            self.keep_aside(failure);
        }
    }

    fn compare_again(mut self: Box<Self>) {
        self.comparisons = 0;
        if self.refusal.is_some() { self.proceed() } else { self.compare() }
    }

    fn leave_for_next_run(self: Box<Self>, mut failure: Failure) {
        if self.contents.checkpoint().is_ok() {
            self.contents.partial.iter().for_each(Partial::release);
            failure.message += ". What was fetched is kept for the next run";
        }
        self.finish(Err(failure));
    }

    /// Where no file can be renamed, one may still be made.
    fn copy_aside(self: Box<Self>, failure: Failure) {
        let (Contents { folder, file, .. }, name) = (&*self.contents, self.target.name());
        let Ok(mut copy) = open_to_write(&folder.dir, name, open_options().write(true).create_new(true)) else {
            return self.leave_hidden(failure);
        };
        let mut original = file;
        let copied = original.rewind().and_then(|()| io::copy(&mut original.take(self.label.length), &mut copy));
        if copied.and_then(|_| system::flush_file(&copy)).and_then(|()| system::flush_folder(&folder.dir)).is_ok() {
            return self.succeed();
        }
        let _ = folder.dir.remove_file(name);
        self.leave_hidden(failure);
    }

    /// For a file that can have no other name either.
    fn leave_hidden(mut self: Box<Self>, failure: Failure) {
        let partial = self.contents.partial.as_ref().or(self.linked.as_ref());
        let path = partial.map(|partial| self.target.beside(partial.abandon()).into());
        let failure = self.refusal.take().unwrap_or(failure);
        self.finish(Err(path.into_iter().fold(failure, Failure::kept_as)));
    }

    /// A new file is noted first, so that no other run finds it without. One that replaces a file is noted last, so
    /// that a crash cannot leave the old file with the new one's label.
    fn link_or_rename(&mut self) -> io::Result<()> {
        let Some(label) = self.for_book else { return self.give_name() };
        let (folder, target) = (self.contents.folder.clone(), self.target.clone());
        let (Folder { dir, book, .. }, note) = (&*folder, Note { label, is_contested: target.is_contested() });
        if self.may_replace {
            return self.give_name().inspect(|()| book.add(dir, target.name(), note));
        }
        book.add(dir, target.name(), note);
        self.give_name().inspect_err(|_| book.take_back(dir, target.name(), note))
    }

    fn give_name(&mut self) -> io::Result<()> {
        let Contents { folder, file, partial, .. } = &*self.contents;
        let name = self.target.name();
        if folder.file_system == FileSystem::Other {
            system::check_close(file)?;
        }
        if self.may_replace
            && let Some(old) = if_found(folder.dir.symlink_metadata(name))?.filter(|old| old.is_file())
        {
            system::copy_permissions(&old, if_possible(folder.open(name))?.as_ref(), file)?;
        }
        // A link cannot replace a file, and a rename can.
        if self.may_replace && partial.is_none() && self.linked.is_none() {
            self.linked = Some(Partial::link(folder, name, file)?);
        }
        match partial.as_ref().or(self.linked.as_ref()) {
            Some(partial) => partial.rename_to(name, self.may_replace),
            None => system::link_unnamed(file, &folder.dir, name),
        }
    }

    fn succeed(self: Box<Self>) {
        let saved = self.target.saved(self.label.length);
        self.finish(Ok(saved));
    }

    fn cannot_write(&self, error: &io::Error) -> Failure {
        self.target.context.folders.cannot_write(&self.target.claim.path, error)
    }

    fn finish(mut self: Box<Self>, result: Result<Saved>) {
        self.contents.remove();
        self.linked.iter().for_each(Partial::release);
        self.report.result = Some(match (self.refusal.take(), result) {
            (None, result) => result,
            (Some(refusal), Err(_)) => Err(refusal),
            (Some(refusal), Ok(Saved { path, .. })) => Err(refusal.kept_as(path.into())),
        });
    }
}

impl Pending for Commit {
    fn file(&self) -> &File {
        &self.contents.file
    }

    fn folder(&self) -> &Folder {
        &self.contents.folder
    }

    fn is_named(&self) -> bool {
        self.is_named
    }

    fn after_flush(self: Box<Self>, result: std::result::Result<(), &io::Error>) -> Option<Box<dyn Pending>> {
        match result {
            Err(error) => {
                let failure = self.cannot_write(error);
                self.finish(Err(failure));
            }
            Ok(()) if self.is_named => self.succeed(),
            Ok(()) => return Some(self.take_name()?),
        }
        None
    }
}
