//! Events and commands as numbers, which cross in batches. JavaScript gets the codes from these enums.

use std::time::Duration;

use napi_derive::napi;
use strum::FromRepr;

use super::details::{Detail, SavedFields};
use super::failure::FaultCode;
use super::stream::StreamReader;
use crate::engine::Notice;
use crate::model::Fault;
use crate::pool::{Command, ConnectionId, Event, Gain, ItemId, Outcome, RunEvent, RunId};

/// Stands for the run or the item of what has none.
#[napi]
pub const NONE: i32 = -1;
/// The number of a run's first item from a folder.
#[napi]
pub const FIRST_FOUND: i64 = crate::pool::FIRST_FOUND as i64;
/// An event is its code, a run, a connection, an item, a `FaultCode` and a `Retry-After` in milliseconds.
#[napi]
pub const EVENT_LENGTH: u32 = 6;
/// A command is its code, a run, a connection or another number, and an item.
#[napi]
pub const COMMAND_LENGTH: u32 = 4;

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
    Taken,
    SaveFailed,
    Verifiable,
    Usable,
    Unusable,
    Lost,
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
    Closing,
    Hurry,
}

/// Those from `Expire` on take the next detail.
#[napi]
pub enum CommandCode {
    Download,
    Connect,
    Verify,
    Close,
    Ping,
    Read,
    AskRetry,
    GiveUp,
    /// The item fails with the error of the last download that did.
    GiveUpWithServer,
    Listed,
    NothingMatched,
    TreeEnded,
    Released,
    /// With the first connection that failed to close.
    End,
    Expire,
    Found,
    Choose,
    Removed,
    Failed,
    Named,
    Buffer,
    Stream,
    Saved,
    Progress,
    Trace,
    Fault,
    Settle,
    Crashed,
}

#[napi]
pub enum OutcomeCode {
    Done,
    ItemFailed,
    SomeFailed,
    ConnectionFailed,
    Interrupted,
}

/// Anything longer than a year, `Infinity` too, is as good as never.
pub fn milliseconds(count: f64) -> Duration {
    const YEAR: f64 = 365.0 * 86_400.0;
    Duration::try_from_secs_f64((count / 1000.0).clamp(0.0, YEAR)).unwrap_or_default()
}

#[inline(always)]
pub fn decode(&[code, run, connection, item, fault, retry_after]: &[f64; EVENT_LENGTH as usize]) -> Option<Event> {
    // Through narrow or signed types, to which a float converts in far fewer steps.
    let (run, id, index) = (run as u32 as RunId, connection as u32 as ConnectionId, item as i64);
    let item = ItemId { run, index: index as u64 };
    let operation = (id, (index >= 0).then_some(item));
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
        EventCode::SaveAbandoned => Event::SaveAbandoned(id, item),
        EventCode::DownloadFailed => Event::DownloadFailed(id, item, fault(), Gain::Nothing),
        EventCode::StreamFailed => Event::DownloadFailed(id, item, fault(), Gain::Answer),
        EventCode::Saved => Event::Saved(id, item),
        EventCode::SaveFailed => Event::SaveFailed(id, item, fault()),
        EventCode::Verifiable => Event::Verifiable(id),
        EventCode::Usable => Event::Verified(id, true),
        EventCode::Unusable => Event::Verified(id, false),
        EventCode::Lost => Event::Lost(id),
        EventCode::Connected => Event::Connected(id, 1),
        EventCode::ConnectFailed => Event::ConnectFailed(id, fault()),
        EventCode::ConnectAbandoned => Event::ConnectAbandoned(id),
        EventCode::Closed => Event::Closed(id),
        EventCode::CloseFailed => Event::CloseFailed(id),
        EventCode::Running => Event::Running(operation),
        EventCode::Skipped => Event::Skipped(operation),
        EventCode::Heard => Event::Run(run, RunEvent::Heard),
        EventCode::Taken => Event::Run(run, RunEvent::Taken(item.index)),
        EventCode::RetryGranted => Event::Run(run, RunEvent::RetryAnswered(item.index, true)),
        EventCode::RetryDeclined => Event::Run(run, RunEvent::RetryAnswered(item.index, false)),
        EventCode::ListEnded => Event::Run(run, RunEvent::ListEnded),
        EventCode::ListFailed => Event::Run(run, RunEvent::ListFailed),
        EventCode::Faulted => Event::Run(run, RunEvent::Faulted),
        EventCode::Aborted => Event::Run(run, RunEvent::Aborted),
        EventCode::Closing => Event::Closing,
        EventCode::Hurry => Event::Hurry,
    })
}

/// A command's run, number and item.
type Numbers = [i64; 3];

fn of_pool(number: Option<usize>) -> Numbers {
    [NONE.into(), number.map_or(NONE.into(), |number| number as i64), NONE.into()]
}

fn of_run(run: RunId, number: u64) -> Numbers {
    [run as i64, number as i64, NONE.into()]
}

fn of_item(item: ItemId, number: usize) -> Numbers {
    [item.run as i64, number as i64, item.index as i64]
}

pub fn encode(notices: Vec<Notice>) -> (Vec<f64>, Vec<Detail>) {
    let (mut numbers, mut details) = (Vec::with_capacity(notices.len() * COMMAND_LENGTH as usize), Vec::new());
    for notice in notices {
        let (code, [run, number, item]) = match notice {
            Notice::Command(Command::Start(id, item, _)) => (CommandCode::Download, of_item(item, id)),
            notice => {
                let Some((code, numbers, detail)) = encode_rare(notice) else { continue };
                details.extend(detail);
                (code, numbers)
            }
        };
        numbers.extend([f64::from(code as u8), run as f64, number as f64, item as f64]);
    }
    (numbers, details)
}

fn encode_rare(notice: Notice) -> Option<(CommandCode, Numbers, Option<Detail>)> {
    let (code, numbers, detail) = match notice {
        Notice::Command(Command::Expire((id, item), limit)) => {
            let numbers = item.map_or(of_pool(Some(id)), |item| of_item(item, id));
            (CommandCode::Expire, numbers, Detail::Text((limit.as_micros() as f64 / 1000.0).to_string()))
        }
        Notice::Command(command) => return encode_command(command).map(|(code, numbers)| (code, numbers, None)),
        Notice::Listed(item) => return Some((CommandCode::Listed, of_item(item, 0), None)),
        Notice::NothingMatched(item, count) => {
            return Some((CommandCode::NothingMatched, of_item(item, count as usize), None));
        }
        Notice::TreeEnded(item) => return Some((CommandCode::TreeEnded, of_item(item, 0), None)),
        Notice::Choose(item, ticket, files) => (
            CommandCode::Choose,
            of_item(item, ticket as usize),
            Detail::Files(files.into_iter().map(Into::into).collect()),
        ),
        Notice::Removed(run, removed) => (CommandCode::Removed, of_run(run, 0), Detail::Removed((*removed).into())),
        Notice::Released(run, items) => {
            return Some((CommandCode::Released, [run as i64, items.start as i64, items.end as i64], None));
        }
        Notice::Found(item, found) => (CommandCode::Found, of_item(item, 0), Detail::Found((*found).into())),
        Notice::Failed(item, failure) => (CommandCode::Failed, of_item(item, 0), Detail::Failure((*failure).into())),
        Notice::Named(item, path) => (CommandCode::Named, of_item(item, 0), Detail::Text(path)),
        Notice::Buffer(id, item, bytes) => (CommandCode::Buffer, of_item(item, id), Detail::Bytes(bytes.into())),
        Notice::Stream(id, item, chunks) => {
            (CommandCode::Stream, of_item(item, id), Detail::Stream(StreamReader::from(*chunks)))
        }
        Notice::Saved(item, saved) => (CommandCode::Saved, of_item(item, 0), Detail::Saved((*saved).into())),
        Notice::Planned(item, path, length) => {
            let bytes = length.map(|length| length as f64);
            (CommandCode::Saved, of_item(item, 0), Detail::Saved(SavedFields { path, status: "planned", bytes }))
        }
        Notice::Progress(run, progress) => {
            (CommandCode::Progress, of_run(run, 0), Detail::Progress((*progress).into()))
        }
        Notice::Trace(run, line) => (CommandCode::Trace, of_run(run, 0), Detail::Text(line)),
        Notice::Fault(run, failure) => (CommandCode::Fault, of_run(run, 0), Detail::Failure((*failure).into())),
        Notice::Crashed(failure) => (CommandCode::Crashed, of_pool(None), Detail::Failure((*failure).into())),
        Notice::Settled(run, outcome, progress) => {
            let (outcome, index) = match outcome {
                Outcome::Done => (OutcomeCode::Done, 0),
                Outcome::ItemFailed(index) => (OutcomeCode::ItemFailed, index),
                Outcome::SomeFailed => (OutcomeCode::SomeFailed, 0),
                Outcome::ConnectionFailed => (OutcomeCode::ConnectionFailed, 0),
                Outcome::Interrupted => (OutcomeCode::Interrupted, 0),
            };
            (
                CommandCode::Settle,
                of_item(ItemId { run, index }, outcome as usize),
                Detail::Progress((*progress).into()),
            )
        }
    };
    Some((code, numbers, Some(detail)))
}

/// `None` for those that the engine carries out itself.
fn encode_command(command: Command) -> Option<(CommandCode, Numbers)> {
    Some(match command {
        Command::Connect(id, _) => (CommandCode::Connect, of_pool(Some(id))),
        Command::Verify(id) => (CommandCode::Verify, of_pool(Some(id))),
        Command::Close(id) => (CommandCode::Close, of_pool(Some(id))),
        Command::Ping((id, item)) => (CommandCode::Ping, item.map_or(of_pool(Some(id)), |item| of_item(item, id))),
        Command::Read(run, until) => (CommandCode::Read, of_run(run, until)),
        Command::AskRetry(item) => (CommandCode::AskRetry, of_item(item, 0)),
        Command::GiveUp(item, None) => (CommandCode::GiveUp, of_item(item, 0)),
        Command::GiveUp(item, Some(_)) => (CommandCode::GiveUpWithServer, of_item(item, 0)),
        Command::End(failed) => (CommandCode::End, of_pool(failed)),
        _ => return None,
    })
}
