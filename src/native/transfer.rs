//! One file from socket to disk: whether to fetch it at all, and from which byte.

use std::sync::Arc;

use url::Url;

use crate::directory::{Draft, Folder, Found, Place, Resume, Root, Stamp, Target};
use crate::failure::{Code, Result};
use crate::http::{Connection, Part, Response, Version};
use crate::pool::Fault;

/// Up to this size, fetching a file again costs less than the record that resuming needs.
const LARGEST_UNRESUMED: u64 = 1024 * 1024;
const LARGE_CHUNK: usize = 128 * 1024;

pub struct Transferrer {
    connection: Connection,
    folder: Arc<Folder>,
    root: Option<Arc<Root>>,
}

impl Transferrer {
    pub fn new(connection: Connection, folder: Arc<Folder>) -> Self {
        Self { connection, folder, root: None }
    }

    pub async fn transfer(&mut self, target: &Arc<Target>) -> Result<()> {
        let url = target.spec.source.http_url()?;
        let root = match &self.root {
            Some(root) => root,
            None => self.root.insert(Root::open(&self.folder)?),
        };
        let place = Place::new(root.clone(), target.clone());
        let (found, leftover) = place.survey().await?;
        let is_done = match &found {
            Found::Nothing => false,
            Found::Done => true,
            // Rare, and boxed so that every transfer's future stays small.
            Found::Unverified(file) => Box::pin(self.connection.head(url))
                .await?
                .is_some_and(|version| version.length == Some(file.length) && stamp(url, &version).is_on(file)),
        };
        if is_done {
            if let Some(draft) = leftover {
                draft.discard();
            }
            return Ok(());
        }

        let response = match leftover {
            Some(draft) => match Box::pin(self.resume(url, draft)).await? {
                Resumed::Finished => return Ok(()),
                Resumed::StartOver(response) => response,
            },
            None => None,
        };
        let response = match response {
            Some(response) => response,
            None => self.connection.get(url).await?,
        };
        let version = response.version();
        if let (Found::Unverified(file), Some(length)) = (&found, version.length)
            && length != file.length
            && !place.may_replace()?
        {
            return Ok(());
        }
        let resume = (version.validator.as_ref())
            .filter(|_| version.length.is_none_or(|length| length > LARGEST_UNRESUMED))
            .map(|validator| Resume { validator: validator.clone(), length: version.length });
        pour(url, response, place.draft(resume).await?).await
    }

    async fn resume(&mut self, url: &Url, mut draft: Draft) -> Result<Resumed> {
        let Some((from, Resume { validator, length })) = draft.resume_point() else {
            draft.discard();
            return Ok(Resumed::StartOver(None));
        };
        // Reading a large partial file takes a while, so do it before the server is waiting.
        draft.resume_at(from).await?;
        let response = match self.connection.get_rest(url, from, &validator, length).await {
            Ok(Part::Rest(response)) => {
                return match pour(url, response, draft).await {
                    // The part from before may be the damaged one.
                    Err(failure) if failure.code == Code::Checksum => Ok(Resumed::StartOver(None)),
                    result => result.map(|()| Resumed::Finished),
                };
            }
            Ok(Part::Whole(response)) => Some(response),
            Ok(Part::Unusable) => None,
            // The file is gone, or the server cannot cope with ranges. A plain request tells which.
            Err(failure)
                if failure.fault == Fault::Permanent && matches!(failure.status, Some(400 | 404 | 410 | 501)) =>
            {
                None
            }
            Err(failure) => return Err(failure),
        };
        draft.discard();
        Ok(Resumed::StartOver(response))
    }
}

#[expect(clippy::large_enum_variant, reason = "it is matched as soon as it is returned")]
enum Resumed {
    Finished,
    /// With the whole file, if the server has already begun to send it.
    StartOver(Option<Response>),
}

fn stamp(url: &Url, version: &Version) -> Stamp {
    Stamp::new(url.as_str(), version.validator.as_deref(), version.modified)
}

async fn pour(url: &Url, mut response: Response, mut draft: Draft) -> Result<()> {
    draft.expect(response.version().length.unwrap_or(0));
    while let Some(chunk) = response.chunk().await? {
        draft.write(&chunk)?;
        if chunk.len() >= LARGE_CHUNK {
            // A fast transfer would otherwise keep its thread from the other connections for a long while.
            tokio::task::yield_now().await;
        }
    }
    draft.publish(Some(stamp(url, response.version()))).await
}
