//! A session is a connection that logs in again when it finds itself gone stale or out of step.

use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use futures::future::BoxFuture;
use tokio::sync::{Mutex, OwnedMappedMutexGuard, OwnedMutexGuard};

use super::command::path_of;
use super::connection::FtpConnection;
use super::data::{Data, Piece};
use super::file::Download;
use super::folder::Method;
use super::login::log_in;
use super::reply::BUSY;
use super::server::FtpServer;
use crate::model::{Code, Failure, Fault, Remedy, Result, Version, Zone};
use crate::source::{Body, Content, Editor, Listing, ListingBudget, Reply, Request, Session};

pub(super) type Held = OwnedMappedMutexGuard<Option<FtpConnection>, FtpConnection>;

pub struct FtpSession {
    server: Arc<FtpServer>,
    /// A body holds the lock until it ends or is dropped.
    connection: Arc<Mutex<Option<FtpConnection>>>,
}

/// Whether the failure may come of the connection's age: the server's patience, a prepared port or the tickets for
/// resuming TLS (522) have run out.
fn may_be_stale(failure: &Failure) -> bool {
    failure.code == Code::ConnectionLost || matches!(failure.status, Some(421 | 425 | 522))
}

/// Whether it may be the restart that the server refuses, and not the file.
fn may_be_about_restart(failure: &Failure) -> bool {
    failure.code == Code::FtpStatus && !matches!(failure.fault, Fault::Busy { .. })
}

/// The login has worked, so its refusal is no file's failure. The session is lost, and the pool sees to the next.
fn as_limit(failure: Failure) -> Failure {
    if failure.fault == Fault::Untrusted { failure.with_fault(BUSY) } else { failure }
}

impl FtpSession {
    pub async fn open(server: Arc<FtpServer>) -> Result<Self> {
        let connection = Arc::new(Mutex::new(Some(log_in(&server).await?)));
        Ok(Self { server, connection })
    }

    /// A connection with no reply owed, and whether it is new.
    pub(super) async fn hold(&self) -> Result<(Held, bool)> {
        let mut slot = self.connection.clone().lock_owned().await;
        if let Some(connection) = &mut *slot {
            connection.settle().await;
        }
        let (mut connection, is_new) = match slot.take().filter(FtpConnection::is_usable) {
            Some(connection) => (connection, false),
            None => (Box::pin(log_in(&self.server)).await.map_err(as_limit)?, true),
        };
        connection.was_too_bold = false;
        Ok((OwnedMutexGuard::map(slot, |slot| slot.insert(connection)), is_new))
    }

    /// Runs `operation`, and once more on a new connection if the failure may have been the old one's.
    pub(super) async fn run<I: Copy + Send, T>(
        &self,
        input: I,
        operation: impl for<'a> Fn(&'a mut FtpConnection, &'a I) -> BoxFuture<'a, Result<T>>,
    ) -> Result<(T, Held)> {
        let (mut connection, is_new) = self.hold().await?;
        match operation(&mut connection, &input).await {
            Err(failure) if connection.was_too_bold || !is_new && may_be_stale(&failure) => {}
            result => return Ok((result?, connection)),
        }
        connection.control.is_broken = true;
        drop(connection);
        let (mut connection, _) = self.hold().await?;
        Ok((operation(&mut connection, &input).await?, connection))
    }
}

#[async_trait]
impl Session for FtpSession {
    fn width(&self) -> usize {
        1
    }

    fn is_usable(&self) -> bool {
        self.connection.try_lock().map_or(true, |slot| slot.as_ref().is_some_and(FtpConnection::is_usable))
    }

    fn zone(&self) -> Zone {
        self.server.zone()
    }

    async fn read(&self, Request { url, mut part, ignores_size, pacer, .. }: Request<'_>) -> Result<Reply<Content>> {
        let path = path_of(url)?;
        if path.is_empty() || path.ends_with(b"/") {
            return Err(Failure::new(Code::InvalidItem, "The URL is that of a folder, not of a file")
                .with_remedy(Remedy::Recursive));
        }
        let mut refuses_restart = false;
        loop {
            pacer.permit().await;
            let download = self.run((&path, part), |connection, (path, part)| {
                Box::pin(connection.download(path, *part, ignores_size))
            });
            let (download, connection) = match download.await {
                Err(failure) if may_be_about_restart(&failure) && part.take().is_some_and(|part| part.start > 0) => {
                    refuses_restart = true;
                    continue;
                }
                result => result?,
            };
            let Some(Download { version, start, bytes }) = download else {
                part = None;
                continue;
            };
            let (first, rest) = bytes.map(|(first, data)| (first, (data, connection))).unzip();
            let offers_parts = !(refuses_restart || self.server.known.lock().refuses_rest);
            let body = Box::new(FtpBody { first, rest });
            return Ok(Reply::Here(Content { version, start, offers_parts, name: None, body }));
        }
    }

    async fn stat(&self, request: Request<'_>) -> Result<Reply<Option<Version>>> {
        let path = path_of(request.url)?;
        request.pacer.permit().await;
        Ok(Reply::Here(self.run(&path, |connection, path| Box::pin(connection.stat(path))).await?.0))
    }

    async fn list(&self, request: Request<'_>, resolve: bool, budget: &ListingBudget) -> Result<Reply<Listing>> {
        let path = path_of(request.url)?;
        request.pacer.permit().await;
        let methods = Method::candidates(&self.server.known.lock());
        for method in methods {
            let list = self.run((&path, budget), |connection, (path, budget)| {
                Box::pin(connection.list(path, method, resolve, budget))
            });
            if let (Some(listing), _) = list.await? {
                return Ok(Reply::Here(listing));
            }
        }
        Err(Failure::new(Code::Internal, "No way to list a folder was left"))
    }

    fn editor(&self) -> Option<&dyn Editor> {
        Some(self)
    }

    async fn close(&self) {
        if let Some(connection) = self.connection.try_lock().ok().and_then(|mut slot| slot.take()) {
            connection.control.quit().await;
        }
    }
}

struct FtpBody {
    first: Option<Bytes>,
    /// The data socket is closed before the connection is free again.
    rest: Option<(Data, Held)>,
}

#[async_trait]
impl Body for FtpBody {
    async fn chunk(&mut self) -> Result<Option<Bytes>> {
        if let Some(first) = self.first.take() {
            return Ok(Some(first));
        }
        let Some((data, connection)) = &mut self.rest else { return Ok(None) };
        match data.next(connection).await? {
            Piece::Bytes(bytes) => Ok(Some(bytes)),
            Piece::End(_) => {
                self.rest = None;
                Ok(None)
            }
        }
    }
}
