//! Removes and renames files (RFC 959, 4.1.3).

use async_trait::async_trait;
use url::Url;

use super::command::{self, Command};
use super::connection::FtpConnection;
use super::file::version_commands;
use super::reply::Reply;
use super::session::FtpSession;
use crate::model::Result;
use crate::source::Editor;

impl FtpConnection {
    /// Each command waits for the reply before it, so that `RNTO` never follows a refused `RNFR`.
    async fn carry_out(&mut self, steps: &[(&'static str, &[u8])]) -> Result<()> {
        for (index, (verb, path)) in steps.iter().enumerate() {
            let replies = self.ask_all(&[Command::with(verb, &self.locate(path))?]).await?;
            let is_accepted = if index + 1 < steps.len() { Reply::wants_more } else { Reply::is_done };
            if !is_accepted(&replies[0]) {
                return Err(replies[0].failure());
            }
        }
        Ok(())
    }

    async fn has_file(&mut self, path: &[u8]) -> Result<bool> {
        let replies = self.ask_all(&version_commands(&self.locate(path))?).await?;
        if replies.iter().any(Reply::is_done) {
            return Ok(true);
        }
        // rclone says that a file is missing with 450.
        replies.iter().find(|reply| !matches!(reply.code, 450 | 550)).map_or(Ok(false), |reply| Err(reply.failure()))
    }
}

impl FtpSession {
    /// Once only: if the reply is lost, the name may be another file's by the time of a second try.
    async fn carry_out(&self, steps: &[(&'static str, &[u8])]) -> Result<()> {
        self.hold().await?.0.carry_out(steps).await
    }
}

#[async_trait]
impl Editor for FtpSession {
    fn path_of(&self, url: &Url) -> Result<Vec<u8>> {
        command::path_of(url)
    }

    async fn has_file(&self, path: &[u8]) -> Result<bool> {
        Ok(self.run(path, |connection, path| Box::pin(connection.has_file(path))).await?.0)
    }

    async fn make_folder(&self, path: &[u8]) -> Result<()> {
        self.carry_out(&[("MKD", path)]).await
    }

    async fn rename(&self, from: &[u8], to: &[u8]) -> Result<()> {
        self.carry_out(&[("RNFR", from), ("RNTO", to)]).await
    }

    async fn remove(&self, path: &[u8]) -> Result<()> {
        self.carry_out(&[("DELE", path)]).await
    }
}
