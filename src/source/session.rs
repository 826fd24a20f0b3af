//! What a protocol has to offer. Retrying, resuming, splitting, skipping and limits are built on it, once.
//!
//! Any of these futures, and any `Body`, may be dropped at any point. The session must then still
//! work or say that it is closed. None may wait for a silent server beyond the dialer's timeouts.

use std::sync::Arc;
use std::time::SystemTime;

use async_trait::async_trait;
use bytes::{Bytes, BytesMut};
use percent_encoding::percent_decode_str;
use url::Url;

use super::allowance::ListingBudget;
use super::secrets::Secrets;
use crate::model::{Code, Failure, Item, Result, Traits, Version, Zone};
use crate::net::Questions;

/// A server, as far as limits and logins go. URLs with equal endpoints share sessions.
#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub struct Endpoint {
    pub scheme: String,
    pub host: String,
    pub port: Option<u16>,
    /// The URL's user and password, percent-decoded, where a session is tied to a login.
    pub user: Option<Vec<u8>>,
    pub password: Option<Vec<u8>>,
    /// The login in the options is not meant for it.
    pub is_foreign: bool,
}

impl Endpoint {
    /// For a protocol whose sessions are tied to a login.
    pub(super) fn with_login(url: &Url, port: Option<u16>) -> Result<Self> {
        // Dropping either would fetch another file.
        if url.query().is_some() || url.fragment().is_some() {
            let message = "This URL can have no query and no fragment. Write a ? in a name as %3F, and a # as %23";
            return Err(Failure::new(Code::InvalidItem, message));
        }
        // The URL's parser leaves the host of a scheme that it does not know as it was spelt.
        let host = url::Host::parse(url.host_str().unwrap_or_default())
            .map_err(|error| Failure::caused_by(Code::InvalidItem, "The URL has no valid host", &error))?;
        let decode = |text| percent_decode_str(text).collect::<Vec<u8>>();
        Ok(Self {
            scheme: url.scheme().to_owned(),
            host: host.to_string(),
            port,
            user: Some(url.username()).filter(|user| !user.is_empty()).map(decode),
            password: url.password().map(decode),
            is_foreign: false,
        })
    }
}

/// A function of the user's that gives the headers for a URL.
#[async_trait]
pub trait HeadersHook: Send + Sync {
    /// Names and values, or the message of what the function threw.
    async fn ask(&self, url: &Url) -> std::result::Result<Vec<(String, String)>, String>;
}

/// The user's functions, as one pool calls them.
pub struct Hooks {
    pub headers: Option<Arc<dyn HeadersHook>>,
    pub questions: Arc<Questions>,
}

#[async_trait]
pub trait Source: Send + Sync {
    /// The same settings, with nothing that another pool has learnt.
    fn for_new_pool(&self, hooks: &Hooks) -> Arc<dyn Source>;

    /// Called for every item, so it does no I/O. It refuses a URL that cannot be asked for.
    fn endpoint(&self, url: &Url) -> Result<Endpoint>;

    /// Lets go of what has been learnt of a server that is no longer in use.
    fn forget(&self, _endpoint: &Endpoint) {}

    fn traits(&self) -> Traits {
        Traits::CAUTIOUS
    }

    fn secrets(&self) -> Secrets<'_> {
        Secrets { given: Vec::new(), dialer: None }
    }

    async fn open(&self, endpoint: &Endpoint) -> Result<Arc<dyn Session>>;
}

/// One socket to a server. It is used on the thread that opened it, and dropping it closes it at once.
#[async_trait]
pub trait Session: Send + Sync {
    /// How many reads, stats and listings it carries at once. Asked again after each.
    fn width(&self) -> usize;

    /// Asked after each operation. A session that is no longer usable is replaced.
    fn is_usable(&self) -> bool;

    /// Whether a new session would do better. This one is then replaced once it has finished what it carries.
    fn is_outdated(&self) -> bool {
        false
    }

    /// Whether its answers have shown a server that is built for hundreds of sockets.
    fn is_object_store(&self) -> bool {
        false
    }

    /// Whether a request that does not need the length may be answered from a compressed copy, with a version of its own.
    fn may_give_copies(&self) -> bool {
        false
    }
    /// Whether the user has asked for compression, whatever it costs.
    fn must_compress(&self) -> bool {
        false
    }
    /// That of the times that it gives.
    fn zone(&self) -> Zone {
        Zone::Utc
    }

    async fn read(&self, request: Request<'_>) -> Result<Reply<Content>>;

    /// The version that a read would give, or `None` if the server will not say.
    async fn stat(&self, request: Request<'_>) -> Result<Reply<Option<Version>>>;

    /// The entries of a folder. With `resolve`, also where the folder really is.
    async fn list(&self, request: Request<'_>, resolve: bool, budget: &ListingBudget) -> Result<Reply<Listing>>;

    /// For a protocol that can change its server.
    fn editor(&self) -> Option<&dyn Editor> {
        None
    }

    /// Says goodbye without waiting for an answer. The socket is closed when this returns.
    async fn close(&self);
}

/// Paths are the server's own, with `/` between their parts. A refusal is a failure that has a status.
#[async_trait]
pub trait Editor: Sync {
    fn path_of(&self, url: &Url) -> Result<Vec<u8>>;
    async fn has_file(&self, path: &[u8]) -> Result<bool>;
    async fn make_folder(&self, path: &[u8]) -> Result<()>;
    /// Most servers replace a file at `to`.
    async fn rename(&self, from: &[u8], to: &[u8]) -> Result<()>;
    async fn remove(&self, path: &[u8]) -> Result<()>;
}

/// Keeps requests within the user's rates.
#[async_trait]
pub trait Pacer: Sync {
    /// A session awaits this just before each request that it makes for a `read`, a `stat` or a `list`.
    async fn permit(&self) {}

    /// How many bytes of a file may be on their way or unread, so that `bytesPerSecond` holds on the wire.
    fn most_ahead(&self) -> u64 {
        u64::MAX
    }
}

pub struct Unpaced;

impl Pacer for Unpaced {}

#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub pacer: &'a dyn Pacer,
    /// The item's URL, or where redirects have led.
    pub url: &'a Url,
    pub item: &'a Item,
    /// Whether a redirect has led to another endpoint or user. It stays set if one leads back.
    pub has_left_origin: bool,
    /// Only for `read`.
    pub part: Option<Part<'a>>,
    /// Whether a file that may be in the middle of an upload is read to its end, whatever its size was.
    pub ignores_size: bool,
    /// Whether the file's length is worth more than compression, which hides it.
    pub needs_length: bool,
}

/// A range of a file, on condition of its version. The caller checks the version of the answer too.
#[derive(Clone, Copy)]
pub struct Part<'a> {
    pub start: u64,
    /// The caller stops reading there, and may stop sooner. `None` is the end of the file.
    pub end: Option<u64>,
    pub of: &'a Version,
    pub held: &'a dyn Start,
}

/// What the caller has of a file.
pub trait Start: Sync {
    fn starts_with(&self, bytes: &[u8]) -> bool;
}

pub enum Reply<T> {
    Here(T),
    /// A redirect that is safe to follow.
    Moved(Url),
}

pub struct Content {
    pub version: Version,
    /// The offset of the body's first byte: that of the part asked for, or 0 for the whole file,
    /// which is what a source gives when it cannot give the part.
    pub start: u64,
    /// False if it is known that the server gives no parts of this file.
    pub offers_parts: bool,
    /// The name that the server suggests, as it came.
    pub name: Option<String>,
    pub body: Box<dyn Body>,
}

#[async_trait]
pub trait Body: Send {
    /// `None` only once the server has ended the body properly. The caller checks its length.
    async fn chunk(&mut self) -> Result<Option<Bytes>>;

    /// After the end: whether the item's checksums matched the file's other form, compressed or not.
    fn other_form_matches(&self) -> bool {
        false
    }

    /// How long that form is so far, if there is one that the item may describe.
    fn other_form_length(&self) -> Option<u64> {
        None
    }
}

/// A body's bytes so far and its next chunk, as one. The first chunk is not copied.
pub fn joined(start: Bytes, chunk: Bytes) -> Bytes {
    if start.is_empty() {
        return chunk;
    }
    let mut joined = BytesMut::from(start);
    joined.extend_from_slice(&chunk);
    joined.freeze()
}

pub struct Listing {
    /// The folder's absolute path without links, if that was asked for and the server tells.
    pub real_path: Option<Vec<u8>>,
    pub entries: Vec<Entry>,
    /// A time that the server's clock has passed.
    pub latest: Option<SystemTime>,
    /// Why the folder has more than these.
    pub shortfall: Option<Failure>,
}

/// Never `.` or `..`. A listing may have a name twice.
#[derive(PartialEq)]
pub struct Entry {
    /// As the server gave it, so it may be anything.
    pub name: Vec<u8>,
    pub kind: EntryKind,
}

#[derive(PartialEq)]
pub enum EntryKind {
    /// It has a validator only if an equal one in a later listing shows the file to be unchanged.
    File(Version),
    /// The same, with a time that may be off by a day or two. The version's own is then no better.
    RoughlyDated(Version, SystemTime),
    Folder {
        is_link: bool,
    },
    DeadLink,
    /// A pipe, a device or a socket.
    Special,
}

impl EntryKind {
    pub fn version(&self) -> Option<&Version> {
        match self {
            Self::File(version) | Self::RoughlyDated(version, _) => Some(version),
            Self::Folder { .. } | Self::DeadLink | Self::Special => None,
        }
    }
}
