//! Takes a file off its server, once it has been saved.

use std::sync::Arc;
use std::time::{Instant, SystemTime};

use super::relocation::Relocation;
use crate::engine::request::link::{Flow, Link, Stop, without_secrets};
use crate::model::{Code, Failure, Fault, Result, Version};
use crate::source::{Editor, quote};
use crate::store::{Directory, dated_name, off_thread};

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
    /// A copy that was found to be there already, which whoever wrote it may not have flushed.
    pub unflushed: Option<(Arc<Directory>, String)>,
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
    pub async fn run(&self, link: &mut Link<'_>, disposal: &Disposal) -> Flow<Option<String>> {
        let editor = link.session.editor().ok_or_else(|| kept("Its protocol cannot remove a file"))?;
        let Taken { length: Some(_), modified: Some(modified), since } = self.taken else {
            return Err(kept("The server does not tell its size and time, so a change would go unseen").into());
        };
        if let Some(wait) = link.rules.stillness.still_for.checked_sub(since.elapsed()).filter(|it| !it.is_zero()) {
            return Err(Stop::Deferred(wait));
        }
        if let Some((directory, path)) = self.unflushed.clone() {
            off_thread(move || directory.make_durable(&path)).await.map_err(|failure| kept(failure.message))?;
        }
        let path = editor.path_of(link.url()?)?;
        let target = match disposal {
            Disposal::Remove => None,
            Disposal::MoveTo(folder) => {
                Some(free_name(link, editor, folder.target_of(&path, self.depth), modified).await?)
            }
        };
        if !self.is_still_there(link).await? {
            return Ok(None);
        }
        let shown = without_secrets(link.url()?);
        link.supervisor.trace(&|| format!("{} {shown}", if target.is_some() { "Moving" } else { "Removing" }));
        link.supervisor.permit().await;
        match &target {
            None => editor.remove(&path).await,
            Some(target) => rename(link, editor, &path, target).await,
        }
        .map_err(as_final)?;
        Ok(target.map(|target| String::from_utf8_lossy(&target).into()))
    }

    /// The last look. It fails unless the file is gone, or is the very one that was taken.
    async fn is_still_there(&self, link: &mut Link<'_>) -> Flow<bool> {
        link.route = Default::default();
        match link.describe(true).await {
            Ok(Some(now)) if (now.length, now.modified) == (self.taken.length, self.taken.modified) => Ok(true),
            Ok(_) => Err(kept("It has changed since it was fetched").into()),
            Err(Stop::Failed(failure)) if failure.is_gone() => Ok(false),
            Err(stop) => Err(stop),
        }
    }
}

/// `path`, or if a file has that, one with the time of ours in it.
async fn free_name(link: &Link<'_>, editor: &dyn Editor, path: Vec<u8>, time: SystemTime) -> Result<Vec<u8>> {
    let (folder, name) = path.split_at(path.iter().rposition(|byte| *byte == b'/').map_or(0, |at| at + 1));
    let dated = [time, SystemTime::now()].map(|time| dated_name(&String::from_utf8_lossy(name), time));
    for name in std::iter::once(name).chain(dated.iter().map(String::as_bytes)) {
        let candidate = [folder, name].concat();
        link.supervisor.permit().await;
        if !editor.has_file(&candidate).await? {
            return Ok(candidate);
        }
    }
    Err(kept(format!("The server has a file {:?} already", quote(&path))))
}

/// Folders are made only once a rename has been refused, since mostly they are there.
async fn rename(link: &Link<'_>, editor: &dyn Editor, from: &[u8], to: &[u8]) -> Result<()> {
    match editor.rename(from, to).await {
        Err(failure) if failure.status.is_some() => {}
        result => return result,
    }
    for end in (1..to.len()).filter(|at| to[*at] == b'/') {
        link.supervisor.permit().await;
        // It may be there, and if it cannot be made, the rename says so.
        editor.make_folder(&to[..end]).await.err().filter(|failure| failure.status.is_none()).map_or(Ok(()), Err)?;
    }
    link.supervisor.permit().await;
    editor.rename(from, to).await
}
