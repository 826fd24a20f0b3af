//! What the engine and the scheduler say to each other.

use std::ops::Range;
use std::time::Duration;

use crate::model::{Fault, Traits};

/// A connection of the user's, or a session of a built-in source. The number is reused once it is closed.
pub type ConnectionId = usize;
/// The engine numbers servers, and reuses a number after `Forget`. The user's own `connect` is server 0.
pub type ServerId = usize;
/// The host numbers runs, and reuses a number after `Settle`.
pub type RunId = usize;

/// A run's items are numbered from 0 in list order, and those found in folders from here.
pub const FIRST_FOUND: u64 = 1 << 48;

#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub struct ItemId {
    pub run: RunId,
    pub index: u64,
}

#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub enum Work {
    File,
    /// A file that has a mirror left to try.
    MirroredFile,
    Folder,
    /// Other work that saves no file, and counts only if it fails.
    Errand,
    /// A range of a file that another connection is downloading.
    Part,
    /// A request for a file of the engine's choice that the server has answered before, to see who is at fault.
    Check,
}

/// A connection's work on an item, or without an item its opening, verifying or closing.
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
pub enum RunEvent {
    /// This many more items were read. Each is then `Queued`, `Resolved`, `Rejected` or `Postponed`.
    Listed(u64),
    /// The same for items found in a folder.
    Found(u64),
    /// One that was `Found` only kept the run open while the engine worked something out.
    Withdrawn,
    /// Items whose names depend on the rest of the list. They are `Recalled` before it ends.
    Postponed(u64),
    Recalled(u64),
    Queued(ServerId, Range<u64>, Work),
    /// The item needs no server.
    Resolved,
    Rejected(u64, Fault),
    ListEnded,
    ListFailed,
    /// The user has dealt with the news of one save.
    Heard,
    /// The run's reader is done with this item.
    Taken(u64),
    RetryAnswered(u64, bool),
    /// There is an error that ends the run.
    Faulted,
    Aborted,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    Run(RunId, RunEvent),
    /// No more runs begin, and the pool is to close once those that it has are over.
    Closing,
    /// It is not to wait for a `connect` of the user's any longer.
    Hurry,
    /// Before the server's first item. Without it, the server is taken to be `Traits::CAUTIOUS`.
    Met(ServerId, Traits),

    /// The server is built for hundreds of sockets.
    ObjectStore(ServerId),
    /// Before `Connected`: the connection can tell whether it is still usable.
    Verifiable(ConnectionId),
    /// The answer to `Verify`.
    Verified(ConnectionId, bool),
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
    /// Before the work's end: how long the server took to begin its answer.
    Answered(ConnectionId, ItemId, Duration),
    /// The answer to `Measure`.
    Measured(ServerId, u64),
    /// The work is done. If it is a file, its save has begun.
    Downloaded(ConnectionId, ItemId),
    /// The download gave a stream and its save has begun. It keeps the connection until that has settled.
    Streaming(ConnectionId, ItemId),
    /// The stream broke, so its save does not count. `DownloadFailed` follows.
    SaveAbandoned(ConnectionId, ItemId),
    /// The work needs a further request to its server, and waits for `Allow`.
    Asked(ConnectionId, ItemId),
    DownloadFailed(ConnectionId, ItemId, Fault, Gain),
    /// The item needs another request, to this server.
    Moved(ConnectionId, ItemId, ServerId),
    /// The file is not ready, and is to be asked for again after this long.
    Deferred(ConnectionId, ItemId, Duration),
    Saved(ConnectionId, ItemId),
    SaveFailed(ConnectionId, ItemId, Fault),
    Closed(ConnectionId),
    CloseFailed(ConnectionId),
    /// The run halted before a `Connect` or `Start` was carried out, so it was left undone.
    Skipped(Operation),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Command {
    /// Read the list until this many items have been read in all.
    Read(RunId, u64),
    Connect(ConnectionId, ServerId),
    Start(ConnectionId, ItemId, Work),
    Allow(ConnectionId, ItemId),
    /// Tell how many bytes the server has sent in all.
    Measure(ServerId),
    /// Stop a built-in session's work, and report it as failed unless it has just finished.
    Cancel(ConnectionId, ItemId),
    /// Ask the connection whether it is still usable.
    Verify(ConnectionId),
    /// Also ends the download under way on the user's connection, and the opening of a built-in session.
    Close(ConnectionId),
    /// Answer with `Running`.
    Ping(Operation),
    /// Report the operation as failed, unless it has just finished. Only whatever runs it knows
    /// which came first, so a result is never both saved and retried.
    Expire(Operation, Duration),
    AskRetry(ItemId),
    /// The item starts again from its listed URL, whatever redirects it had followed.
    Rewind(ItemId),
    /// Queue the item for its next mirror.
    Return(ItemId),
    /// The item has failed for good: with its own last error, or with that of this server.
    GiveUp(ItemId, Option<ServerId>),
    /// `Scheduler::counts` are to be reported.
    Progress(RunId),
    Learnt(RunId, ServerId, Lesson),
    Settle(RunId, Outcome),
    /// Nothing refers to the server any more. It comes before any other command of its step.
    Forget(ServerId),
    /// The pool has closed, and this is the first connection that failed to.
    End(Option<ConnectionId>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Lesson {
    Concurrency(usize),
    Capacity(usize),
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
    ItemFailed(u64),
    /// Every item was tried, and some were given up.
    SomeFailed,
    /// The user's `connect` gives no connection.
    ConnectionFailed,
    /// `Faulted`, `Aborted` or `ListFailed`.
    Interrupted,
}
