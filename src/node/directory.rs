//! `toDirectory()` for a `connect` written in JavaScript.

use std::sync::Arc;

use napi::Either;
use napi_derive::napi;
use tokio::runtime::Handle;
use tokio::sync::Mutex;

use super::values::{Callback, ItemFields, call_back_with, parse_item};
use crate::directory::{Draft, Existing, Folder, Found, Place, Root, Target};
use crate::{failure, threads};

#[napi]
pub struct Directory {
    folder: Arc<Folder>,
}

#[napi]
impl Directory {
    #[napi(constructor)]
    pub fn new(path: String, existing: String, is_one_run: bool) -> Self {
        let existing = match &*existing {
            "overwrite" => Existing::Overwrite,
            "skip" => Existing::Skip,
            _ => Existing::Fail,
        };
        Self { folder: Arc::new(Folder::new(path.into(), existing, is_one_run)) }
    }

    /// The item's path in the directory, which is its own from now on.
    #[napi]
    pub fn claim(&self, item: Either<String, ItemFields>) -> Option<String> {
        self.target(item).ok().map(|target| target.path)
    }

    fn target(&self, item: Either<String, ItemFields>) -> failure::Result<Target> {
        self.folder.claim(parse_item(item)?)
    }

    pub(super) fn shared(&self) -> Arc<Folder> {
        self.folder.clone()
    }
}

enum Stage {
    Claimed(Arc<Folder>, failure::Result<Target>),
    Writing(Draft),
    Ended,
}

#[napi]
pub struct FileWriter {
    thread: Handle,
    stage: Arc<Mutex<Stage>>,
}

#[napi]
impl FileWriter {
    #[napi(constructor)]
    pub fn new(directory: &Directory, item: Either<String, ItemFields>) -> napi::Result<Self> {
        let stage = Stage::Claimed(directory.shared(), directory.target(item));
        Ok(Self { thread: threads::worker()?, stage: Arc::new(Mutex::new(stage)) })
    }

    /// Calls back with whether more bytes are wanted. A failure leaves nothing behind.
    #[napi(
        ts_args_type = "bytes: Uint8Array, isLast: boolean, done: (failure: FailureFields | null, wantsMore: boolean) => void"
    )]
    pub fn write(&self, bytes: &[u8], is_last: bool, done: Callback<'_, bool>) -> napi::Result<()> {
        // A copy, because JavaScript's memory is gone the moment its worker is terminated.
        let (stage, bytes) = (self.stage.clone(), bytes.to_vec());
        call_back_with(&self.thread, done, async move {
            let mut stage = stage.lock().await;
            let draft = match std::mem::replace(&mut *stage, Stage::Ended) {
                Stage::Claimed(folder, target) => begin(&folder, target?).await?,
                Stage::Writing(draft) => Some(draft),
                Stage::Ended => None,
            };
            let Some(mut draft) = draft else { return Ok(false) };
            draft.write(&bytes)?;
            if is_last {
                draft.publish(None).await?;
            } else {
                *stage = Stage::Writing(draft);
            }
            Ok(!is_last)
        })
    }

    /// Removes what has been written. No `write` may be under way.
    #[napi]
    pub fn discard(&self) {
        if let Ok(mut stage) = self.stage.try_lock() {
            *stage = Stage::Ended;
        }
    }
}

/// `None` if the file that is there will do.
async fn begin(folder: &Arc<Folder>, target: Target) -> failure::Result<Option<Draft>> {
    let place = Place::new(Root::open(folder)?, Arc::new(target));
    let (found, leftover) = place.survey().await?;
    if let Some(draft) = leftover {
        draft.discard();
    }
    if matches!(found, Found::Done) { Ok(None) } else { place.draft(None).await.map(Some) }
}
