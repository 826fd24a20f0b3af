//! Makes entries of a listing's lines, and asks the server for what those leave open.

use std::time::SystemTime;

use super::command::{self, Command};
use super::connection::FtpConnection;
use super::file::version_commands;
use super::listing::{Kind, Line};
use super::time::{self, Listed, Present};
use crate::model::Result;
use crate::source::{Entry, EntryKind, Listing};

/// Few enough for their commands to fit in the sockets' buffers.
const LINKS_AT_ONCE: usize = 32;

impl FtpConnection {
    /// `folder` is the working folder, and `now` is from before the server was asked.
    pub async fn entries(&mut self, folder: &[u8], lines: Vec<Line>, now: SystemTime) -> Result<Listing> {
        let newest = lines.iter().filter_map(|line| line.time).max_by_key(|time| time.start());
        let present = Present { now, zone: self.server.zone(), latest: newest.map(Listed::start) };
        // LIST may keep a zone that is ahead of MDTM's, so its times in the future show nothing.
        let times =
            lines.iter().filter_map(|line| line.time).map(|time| (SystemTime::from(time.start().and_utc()), time));
        let latest = times.filter(|(at, time)| *at <= now || matches!(time, Listed::Exact(_))).map(|(at, _)| at).max();
        let (mut entries, mut links) = (Vec::with_capacity(lines.len()), Vec::new());
        for Line { name, kind, time } in lines {
            match kind {
                Kind::Here => {}
                Kind::Special => entries.push(Entry { name, kind: EntryKind::Special }),
                Kind::Folder => entries.push(Entry { name, kind: EntryKind::Folder { is_link: false } }),
                Kind::File { length } => {
                    let version = time::version(length, time, present);
                    let kind = match version.modified.filter(|_| !matches!(time, Some(Listed::Exact(_)))) {
                        Some(time) => EntryKind::RoughlyDated(version, time),
                        None => EntryKind::File(version),
                    };
                    entries.push(Entry { name, kind });
                }
                Kind::Link if command::fits_on_a_line(&name) => links.push(name),
                // Asking for it fails, and says why.
                Kind::Link => entries.push(Entry { name, kind: EntryKind::File(Default::default()) }),
            }
        }
        for names in links.chunks(LINKS_AT_ONCE) {
            entries.extend(self.follow(folder, names).await?);
        }
        Ok(Listing { real_path: None, entries, latest, shortfall: None })
    }

    /// A link is to a folder if CWD takes it.
    async fn follow(&mut self, folder: &[u8], names: &[Vec<u8>]) -> Result<Vec<Entry>> {
        // Without absolute paths there is no way back from a CWD, so every link counts as a file.
        let can_enter = folder.starts_with(b"/");
        let mut commands = Vec::new();
        for name in names {
            let path = if can_enter { command::join(folder, name) } else { name.clone() };
            commands.extend(version_commands(&path)?);
            commands.push(if can_enter { Command::with("CWD", &path)? } else { Command::new("NOOP") });
        }
        self.settle().await;
        let replies = self.ask_all(&commands).await?;
        let mut entries = Vec::new();
        for (name, [size, date, entered]) in names.iter().zip(replies.as_chunks().0) {
            let kind = match size.code {
                _ if can_enter && entered.is_done() => EntryKind::Folder { is_link: true },
                550 if can_enter && entered.code == 550 && !date.is_done() => EntryKind::DeadLink,
                _ => EntryKind::File(self.version(size, date)?),
            };
            entries.push(Entry { name: name.clone(), kind });
        }
        Ok(entries)
    }
}
