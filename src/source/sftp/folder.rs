//! Lists a folder.

use std::collections::VecDeque;
use std::time::SystemTime;

use futures::{StreamExt, TryStreamExt, stream};

use super::attributes::{Attributes, Kind};
use super::channel::{Channel, Handle};
use super::failures::{NO_SUCH_FILE, PERMISSION_DENIED};
use super::packet::Request;
use super::path;
use crate::model::{Code, Failure, Result, Version};
use crate::source::{Entry, EntryKind};

/// OpenSSH gives 100 names for each, so up to 700 take one round trip, with the answer that says "no more".
const FIRST_READS: usize = 8;
const MOST_READS: usize = 64;
const LINKS_AT_ONCE: usize = 256;
const LARGEST_LISTING: usize = 256 << 20;

pub async fn entries(folder: Handle, path: &[u8], now: SystemTime) -> Result<Vec<Entry>> {
    let channel = folder.channel.clone();
    let mut names = read_names(folder).await?;
    if names.is_empty() {
        // OpenSSH leaves out what it cannot stat, so a folder that may be read but not entered looks empty.
        let inside = channel.send(Request::Stat(&path::join(path, b"."))).answer().await.attributes();
        inside.err().filter(|failure| failure.status == Some(PERMISSION_DENIED)).map_or(Ok(()), Err)?;
    }
    names.retain(|(name, _)| !matches!(&name[..], b"" | b"." | b".."));
    // A server that starts over when it is asked past the end gives names twice.
    names.sort_by(|(one, _), (other, _)| one.cmp(other));
    names.dedup_by(|(one, _), (other, _)| one == other);

    let (mut entries, mut links) = (Vec::with_capacity(names.len()), Vec::new());
    for (name, attributes) in names {
        match attributes.kind {
            Some(Kind::File) => entries.push(Entry { name, kind: EntryKind::File(attributes.version(now)) }),
            Some(Kind::Folder) => entries.push(Entry { name, kind: EntryKind::Folder { is_link: false } }),
            Some(Kind::Link) | None => links.push(name),
            Some(Kind::Special) => {}
        }
    }
    let mut followed = stream::iter(links).map(|name| follow(&channel, path, name, now)).buffered(LINKS_AT_ONCE);
    while let Some(entry) = followed.try_next().await? {
        entries.extend(entry);
    }
    Ok(entries)
}

async fn read_names(folder: Handle) -> Result<Vec<(Vec<u8>, Attributes)>> {
    let ask = || folder.channel.send(Request::ReadFolder(&folder.id));
    let mut asked: VecDeque<_> = (0..FIRST_READS).map(|_| ask()).collect();
    let (mut names, mut size, mut answers, mut has_ended) = (Vec::new(), 0, 0, false);
    while let Some(pending) = asked.pop_front() {
        // Reads that were sent after the last may be refused. They may also have been served before it.
        let more = match pending.answer().await.names() {
            Err(refusal) if has_ended && refusal.status.is_some() => continue,
            more => more?,
        };
        has_ended |= more.is_empty();
        size += more.iter().map(|entry| size_of_val(entry) + entry.0.len()).sum::<usize>();
        if size > LARGEST_LISTING {
            return Err(Failure::new(Code::TooLarge, "The folder's listing is larger than 256 MiB"));
        }
        names.extend(more);
        answers += 1;
        // A folder that ends within the first reads waits for no others.
        if !has_ended && answers >= FIRST_READS {
            asked.extend((asked.len()..MOST_READS.min(answers * 4)).map(|_| ask()));
        }
    }
    Ok(names)
}

/// `None` for a link that leads nowhere, or to neither a file nor a folder.
async fn follow(channel: &Channel, folder: &[u8], name: Vec<u8>, now: SystemTime) -> Result<Option<Entry>> {
    // Downloading it then fails and says why, so nothing is left out in silence.
    let unknown = EntryKind::File(Version::default());
    let path = path::join(folder, &name);
    if path.len() > path::LONGEST || path.contains(&0) {
        return Ok(Some(Entry { name, kind: unknown }));
    }
    let kind = match channel.send(Request::Stat(&path)).answer().await.attributes() {
        Ok(target) => match target.kind {
            Some(Kind::File) | None => EntryKind::File(target.version(now)),
            Some(Kind::Folder) => EntryKind::Folder { is_link: true },
            Some(Kind::Link) => unknown,
            Some(Kind::Special) => return Ok(None),
        },
        Err(failure) => match failure.status {
            Some(NO_SUCH_FILE) => return Ok(None),
            Some(_) => unknown,
            None => return Err(failure),
        },
    };
    Ok(Some(Entry { name, kind }))
}
