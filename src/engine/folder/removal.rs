//! Takes a file off its server, once it has been saved.

use std::sync::Arc;
use std::time::{Instant, SystemTime};

use super::inbox::{Claim, split_name};
use super::relocation::Relocation;
use crate::engine::request::link::{Flow, Link, Stop, without_secrets};
use crate::model::{Code, Failure, Fault, Result, Version};
use crate::source::{Editor, ListingBudget, quote};
use crate::store::{Directory, Saved, Status, dated_name, off_thread};

pub enum Disposal {
    Remove,
    MoveTo(Relocation),
}

/// The state of a file that was handed on, and since when the server has been seen to have that.
#[derive(Clone, Copy)]
pub struct Taken {
    length: Option<u64>,
    modified: Option<SystemTime>,
    since: Instant,
}

impl Taken {
    pub fn new(version: &Version, since: Instant) -> Self {
        Self { length: version.length, modified: version.modified, since }
    }
}

pub struct Removal {
    pub taken: Taken,
    pub depth: u16,
    /// Unless the user's own `save` has the file.
    pub copy: Option<(Arc<Directory>, Saved)>,
}

fn kept(reason: impl Into<String>) -> Failure {
    Failure::new(Code::NotRemoved, reason)
}

/// That a server will not change a file says nothing of its health.
fn as_final(failure: Failure) -> Failure {
    let is_refusal = failure.status.is_some() && !matches!(failure.fault, Fault::Busy { .. });
    if is_refusal { failure.with_fault(Fault::Permanent) } else { failure }
}

impl Removal {
    /// Returns where the file was moved to, if it was.
    pub async fn run(&self, link: &mut Link<'_>, disposal: &Disposal, budget: &ListingBudget) -> Flow<Option<String>> {
        let editor = link.session.editor().ok_or_else(|| kept("Its protocol cannot remove a file"))?;
        let Taken { length: Some(_), modified: Some(modified), since } = self.taken else {
            return Err(kept("The server does not tell its size and time, so a change would go unseen").into());
        };
        if let Some(wait) = link.rules.stillness.still_for.checked_sub(since.elapsed()).filter(|it| !it.is_zero()) {
            return Err(Stop::Deferred(wait));
        }
        // One that was there already may not have been flushed by whoever wrote it.
        let old_copy = self.copy.clone().filter(|(_, saved)| saved.status == Status::Unchanged);
        if let Some((directory, Saved { path, .. })) = old_copy.clone() {
            off_thread(move || directory.make_durable(&path)).await.map_err(|failure| kept(failure.message))?;
        }
        if let Some((directory, Saved { path, .. })) = self.copy.clone() {
            off_thread(move || directory.hand_over(&path)).await.map_err(|failure| kept(failure.message))?;
        }
        let path = editor.path_of(link.url()?)?;
        let target = match disposal {
            Disposal::Remove => None,
            Disposal::MoveTo(folder) => {
                Some(free_name(link, editor, folder.target_of(&path, self.depth), modified).await?)
            }
        };
        let target = target.as_ref().map(|claim| &claim.path[..]);
        let shown = without_secrets(link.url()?);
        // Folders are made only once a rename has been refused, since mostly they are there.
        let mut folders_to_make = target;
        loop {
            // First, so that no wait comes between the look and the change.
            link.supervisor.permit().await;
            let backdated = match old_copy.clone() {
                Some((directory, saved)) => {
                    Some(off_thread(move || directory.backdate(&saved.path)).await.map_err(|it| kept(it.message))?)
                }
                None => None,
            };
            if !self.is_still_there(link, &path, budget).await? {
                return Ok(None);
            }
            if backdated.is_some_and(|copy| !copy.holds()) {
                return Err(kept("Its copy's time cannot be set, so the two may be one file").into());
            }
            link.supervisor.trace(&|| format!("{} {shown}", if target.is_some() { "Moving" } else { "Removing" }));
            let result = match target {
                None => editor.remove(&path).await,
                Some(target) => editor.rename(&path, target).await,
            };
            match (result, folders_to_make.take()) {
                (Ok(()), _) => return Ok(target.map(|target| String::from_utf8_lossy(target).into())),
                (Err(Failure { status: Some(_), .. }), Some(target)) => make_folders(link, editor, target).await?,
                (Err(failure), _) => return Err(as_final(failure).into()),
            }
        }
    }

    /// The last look. It fails unless the file is gone, or is the very one that was taken.
    async fn is_still_there(&self, link: &mut Link<'_>, path: &[u8], budget: &ListingBudget) -> Flow<bool> {
        let now = match link.stat_again().await {
            Ok(Some(now)) => now,
            Err(Stop::Failed(failure)) if !failure.is_gone() => return Err(failure.into()),
            // A refusal may mean a lock or a denial as well, and opening the file could take it from a mailbox.
            _ if link.address.inbox.was_missing(path, self.taken.since) => return Ok(false),
            _ => {
                let asked_at = Instant::now();
                let listing = link.list_parent(budget).await.map_err(as_final)?;
                link.address.inbox.saw(path, &listing, asked_at);
                match listing.entries.iter().find(|entry| entry.name == split_name(path).1) {
                    Some(entry) => entry.kind.version().cloned().unwrap_or_default(),
                    None => return listing.shortfall.map_or(Ok(false), |failure| Err(failure.into())),
                }
            }
        };
        match (now.length, now.modified) == (self.taken.length, self.taken.modified) {
            true => Ok(true),
            false => {
                Err(kept("It has changed since it was fetched, is no longer described, or is the saved file itself")
                    .into())
            }
        }
    }
}

/// `path`, or if a file has that, one with the time of ours in it.
async fn free_name<'a>(link: &Link<'a>, editor: &dyn Editor, path: Vec<u8>, time: SystemTime) -> Result<Claim<'a>> {
    let (folder, name) = split_name(&path);
    let dated = [time, SystemTime::now()].map(|time| dated_name(&String::from_utf8_lossy(name), time));
    for name in std::iter::once(name).chain(dated.iter().map(String::as_bytes)) {
        let Some(claim) = link.address.inbox.claim([folder, name].concat()) else { continue };
        link.supervisor.permit().await;
        if !editor.has_file(&claim.path).await? {
            return Ok(claim);
        }
    }
    Err(kept(format!("The server has a file {:?} already", quote(&path))))
}

async fn make_folders(link: &Link<'_>, editor: &dyn Editor, to: &[u8]) -> Result<()> {
    for end in (1..to.len()).filter(|at| to[*at] == b'/') {
        link.supervisor.permit().await;
        // It may be there, and if it cannot be made, the rename says so.
        editor.make_folder(&to[..end]).await.err().filter(|failure| failure.status.is_none()).map_or(Ok(()), Err)?;
    }
    Ok(())
}
