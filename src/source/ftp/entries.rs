//! Makes entries of a listing's lines, and asks the server for what those leave open.

use std::time::SystemTime;

use super::command::{self, Command};
use super::connection::Connection;
use super::file::version_commands;
use super::listing::{Kind, Line};
use super::time::{self, Listed, Zone};
use crate::model::Result;
use crate::source::{Entry, EntryKind};

/// Few enough for their commands to fit in the sockets' buffers.
const LINKS_AT_ONCE: usize = 32;

impl Connection {
    /// `folder` is the working folder.
    pub async fn entries(&mut self, folder: &[u8], lines: Vec<Line>) -> Result<Vec<Entry>> {
        let now = SystemTime::now();
        let zone = self.zone(&lines, now).await?;
        let (mut entries, mut links) = (Vec::with_capacity(lines.len()), Vec::new());
        for Line { name, kind } in lines {
            match kind {
                Kind::Folder => entries.push(Entry { name, kind: EntryKind::Folder { is_link: false } }),
                Kind::File { length, time } => {
                    entries.push(Entry { name, kind: EntryKind::File(time::listed_version(length, time, zone, now)) });
                }
                Kind::Link if command::fits_on_a_line(&name) => links.push(name),
                // Asking for it fails, and says why.
                Kind::Link => entries.push(Entry { name, kind: EntryKind::File(Default::default()) }),
            }
        }
        for names in links.chunks(LINKS_AT_ONCE) {
            entries.extend(self.follow(folder, names).await?);
        }
        Ok(entries)
    }

    /// LIST gives the server's local time. If that leaves it open whether a file has settled, one MDTM tells.
    async fn zone(&mut self, lines: &[Line], now: SystemTime) -> Result<Zone> {
        let doubtful = lines.iter().filter_map(|Line { name, kind }| match *kind {
            Kind::File { time: Some(listed @ Listed::Minute(time)), .. } if !listed.has_settled(None, now) => {
                Some((time, Command::with("MDTM", &[b"./", &name[..]].concat()).ok()?))
            }
            _ => None,
        });
        // The newest, in case the clocks have been put forward or back since the others.
        let Some((listed, command)) = doubtful.max_by_key(|(time, _)| *time) else { return Ok(None) };
        self.settle().await;
        let exact = self.ask(&command).await?.value().and_then(time::parse_exact);
        Ok(exact.and_then(|exact| time::zone(listed, exact)))
    }

    /// A link is to a folder if CWD takes it. One that leads nowhere is left out.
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
                550 if can_enter && entered.code == 550 && !date.is_done() => continue,
                _ => EntryKind::File(self.version(size, date)?),
            };
            entries.push(Entry { name: name.clone(), kind });
        }
        Ok(entries)
    }
}
