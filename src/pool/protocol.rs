//! What a driver and the scheduler say to each other.

use std::time::Duration;

/// The number of a connection. It is reused once that connection is closed.
pub type Slot = usize;
/// The position of an item in the list.
pub type Item = u64;
/// Servers are numbered from 0, in the order in which the list names them.
pub type ServerId = usize;

#[derive(Clone, Debug)]
pub struct Config {
    pub max: usize,
    /// `None` for a streamed list.
    pub length: Option<Item>,
    /// The driver names each item's server, so that one server's trouble spares the others.
    pub routed: bool,
    pub even: bool,
    pub timeout: Option<Duration>,
    pub retries: u32,
    pub asks_before_retry: bool,
    pub stop_on_error: bool,
    pub reporting: Reporting,
    /// Seeds the jitter of back-offs.
    pub seed: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reporting {
    Never,
    OnChange,
    /// Bytes move without any event, so report for as long as a download runs.
    WhileDownloading,
}

/// What a failed download says about its item, its connection and its server.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// Nothing is known, so the connection may be dead.
    Unknown,
    /// The connection is sound, and another attempt may pass.
    Transient,
    /// The connection is sound, and another attempt would end the same way.
    Permanent,
    /// The server said that it is full.
    Busy { retry_after: Duration },
    /// The server hung up on a new socket while it held others: probably full.
    Crowded,
    /// No socket could be opened to the item's server.
    Unreachable,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Event {
    /// The next item of a streamed or routed list has been read.
    Listed(ServerId),
    ListEnded,
    ListFailed,
    Connected(Slot),
    ConnectFailed {
        slot: Slot,
        retry_after: Duration,
    },
    /// The driver stopped waiting, but the connection may still arrive.
    ConnectAbandoned(Slot),
    /// The download resolved and its save has begun.
    Downloaded(Slot),
    DownloadFailed(Slot, Fault),
    Saved(Slot),
    SaveFailed(Slot, Item),
    Closed(Slot),
    CloseFailed(Slot),
    /// The run halted before a `Connect` or `Download` reached the driver, which left it undone.
    Skipped(Slot),
    RetryAnswered {
        item: Item,
        retry: bool,
    },
    /// The driver holds an error that ends the run.
    Faulted,
    Aborted,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Command {
    /// Read the list until this many items have been read in all.
    Read(Item),
    Connect(Slot),
    Download(Slot, Item),
    /// Also ends the wait for a download under way.
    Close(Slot),
    /// Report the slot's operation as failed, unless it has just finished. The driver alone
    /// knows which came first, so a result is never both saved and retried.
    Expire(Slot),
    AskRetry(Item),
    /// `item` has failed for good, with the last error of the item `cause`.
    GiveUp {
        item: Item,
        cause: Item,
    },
    Progress {
        total: u64,
        saved: u64,
        failed: u64,
        connections: usize,
    },
    Settle(Outcome),
}

/// How the run ends. The driver holds the errors themselves.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    Done,
    ItemFailed(Item),
    /// Every item was tried, and some were given up.
    SomeFailed,
    ConnectionFailed,
    CloseFailed(Slot),
    /// `Faulted`, `Aborted` or `ListFailed`.
    Interrupted,
}
