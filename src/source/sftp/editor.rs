//! Removes and renames files.

use async_trait::async_trait;
use url::Url;

use super::channel::Channel;
use super::packet::{self, Request};
use super::pending::unless_refused;
use super::{failures, path};
use crate::model::Result;
use crate::source::Editor;

const OK: u32 = 0;

impl Channel {
    async fn carry_out(&self, request: Request<'_>) -> Result<()> {
        let mut fields = self.send(request).answer().await.fields(packet::STATUS)?;
        match fields.u32()? {
            OK => Ok(()),
            status => Err(failures::of_status(status, &fields.string().unwrap_or_default())),
        }
    }
}

#[async_trait]
impl Editor for Channel {
    fn path_of(&self, url: &Url) -> Result<Vec<u8>> {
        path::of_url(url)
    }

    /// Where that is refused, it is left to `rename`, which in this version of SFTP must not replace a file.
    async fn has_file(&self, path: &[u8]) -> Result<bool> {
        Ok(unless_refused(self.send(Request::Stat(path)).answer().await.attributes())?.is_some())
    }

    async fn make_folder(&self, path: &[u8]) -> Result<()> {
        self.carry_out(Request::MakeFolder(path)).await
    }

    async fn rename(&self, from: &[u8], to: &[u8]) -> Result<()> {
        self.carry_out(Request::Rename { from, to }).await
    }

    async fn remove(&self, path: &[u8]) -> Result<()> {
        self.carry_out(Request::Remove(path)).await
    }
}
