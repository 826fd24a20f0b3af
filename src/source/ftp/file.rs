//! Asks for a file, or for its version.

use std::time::SystemTime;

use bytes::Bytes;

use super::command::Command;
use super::connection::FtpConnection;
use super::data::{Data, Expected, Piece};
use super::reply::Reply;
use super::time::{self, Listed, Present, number};
use crate::model::{Failure, Fault, Result, Version};
use crate::source::Part;

pub struct Download {
    pub version: Version,
    pub start: u64,
    /// The first bytes and the rest, unless there are none.
    pub bytes: Option<(Bytes, Data)>,
}

pub fn version_commands(path: &[u8]) -> Result<Vec<Command>> {
    Ok(vec![Command::with("SIZE", path)?, Command::with("MDTM", path)?])
}

impl FtpConnection {
    /// From the replies to `version_commands`.
    pub fn version(&mut self, size: &Reply, date: &Reply) -> Result<Version> {
        let (length, modified) = (size.value().and_then(number), date.time());
        let are_swapped = size.time().is_some() && modified.is_none() || size.wants_more() || date.wants_more();
        if are_swapped && self.server.pipelines() {
            return Err(self.garbled());
        }
        let present = Present { now: SystemTime::now(), zone: self.server.zone(), latest: None };
        Ok(time::version(length, modified.map(Listed::Exact), present))
    }

    pub async fn stat(&mut self, path: &[u8]) -> Result<Option<Version>> {
        let replies = self.ask_all(&version_commands(&self.locate(path))?).await?;
        Ok(Some(self.version(&replies[0], &replies[1])?).filter(|version| *version != Version::default()))
    }

    /// `None` if the file is no longer of the part's version. The transfer has then been dropped.
    pub async fn download(
        &mut self,
        path: &[u8],
        part: Option<Part<'_>>,
        ignores_size: bool,
    ) -> Result<Option<Download>> {
        let path = self.locate(path);
        let offset = part.map_or(0, |part| part.start);
        let mut leading = version_commands(&path)?;
        if offset > 0 || self.has_offset {
            leading.push(Command::with("REST", offset.to_string().as_bytes())?);
            self.has_offset = true;
        }
        let check = (!ignores_size).then(|| Command::with("MDTM", &path)).transpose()?;
        let (replies, opening) = self.request(&leading, Command::with("RETR", &path)?, check).await?;
        let version = self.version(&replies[0], &replies[1])?;
        let start = if replies.get(2).is_some_and(|rest| !rest.is_refusal()) { offset } else { 0 };
        if start != offset {
            self.server.known.lock().refuses_rest = true;
        }
        if start > 0 && part.is_some_and(|part| !part.of.is_same_as(&version)) {
            return Ok(None);
        }
        let expected =
            Expected { length: version.length.map(|length| length.saturating_sub(start)), time: replies[1].time() };
        let data = Data::start(self, opening, if ignores_size { Expected::default() } else { expected }).await;
        let mut data = data.map_err(|failure| self.judge_refusal(failure, &version, offset))?;
        self.has_offset = false;
        // Until the first bytes are here, a failure may be the connection's, and the session can still start over.
        let bytes = match data.next(self).await? {
            Piece::Bytes(first) => Some((first, data)),
            Piece::End(_) => None,
        };
        Ok(Some(Download { version, start, bytes }))
    }

    fn judge_refusal(&mut self, failure: Failure, version: &Version, offset: u64) -> Failure {
        let is_there = version.length.is_some();
        // A server that refuses restarts may refuse the one from 0 too, which a new connection does not need.
        self.was_too_bold |= is_there && self.has_offset && offset == 0;
        match failure.fault {
            // The code of a missing file is also that of a full server.
            Fault::Permanent if failure.status.is_some() && (is_there || failure.status == Some(530)) => {
                failure.with_fault(Fault::Denied)
            }
            _ => failure,
        }
    }
}
