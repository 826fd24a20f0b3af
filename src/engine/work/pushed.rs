//! Contents that the host has, on their way to the directory.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use http::HeaderMap;
use tokio::runtime::Handle;
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinHandle;
use url::Url;

use super::task::{Listed, Role, Task};
use crate::engine::file::assembly::Assembly;
use crate::engine::file::transfer::{Fetched, Origin, Transfer, settle_off_thread};
use crate::engine::request::bounds::bound;
use crate::engine::request::link::{Flow, Stop};
use crate::engine::request::meter::Meter;
use crate::engine::threads;
use crate::model::{Code, Failure, Item, Result, Version};
use crate::source::{Body, Content, Part, Request, Unpaced, open_foreign_answer};
use crate::store::{Directory, Saved};

/// In pieces.
const BACKLOG: usize = 8;

/// Where the contents come from, if that is an HTTP response.
pub struct Answer {
    pub url: Url,
    pub headers: HeaderMap,
}

/// Dropped before `finish`, it leaves nothing behind.
pub struct PushedFile {
    pub thread: Handle,
    /// `None` ends the file. It closes early if the rest is not needed, or cannot be written.
    pub pieces: mpsc::Sender<Option<Bytes>>,
    saved: JoinHandle<Result<Saved>>,
}

impl PushedFile {
    /// For a `save` that is called by hand, where each call is a list of its own.
    pub fn by_hand(directory: &Arc<Directory>, listed: Result<Listed>, answer: Option<Answer>) -> io::Result<Self> {
        let claim = |Listed { item, .. }| {
            let mut task = Task::new(item, Role::default());
            let claimed = directory.claim(&task.item)?;
            task.file.get_mut().destination = Some(claimed.map_or_else(|| directory.claim_at_last(&task.item), Ok)?);
            Ok(Arc::new(task))
        };
        Self::start(listed.and_then(claim), answer, Arc::default(), None, true)
    }

    pub fn start(
        task: Result<Arc<Task>>,
        answer: Option<Answer>,
        meter: Arc<Meter>,
        largest: Option<u64>,
        is_unjudged: bool,
    ) -> io::Result<Self> {
        let (thread, (pieces, receiver)) = (threads::worker()?, mpsc::channel(BACKLOG));
        let saved = thread.spawn(async move {
            let task = task?;
            task.state.lock().meter = Some(meter.clone());
            let pushed = Pushed { item: &task.item, pieces: Some(Pieces(receiver)), answer, largest };
            save(&task, &meter, pushed, is_unjudged).await.inspect(|saved| meter.totals.count(saved.status))
        });
        Ok(Self { thread, pieces, saved })
    }

    /// Without `is_whole`, it only waits for what was written to be removed.
    pub async fn finish(self, is_whole: bool) -> Result<Saved> {
        if is_whole {
            let _ = self.pieces.send(None).await;
        }
        drop(self.pieces);
        self.saved.await.unwrap_or_else(|_| Err(broken_off()))
    }
}

fn broken_off() -> Failure {
    Failure::new(Code::Internal, "Saving a file was broken off")
}

async fn save(task: &Task, meter: &Arc<Meter>, mut pushed: Pushed<'_>, is_unjudged: bool) -> Result<Saved> {
    let destination = task.file.lock().destination.clone().ok_or_else(broken_off)?;
    if is_unjudged && let Some(saved) = settle_off_thread(&destination).await? {
        return Ok(saved);
    }
    let mut transfer = Transfer::new(&task.item, &task.file, meter, false);
    match transfer.run(&mut pushed, destination).await {
        Ok(Fetched::Kept(saved)) => Ok(saved),
        Ok(Fetched::Arrived(whole)) => {
            let (done, committed) = oneshot::channel();
            whole.commit(false, |saved| drop(done.send(saved)));
            committed.await.map_err(|_| broken_off())?
        }
        Err(Stop::Failed(failure)) => {
            transfer.wind_up(false).await;
            Err(failure)
        }
        Ok(Fetched::Planned) | Err(Stop::Moved(_) | Stop::Deferred(_)) => Err(broken_off()),
    }
}

struct Pieces(mpsc::Receiver<Option<Bytes>>);

#[async_trait]
impl Body for Pieces {
    async fn chunk(&mut self) -> Result<Option<Bytes>> {
        self.0.recv().await.ok_or_else(broken_off)
    }
}

/// It can be read once, and only whole.
struct Pushed<'a> {
    item: &'a Item,
    pieces: Option<Pieces>,
    answer: Option<Answer>,
    largest: Option<u64>,
}

impl Origin for Pushed<'_> {
    fn may_give_once(&self) -> bool {
        false
    }
    async fn stat(&mut self) -> Flow<Option<Version>> {
        Ok(None)
    }

    async fn stat_copy(&mut self) -> Flow<Option<Version>> {
        Ok(None)
    }

    fn rewind(&mut self) -> Flow<()> {
        Ok(())
    }

    async fn read(&mut self, _: Option<Part<'_>>) -> Flow<Content> {
        let (body, item) = (Box::new(self.pieces.take().ok_or_else(broken_off)?), self.item);
        let content = match &self.answer {
            Some(Answer { url, headers }) => {
                let request = Request {
                    url,
                    item,
                    has_left_origin: false,
                    part: None,
                    ignores_size: false,
                    needs_length: false,
                    pacer: &Unpaced,
                };
                open_foreign_answer(body, headers, request).await?
            }
            None => Content { version: Version::default(), start: 0, offers_parts: false, name: None, body },
        };
        Ok(bound(content, item, self.largest)?)
    }

    fn share(&self, _: &Arc<Assembly>, _: Duration) {}
}
