//! Events and commands as numbers, which cross in batches. JavaScript gets the codes from these enums.

use std::time::Duration;

use napi_derive::napi;
use strum::FromRepr;

use super::details::{Detail, SavedFields};
use super::stream::StreamReader;
use crate::engine::Notice;
use crate::model::Fault;
use crate::pool::{Command, Event, Gain, ItemId, Outcome};

/// Stands for the item of a `connect` or a `close`.
#[napi]
pub const NO_ITEM: i32 = -1;

/// An event is its code, a connection, an item, a `FaultCode` and a `Retry-After` in milliseconds.
#[napi]
pub const EVENT_LENGTH: u32 = 5;
#[napi]
pub const COMMAND_LENGTH: u32 = 3;

#[napi]
#[derive(FromRepr)]
pub enum EventCode {
    Downloaded,
    Streaming,
    SaveAbandoned,
    DownloadFailed,
    /// A download that failed after it had begun to give bytes.
    StreamFailed,
    Saved,
    Heard,
    SaveFailed,
    Connected,
    ConnectFailed,
    ConnectAbandoned,
    Closed,
    CloseFailed,
    Running,
    Skipped,
    RetryGranted,
    RetryDeclined,
    ListEnded,
    ListFailed,
    Faulted,
    Aborted,
}

#[napi]
#[derive(FromRepr)]
pub enum FaultCode {
    Unknown,
    Permanent,
    Transient,
    Busy,
    Fatal,
}

/// A command is its code, a connection or another number, and an item. Those from `Found` on take the next detail.
#[napi]
pub enum CommandCode {
    Download,
    Connect,
    Close,
    Ping,
    Expire,
    Read,
    AskRetry,
    GiveUp,
    /// The item fails with the error of the last download that did.
    GiveUpWithServer,
    Released,
    Settle,
    Found,
    Failed,
    Named,
    Buffer,
    Stream,
    Saved,
    Progress,
    Trace,
    Crashed,
}

#[napi]
pub enum OutcomeCode {
    Done,
    ItemFailed,
    SomeFailed,
    ConnectionFailed,
    CloseFailed,
    Interrupted,
}

/// Anything longer than a year, `Infinity` too, is as good as never.
pub fn milliseconds(count: f64) -> Duration {
    const YEAR: f64 = 365.0 * 86_400.0;
    Duration::try_from_secs_f64((count / 1000.0).clamp(0.0, YEAR)).unwrap_or_default()
}

/// For a built-in error that comes back from a function of the user's, whose connections the pool cannot see into.
impl From<Fault> for FaultCode {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Unknown | Fault::Crowded | Fault::Unreachable => Self::Unknown,
            Fault::Permanent | Fault::Denied | Fault::Untrusted => Self::Permanent,
            Fault::Transient | Fault::Declined => Self::Transient,
            Fault::Busy { .. } => Self::Busy,
            Fault::Fatal => Self::Fatal,
        }
    }
}

#[inline(always)]
pub fn decode(&[code, connection, item, fault, retry_after]: &[f64; EVENT_LENGTH as usize]) -> Option<Event> {
    // Through narrow or signed types, to which a float converts in far fewer steps.
    let (id, item) = (connection as u32 as usize, item as i64);
    let (optional_item, item) = (ItemId::try_from(item).ok(), item as ItemId);
    let fault = || match FaultCode::from_repr(fault as usize) {
        None | Some(FaultCode::Unknown) => Fault::Unknown,
        Some(FaultCode::Permanent) => Fault::Permanent,
        Some(FaultCode::Transient) => Fault::Transient,
        Some(FaultCode::Busy) => Fault::Busy { retry_after: milliseconds(retry_after) },
        Some(FaultCode::Fatal) => Fault::Fatal,
    };
    Some(match EventCode::from_repr((code as u8).into())? {
        EventCode::Downloaded => Event::Downloaded(id, item),
        EventCode::Streaming => Event::Streaming(id, item),
        EventCode::SaveAbandoned => Event::SaveAbandoned(id),
        EventCode::DownloadFailed => Event::DownloadFailed(id, item, fault(), Gain::Nothing),
        EventCode::StreamFailed => Event::DownloadFailed(id, item, fault(), Gain::Answer),
        EventCode::Saved => Event::Saved(id, item),
        EventCode::Heard => Event::Heard,
        EventCode::SaveFailed => Event::SaveFailed(id, item, fault()),
        EventCode::Connected => Event::Connected(id, 1),
        EventCode::ConnectFailed => Event::ConnectFailed(id, fault()),
        EventCode::ConnectAbandoned => Event::ConnectAbandoned(id),
        EventCode::Closed => Event::Closed(id),
        EventCode::CloseFailed => Event::CloseFailed(id),
        EventCode::Running => Event::Running((id, optional_item)),
        EventCode::Skipped => Event::Skipped((id, optional_item)),
        EventCode::RetryGranted => Event::RetryAnswered(item, true),
        EventCode::RetryDeclined => Event::RetryAnswered(item, false),
        EventCode::ListEnded => Event::ListEnded,
        EventCode::ListFailed => Event::ListFailed,
        EventCode::Faulted => Event::Faulted,
        EventCode::Aborted => Event::Aborted,
    })
}

pub fn encode(notices: Vec<Notice>) -> (Vec<f64>, Vec<Detail>) {
    let (mut numbers, mut details) = (Vec::with_capacity(notices.len() * COMMAND_LENGTH as usize), Vec::new());
    for notice in notices {
        let (code, number, item, detail) = match notice {
            Notice::Command(command) => {
                if let Some(encoded) = encode_command(command) {
                    numbers.extend(encoded);
                }
                continue;
            }
            Notice::Released(items) => (CommandCode::Released, items.start, items.end, None),
            Notice::Found(item, found) => (CommandCode::Found, 0, item, Some(Detail::Found((*found).into()))),
            Notice::Failed(item, failure) => (CommandCode::Failed, 0, item, Some(Detail::Failure((*failure).into()))),
            Notice::Named(item, path) => (CommandCode::Named, 0, item, Some(Detail::Text(path))),
            Notice::Buffer(id, item, bytes) => {
                (CommandCode::Buffer, id as u64, item, Some(Detail::Bytes(bytes.into())))
            }
            Notice::Stream(id, item, chunks) => {
                (CommandCode::Stream, id as u64, item, Some(Detail::Stream(StreamReader::from(*chunks))))
            }
            Notice::Saved(item, saved) => (CommandCode::Saved, 0, item, Some(Detail::Saved((*saved).into()))),
            Notice::Planned(item, path) => {
                (CommandCode::Saved, 0, item, Some(Detail::Saved(SavedFields { path, status: "planned", bytes: None })))
            }
            Notice::Progress(progress) => (CommandCode::Progress, 0, 0, Some(Detail::Progress((*progress).into()))),
            Notice::Trace(line) => (CommandCode::Trace, 0, 0, Some(Detail::Text(line))),
            Notice::Crashed(failure) => (CommandCode::Crashed, 0, 0, Some(Detail::Failure((*failure).into()))),
        };
        numbers.extend([f64::from(code as u8), number as f64, item as f64]);
        details.extend(detail);
    }
    (numbers, details)
}

fn encode_command(command: Command) -> Option<[f64; COMMAND_LENGTH as usize]> {
    let (code, number, item) = match command {
        Command::Start(id, item, _) => (CommandCode::Download, id as u64, Some(item)),
        Command::Connect(id, _) => (CommandCode::Connect, id as u64, None),
        Command::Close(id) => (CommandCode::Close, id as u64, None),
        Command::Ping((id, item)) => (CommandCode::Ping, id as u64, item),
        Command::Expire((id, item)) => (CommandCode::Expire, id as u64, item),
        Command::Read(until) => (CommandCode::Read, until, None),
        Command::AskRetry(item) => (CommandCode::AskRetry, 0, Some(item)),
        Command::GiveUp(item, None) => (CommandCode::GiveUp, 0, Some(item)),
        Command::GiveUp(item, Some(_)) => (CommandCode::GiveUpWithServer, 0, Some(item)),
        Command::Settle(outcome) => {
            let (outcome, which) = match outcome {
                Outcome::Done => (OutcomeCode::Done, None),
                Outcome::ItemFailed(item) => (OutcomeCode::ItemFailed, Some(item)),
                Outcome::SomeFailed => (OutcomeCode::SomeFailed, None),
                Outcome::ConnectionFailed => (OutcomeCode::ConnectionFailed, None),
                Outcome::CloseFailed(id) => (OutcomeCode::CloseFailed, Some(id as u64)),
                Outcome::Interrupted => (OutcomeCode::Interrupted, None),
            };
            (CommandCode::Settle, outcome as u64, which)
        }
        // The engine carries these out itself.
        Command::Rewind(_) | Command::Return(_) | Command::Progress | Command::Learnt(..) => return None,
    };
    Some([f64::from(code as u8), number as i64 as f64, item.map_or(NO_ITEM.into(), |item| item as i64 as f64)])
}
