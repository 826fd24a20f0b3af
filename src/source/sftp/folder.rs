//! Lists a folder.

use std::collections::VecDeque;
use std::time::SystemTime;

use futures::{StreamExt, TryStreamExt, stream};

use super::attributes::{Attributes, Kind};
use super::channel::{Channel, Handle};
use super::failures::{NO_SUCH_FILE, PERMISSION_DENIED};
use super::packet::Request;
use super::path;
use crate::model::{Failure, Fault, Result, Version};
use crate::source::{Entry, EntryKind, Listing, ListingBudget};

/// OpenSSH gives 100 names for each, so up to 700 take one round trip, with the answer that says "no more".
const FIRST_READS: usize = 8;
const MOST_READS: usize = 64;
const LINKS_AT_ONCE: usize = 256;
const LARGEST_LISTING: usize = 256 << 20;

type Names = Vec<(Vec<u8>, Attributes)>;

pub async fn list(folder: Handle, path: &[u8], now: SystemTime, budget: &ListingBudget) -> Result<Listing> {
    let channel = folder.channel.clone();
    let (mut names, shortfall) = read_names(folder, budget).await?;
    if names.is_empty() {
        // OpenSSH leaves out what it cannot stat, so a folder that may be read but not entered looks empty.
        let inside = channel.send(Request::Stat(&path::join(path, b"."))).answer().await.attributes();
        inside.err().filter(|failure| failure.status == Some(PERMISSION_DENIED)).map_or(Ok(()), Err)?;
    }
    names.retain(|(name, _)| !matches!(&name[..], b"" | b"." | b".."));
    let latest = names.iter().filter_map(|(_, attributes)| attributes.version(now).modified).max();

    let (mut entries, mut links) = (Vec::with_capacity(names.len()), Vec::new());
    for (name, attributes) in names {
        match attributes.kind {
            Some(Kind::File) => entries.push(Entry { name, kind: EntryKind::File(attributes.version(now)) }),
            Some(Kind::Folder) => entries.push(Entry { name, kind: EntryKind::Folder { is_link: false } }),
            Some(Kind::Link) | None => links.push((name, attributes)),
            Some(Kind::Special) => entries.push(Entry { name, kind: EntryKind::Special }),
        }
    }
    let follow = |(name, listed)| follow(&channel, path, name, listed, now);
    let mut followed = stream::iter(links).map(follow).buffered(LINKS_AT_ONCE);
    while let Some(entry) = followed.try_next().await? {
        entries.push(entry);
    }
    Ok(Listing { real_path: None, entries, latest, shortfall })
}

/// Also gives the refusal that cut them short for good, if one did.
async fn read_names(folder: Handle, budget: &ListingBudget) -> Result<(Names, Option<Failure>)> {
    let ask = || folder.channel.send(Request::ReadFolder(&folder.id));
    let mut asked: VecDeque<_> = (0..FIRST_READS).map(|_| ask()).collect();
    let (mut names, mut allowance, mut answers, mut has_ended) = (Vec::new(), budget.allowance(), 0, false);
    while let Some(pending) = asked.pop_front() {
        // Reads that were sent after the last may be refused. They may also have been served before it.
        let more = match pending.answer().await.names() {
            Err(refusal) if has_ended && refusal.status.is_some() => continue,
            Err(refusal) if refusal.fault == Fault::Permanent && !names.is_empty() => {
                let message = format!("The server did not list all of the folder. {}", refusal.message);
                return Ok((names, Some(Failure { message, ..refusal })));
            }
            more => more?,
        };
        has_ended |= more.is_empty();
        allowance.grow(more.iter().map(|entry| size_of_val(entry) + entry.0.len()).sum(), LARGEST_LISTING).await?;
        names.extend(more);
        answers += 1;
        // A folder that ends within the first reads waits for no others.
        if !has_ended && answers >= FIRST_READS {
            asked.extend((asked.len()..MOST_READS.min(answers * 4)).map(|_| ask()));
        }
    }
    Ok((names, None))
}

/// For a link, or an entry whose kind the listing does not tell.
async fn follow(channel: &Channel, folder: &[u8], name: Vec<u8>, listed: Attributes, now: SystemTime) -> Result<Entry> {
    let is_link = listed.kind == Some(Kind::Link);
    // Downloading it then fails and says why, so nothing is left out in silence.
    let unknown = EntryKind::File(if is_link { Version::default() } else { listed.version(now) });
    let path = path::join(folder, &name);
    if path.len() > path::LONGEST || path.contains(&0) {
        return Ok(Entry { name, kind: unknown });
    }
    let kind = match channel.send(Request::Stat(&path)).answer().await.attributes() {
        Ok(target) => match target.kind {
            Some(Kind::File) | None => EntryKind::File(target.version(now)),
            Some(Kind::Folder) => EntryKind::Folder { is_link: true },
            Some(Kind::Link) => unknown,
            Some(Kind::Special) => EntryKind::Special,
        },
        Err(failure) => match failure.status {
            Some(NO_SUCH_FILE) if is_link => EntryKind::DeadLink,
            Some(_) => unknown,
            None => return Err(failure),
        },
    };
    Ok(Entry { name, kind })
}
