//! `toDirectory()`.

use std::sync::Arc;

use bytes::Bytes;
use napi::Either;
use napi_derive::napi;

use super::callback::{Callback, call_back_with};
use super::details::SavedFields;
use super::failure::FailureFields;
use super::item::{self, ItemFields};
use crate::engine::{Answer, PushedFile};
use crate::source::failure_of_status;
use crate::store::{self, Settings};

#[napi(object, object_to_js = false)]
pub struct DirectorySettings {
    pub path: String,
    pub existing: String,
    pub names: String,
    pub fsync: bool,
}

impl DirectorySettings {
    pub(super) fn open(
        self,
        is_one_run: bool,
        is_dry_run: bool,
        trusts_only_bytes: bool,
    ) -> napi::Result<Arc<store::Directory>> {
        let unknown = |_| napi::Error::from_reason("Unknown setting of a directory");
        let (existing, names) = (self.existing.parse().map_err(unknown)?, self.names.parse().map_err(unknown)?);
        let (path, fsync) = (self.path.into(), self.fsync);
        Ok(store::Directory::new(Settings { path, existing, names, fsync, is_one_run, is_dry_run, trusts_only_bytes }))
    }
}

/// Of a `fetch` `Response`.
#[napi(object, object_to_js = false)]
pub struct AnswerFields {
    pub url: String,
    pub headers: Vec<(String, String)>,
}

impl AnswerFields {
    pub(super) fn parse(self) -> Option<Answer> {
        Some(Answer { url: self.url.parse().ok()?, headers: header_map(self.headers) })
    }
}

fn header_map(pairs: Vec<(String, String)>) -> http::HeaderMap {
    let mut headers = http::HeaderMap::new();
    for (name, value) in pairs {
        if let (Ok(name), Ok(value)) = (name.parse::<http::HeaderName>(), value.parse()) {
            // It fails only for tens of thousands of them.
            let _ = headers.try_append(name, value);
        }
    }
    headers
}

/// For a request of the user's own that did not give the file.
#[napi]
pub fn failure_of_answer(status: u16, headers: Vec<(String, String)>) -> FailureFields {
    failure_of_status(status, &header_map(headers)).into()
}

/// For a `save` that is called by hand.
#[napi]
pub struct Directory {
    directory: Arc<store::Directory>,
}

#[napi]
impl Directory {
    #[napi(constructor)]
    pub fn new(settings: DirectorySettings) -> napi::Result<Self> {
        Ok(Self { directory: settings.open(false, false, false)? })
    }

    #[napi(catch_unwind)]
    pub fn writer(&self, item: Either<String, ItemFields>, answer: Option<AnswerFields>) -> napi::Result<FileWriter> {
        Ok(PushedFile::by_hand(&self.directory, item::parse(item), answer.and_then(AnswerFields::parse))?.into())
    }
}

#[napi]
pub struct FileWriter {
    /// `None` once it is finished.
    file: Option<PushedFile>,
}

impl From<PushedFile> for FileWriter {
    fn from(file: PushedFile) -> Self {
        Self { file: Some(file) }
    }
}

#[napi]
impl FileWriter {
    /// Returns whether there was room. It copies, because JavaScript's memory is gone the moment its worker is.
    #[napi]
    pub fn write(&self, bytes: &[u8]) -> bool {
        let room = self.file.as_ref().and_then(|file| file.pieces.try_reserve().ok());
        room.map(|room| room.send(Some(Bytes::copy_from_slice(bytes)))).is_some()
    }

    /// Calls back once there is room, or else with `false` if no more is wanted.
    #[napi(ts_args_type = "done: (failure: FailureFields | null, wantsMore: boolean) => void")]
    pub fn wait_for_room(&self, done: Callback<'_, bool>) -> napi::Result<()> {
        let PushedFile { thread, pieces, .. } = self.file.as_ref().ok_or_else(finished)?;
        let pieces = pieces.clone();
        call_back_with(thread, done, async move { Ok(pieces.reserve_many(pieces.max_capacity() / 2).await.is_ok()) })
    }

    /// Without `isWhole`, what was written is removed.
    #[napi(ts_args_type = "isWhole: boolean, done: (failure: FailureFields | null, saved: SavedFields) => void")]
    pub fn finish(&mut self, is_whole: bool, done: Callback<'_, SavedFields>) -> napi::Result<()> {
        let file = self.file.take().ok_or_else(finished)?;
        call_back_with(&file.thread.clone(), done, async move { file.finish(is_whole).await.map(Into::into) })
    }
}

fn finished() -> napi::Error {
    napi::Error::from_reason("The file is finished")
}
