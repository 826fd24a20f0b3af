//! What the engine and the scheduler say to each other.

use std::ops::Range;
use std::time::Duration;

use crate::model::{Fault, Traits};

/// A connection of the user's, or a session of a built-in source. The number is reused once it is closed.
pub type ConnectionId = usize;
pub type ItemId = u64;
/// Servers are numbered from 0 without gaps. The user's own `connect` is server 0.
pub type ServerId = usize;

#[derive(Clone, Debug)]
pub struct Config {
    /// The most downloads at once, and the most connections to one server.
    pub max: usize,
    pub max_sockets: usize,
    /// To all servers together. Beyond it, idle ones make room.
    pub most_connections: usize,
    /// How many files may wait for their saves, beside the `max` that are downloading.
    pub most_saves: usize,
    /// Whether a file that waits for its save is in memory, so that a connection may have only two.
    pub saves_hold_memory: bool,
    /// `None` for a streamed list.
    pub length: Option<u64>,
    /// Whether the connections are sessions of a built-in source.
    pub built_in: bool,
    pub even: bool,
    pub split: bool,
    pub timeout: Option<Duration>,
    pub retries: u32,
    pub asks_before_retry: bool,
    pub stop_on_error: bool,
    pub give_up_after: Duration,
    /// The least time between two requests to one server.
    pub request_interval: Duration,
    pub reporting: Reporting,
    /// Whether the user is told of each save, and answers with `Heard`.
    pub tells_saves: bool,
    pub tells_lessons: bool,
    /// Seeds the jitter of back-offs.
    pub seed: u64,
}

impl Config {
    /// Whether the user asked the run to outlast failures.
    pub fn is_persistent(&self) -> bool {
        self.retries > 0 || !self.stop_on_error
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reporting {
    Never,
    OnChange,
    /// Bytes move without any event, so report for as long as a download runs.
    WhileDownloading,
}

#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub enum Work {
    File,
    /// A file that has a mirror left to try.
    MirroredFile,
    Folder,
    /// A range of a file that another connection is downloading.
    Part,
    /// One byte of a file that has arrived before, to see whether the server or a file is at fault.
    Check,
}

/// A connection's work on an item, or without an item its opening or closing.
pub type Operation = (ConnectionId, Option<ItemId>);

/// What a failed attempt achieved.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Gain {
    Nothing,
    /// The server began to send, but the next attempt starts no further on.
    Answer,
    Bytes,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    /// This many more items were read. Each is then `Queued`, `Resolved`, `Rejected` or `Postponed`.
    Listed(u64),
    /// The same for items found in a folder.
    Found(u64),
    /// Items whose names depend on the rest of the list. They are `Recalled` before it ends.
    Postponed(u64),
    Recalled(u64),
    /// Before the server's first item. Without it, the server is taken to be `Traits::CAUTIOUS`.
    Met(ServerId, Traits),
    Queued(ServerId, Range<ItemId>, Work),
    /// The item needs no server.
    Resolved,
    Rejected(ItemId, Fault),
    ListEnded,
    ListFailed,
    /// With how many downloads it carries at once.
    Connected(ConnectionId, usize),
    ConnectFailed(ConnectionId, Fault),
    /// The user's `connect` timed out, but the connection may still arrive.
    ConnectAbandoned(ConnectionId),
    Resized(ConnectionId, usize),
    /// It is to be replaced, once what it carries has ended.
    Lost(ConnectionId),
    /// The operation is running, and whatever runs it is not blocked. Only with a timeout.
    Running(Operation),
    /// The rest of it does not count against `timeout`.
    Untimed(Operation),
    /// Whether the server has sent nothing lately. Only for operations that last.
    Silent(Operation, bool),
    /// The bytes that a large file still lacks, and how many more connections would pay.
    Splittable {
        connection: ConnectionId,
        item: ItemId,
        left: u64,
        parts: usize,
    },
    /// The work is done. If it is a file, its save has begun.
    Downloaded(ConnectionId, ItemId),
    /// The download gave a stream and its save has begun. It keeps the connection until that has settled.
    Streaming(ConnectionId, ItemId),
    /// The stream broke, so its save does not count. `DownloadFailed` follows.
    SaveAbandoned(ConnectionId),
    DownloadFailed(ConnectionId, ItemId, Fault, Gain),
    /// The item needs another request, to this server.
    Moved(ConnectionId, ItemId, ServerId),
    /// The file is not ready, and is to be asked for again after this long.
    Deferred(ConnectionId, ItemId, Duration),
    Saved(ConnectionId, ItemId),
    /// The user has dealt with the news of one save.
    Heard,
    SaveFailed(ConnectionId, ItemId, Fault),
    Closed(ConnectionId),
    CloseFailed(ConnectionId),
    /// The run halted before a `Connect` or `Start` was carried out, so it was left undone.
    Skipped(Operation),
    RetryAnswered(ItemId, bool),
    /// There is an error that ends the run.
    Faulted,
    Aborted,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Command {
    /// Read the list until this many items have been read in all.
    Read(u64),
    Connect(ConnectionId, ServerId),
    Start(ConnectionId, ItemId, Work),
    /// Also ends the downloads under way, and the opening of a built-in session.
    Close(ConnectionId),
    /// Answer with `Running`.
    Ping(Operation),
    /// Report the operation as failed, unless it has just finished. Only whatever runs it knows
    /// which came first, so a result is never both saved and retried.
    Expire(Operation),
    AskRetry(ItemId),
    /// The item starts again from its listed URL, whatever redirects it had followed.
    Rewind(ItemId),
    /// Queue the item for its next mirror.
    Return(ItemId),
    /// The item has failed for good: with its own last error, or with that of this server.
    GiveUp(ItemId, Option<ServerId>),
    /// `Scheduler::counts` are to be reported.
    Progress,
    Learnt(ServerId, Lesson),
    Settle(Outcome),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Lesson {
    Concurrency(usize),
    Sockets(usize),
    Interval(Duration),
    Pause(Duration),
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Counts {
    pub total: u64,
    pub saved: u64,
    pub failed: u64,
    pub connections: usize,
    pub waiting: Option<Wait>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Wait {
    pub server: ServerId,
    pub reason: WaitReason,
    /// Until the next attempt, in whole seconds rounded up.
    pub left: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum WaitReason {
    Busy,
    Down,
    RetryAfter,
}

/// How the run ends. The scheduler never sees the errors themselves.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    Done,
    ItemFailed(ItemId),
    /// Every item was tried, and some were given up.
    SomeFailed,
    /// The user's `connect` gives no connection.
    ConnectionFailed,
    CloseFailed(ConnectionId),
    /// `Faulted`, `Aborted` or `ListFailed`.
    Interrupted,
}
