//! Reads, stats and listings on a connection that has logged in.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, SystemTime};

use async_trait::async_trait;

use super::attributes::{Attributes, Kind};
use super::channel::{Channel, Handle};
use super::download::{Download, OpenFile};
use super::failures::{self, BUSY, GENERAL_FAILURE, NO_SUCH_FILE};
use super::packet::{self, Request};
use super::pending::{Pending, unless_refused};
use super::read_ahead::{Budget, ReadAhead};
use super::transport::Transport;
use super::{batch, folder, path};
use crate::model::{Code, Failure, Fault, Remedy, Result, Version};
use crate::source::compression::Compression;
use crate::source::{self, Content, Editor, Listing, ListingBudget, Reply, Session};

const WIDTH: usize = 64;
/// Every server takes reads of this size.
const USUAL_READ: u32 = 32 << 10;
const LARGEST_READ: u64 = 256 << 10;

/// What the sessions to one server have in common.
pub struct Shared {
    pub compression: Arc<Compression>,
    pub logins: AtomicUsize,
}

pub struct SftpSession {
    shared: Arc<Shared>,
    transport: Transport,
    channel: Arc<Channel>,
    limits: Arc<OnceLock<Limits>>,
    budget: Budget,
}

/// What `limits@openssh.com` tells.
struct Limits {
    read_size: u32,
    handles: usize,
}

impl Limits {
    /// A limit of 0 stands for none.
    async fn from(answer: Pending) -> Result<Self> {
        let mut fields = answer.answer().await.fields(packet::EXTENDED_REPLY)?;
        let (_packet, read, _write, handles) = (fields.u64()?, fields.u64()?, fields.u64()?, fields.u64()?);
        Ok(Self {
            read_size: if read == 0 { USUAL_READ } else { read.clamp(512, LARGEST_READ) as u32 },
            handles: handles.try_into().ok().filter(|&handles| handles > 0).unwrap_or(usize::MAX),
        })
    }
}

impl SftpSession {
    pub async fn start(transport: Transport, shared: Arc<Shared>, stall_timeout: Duration) -> Result<Self> {
        let channel = transport.start_sftp(stall_timeout).await?;
        let mut greeting = Pending::Waiting(channel.greet()).answer().await.fields(packet::VERSION)?;
        let version = greeting.u32()?;
        if version > 3 {
            return Err(failures::bad_response(&format!("SFTP version {version} when asked for 3")));
        }
        let limits = Arc::new(OnceLock::new());
        let mut extensions = std::iter::from_fn(|| Some((greeting.string().ok()?, greeting.string().ok()?)));
        if extensions.any(|(name, version)| name == packet::LIMITS && version == "1") {
            // The answer comes ahead of the first file's handle, so nothing has to wait for it.
            let (answer, limits) = (channel.send(Request::Limits), limits.clone());
            tokio::spawn(async move { Limits::from(answer).await.map(|told| limits.set(told)) });
        }
        shared.logins.fetch_add(1, Relaxed);
        Ok(Self { shared, transport, channel, limits, budget: Budget::default() })
    }

    /// Sends at once. A server that is out of handles has no status of its own for that.
    fn open(&self, request: Request<'_>) -> impl Future<Output = Result<Handle>> {
        let (others, answer) = (self.channel.handles(), self.channel.send(request));
        async move {
            answer.answer().await.handle().map_err(|failure| match failure.status {
                Some(GENERAL_FAILURE) if self.limits.get().is_some_and(|it| others >= it.handles) => {
                    failure.with_fault(BUSY)
                }
                None | Some(NO_SUCH_FILE) => failure,
                _ if failure.fault == Fault::Transient => failure.with_fault(Fault::Declined),
                _ => failure.with_fault(Fault::Denied),
            })
        }
    }

    async fn open_file(&self, path: Vec<u8>) -> Result<OpenFile> {
        // The stat goes first: opening a pipe never ends.
        let (stat, opening) = (self.channel.send(Request::Stat(&path)), self.open(Request::Open(&path)));
        let attributes = unless_refused(stat.answer().await.attributes())?.map(of_a_file).transpose()?;
        let handle = opening.await?;
        let attributes = match attributes {
            Some(attributes) => attributes,
            None => {
                let stat = self.channel.send(Request::StatHandle(&handle.id));
                of_a_file(unless_refused(stat.answer().await.attributes())?.unwrap_or_default())?
            }
        };
        // A file that is made as it is read, as in /proc, has size 0.
        let is_longer = attributes.size == Some(0)
            && unless_refused(batch::ask_past_end(&handle, 0).answer().await.data())?.is_some_and(|it| !it.is_empty());
        Ok(OpenFile { handle, path, attributes, length: attributes.size.filter(|_| !is_longer) })
    }
}

fn of_a_file(attributes: Attributes) -> Result<Attributes> {
    match attributes.kind {
        Some(Kind::File) | None => Ok(attributes),
        // It is the link's own size and time.
        Some(Kind::Link) => Ok(Attributes::default()),
        Some(Kind::Folder) => {
            Err(Failure::new(Code::InvalidItem, "Expected a file, but it is a folder").with_remedy(Remedy::Recursive))
        }
        Some(Kind::Special) => Err(Failure::new(Code::InvalidItem, "Expected a file, but it is a pipe or a device")),
    }
}

#[async_trait]
impl Session for SftpSession {
    fn width(&self) -> usize {
        self.limits.get().map_or(WIDTH, |limits| limits.handles.min(WIDTH))
    }

    fn is_usable(&self) -> bool {
        self.channel.failure().is_none()
    }

    /// Not where a password may have been good for one login only.
    fn is_outdated(&self) -> bool {
        let Shared { compression, logins } = &*self.shared;
        logins.load(Relaxed) > 1 && compression.is_worth_replacing(self.transport.prefers_compression)
    }

    async fn read(&self, request: source::Request<'_>) -> Result<Reply<Content>> {
        request.pacer.permit().await;
        let observation = self.shared.compression.observe(self.transport.prefers_compression);
        let now = SystemTime::now();
        let mut file = self.open_file(path::of_url(request.url)?).await?;
        let version = Attributes { size: file.length, ..file.attributes }.version(now);
        if request.ignores_size {
            (file.attributes, file.length) = Default::default();
        }
        let length = file.length.unwrap_or(u64::MAX);
        let range = match request.part {
            Some(part) if part.of.is_same_as(&version) && part.start <= length => {
                part.start..part.end.unwrap_or(length).clamp(part.start, length)
            }
            _ => 0..length,
        };
        let read_size = self.limits.get().map_or(USUAL_READ, |limits| limits.read_size);
        let start = range.start;
        let read_ahead = ReadAhead::new(self.budget.clone(), request.pacer.most_ahead());
        let mut body = Box::new(Download::start(file, range, read_size, read_ahead));
        if start > 0 && unless_refused(body.fill().await)?.is_none() {
            // A server that reads only from the start would refuse this offset every time.
            drop(body);
            return self.read(source::Request { part: None, ..request }).await;
        }
        Ok(Reply::Here(Content { version, start, offers_parts: true, name: None, body: observation.watch(body) }))
    }

    async fn stat(&self, request: source::Request<'_>) -> Result<Reply<Option<Version>>> {
        request.pacer.permit().await;
        let now = SystemTime::now();
        let stat = self.channel.send(Request::Stat(&path::of_url(request.url)?));
        // If it is refused, a read will either work or say why not.
        let attributes = unless_refused(stat.answer().await.attributes())?.map(of_a_file).transpose()?;
        Ok(Reply::Here(attributes.filter(|it| it.size.is_some()).map(|it| it.version(now))))
    }

    async fn list(
        &self,
        request: source::Request<'_>,
        resolve: bool,
        budget: &ListingBudget,
    ) -> Result<Reply<Listing>> {
        request.pacer.permit().await;
        let (now, path) = (SystemTime::now(), path::of_url(request.url)?);
        let resolving = resolve.then(|| self.channel.send(Request::RealPath(&path)));
        let listing = folder::list(self.open(Request::OpenFolder(&path)).await?, &path, now, budget).await?;
        let names = match resolving {
            Some(pending) => unless_refused(pending.answer().await.names())?.unwrap_or_default(),
            None => Vec::new(),
        };
        let real_path = names.first().map(|(path, _)| path.clone());
        Ok(Reply::Here(Listing { real_path, ..listing }))
    }

    fn editor(&self) -> Option<&dyn Editor> {
        Some(&*self.channel)
    }

    async fn close(&self) {
        self.transport.close().await;
    }
}
