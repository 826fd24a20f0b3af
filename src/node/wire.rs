//! Events and commands as numbers: a code and two operands each. `lib/wire.js` is the other half.

use super::values::{FailureFields, milliseconds};
use crate::driver::Notice;
use crate::pool::{Command, Event, Fault, Outcome};

pub fn decode(&[code, a, b]: &[f64; 3]) -> Option<Event> {
    let (slot, item) = (a as usize, b as u64);
    Some(match code as u8 {
        0 => Event::Downloaded(slot),
        1 => Event::Saved(slot),
        2 => Event::Connected(slot),
        3 => Event::Closed(slot),
        4 => Event::Listed(0),
        5 => Event::ListEnded,
        6 => Event::ListFailed,
        7 => Event::ConnectFailed { slot, retry_after: milliseconds(b) },
        8 => Event::ConnectAbandoned(slot),
        9 => Event::SaveFailed(slot, item),
        10 => Event::CloseFailed(slot),
        11 => Event::Skipped(slot),
        12 => Event::RetryAnswered { item, retry: a != 0.0 },
        13 => Event::Faulted,
        14 => Event::Aborted,
        15 => Event::DownloadFailed(slot, Fault::Unknown),
        16 => Event::DownloadFailed(slot, Fault::Busy { retry_after: milliseconds(b) }),
        17 => Event::DownloadFailed(slot, Fault::Transient),
        18 => Event::DownloadFailed(slot, Fault::Permanent),
        19 => Event::DownloadFailed(slot, Fault::Crowded),
        20 => Event::DownloadFailed(slot, Fault::Unreachable),
        _ => return None,
    })
}

pub fn event_of(fault: Fault) -> u8 {
    match fault {
        Fault::Unknown => 15,
        Fault::Busy { .. } => 16,
        Fault::Transient => 17,
        Fault::Permanent => 18,
        Fault::Crowded => 19,
        Fault::Unreachable => 20,
    }
}

/// The numbers, and the failures that they refer to by position.
pub fn encode(notices: Vec<Notice>) -> (Vec<f64>, Vec<FailureFields>) {
    let (mut numbers, mut failures) = (Vec::with_capacity(notices.len() * 3), Vec::new());
    let mut put = |code: u8, a: u64, b: u64| numbers.extend([f64::from(code), a as f64, b as f64]);
    for notice in notices {
        match notice {
            Notice::Command(command) => match command {
                Command::Download(slot, item) => put(0, slot as u64, item),
                Command::Connect(slot) => put(1, slot as u64, 0),
                Command::Close(slot) => put(2, slot as u64, 0),
                Command::Expire(slot) => put(3, slot as u64, 0),
                Command::Read(until) => put(4, until, 0),
                Command::AskRetry(item) => put(5, item, 0),
                Command::GiveUp { item, cause } => put(6, item, cause),
                Command::Progress { total, saved, failed, connections } => {
                    put(11, total, saved);
                    put(7, failed, connections as u64);
                }
                Command::Settle(Outcome::Done) => put(8, 0, 0),
                Command::Settle(Outcome::ItemFailed(item)) => put(8, 1, item),
                Command::Settle(Outcome::SomeFailed) => put(8, 2, 0),
                Command::Settle(Outcome::ConnectionFailed) => put(8, 3, 0),
                Command::Settle(Outcome::CloseFailed(slot)) => put(8, 4, slot as u64),
                Command::Settle(Outcome::Interrupted) => put(8, 5, 0),
            },
            Notice::Saved(items) => put(9, items.start, items.end),
            Notice::Failed(item, failure) => {
                put(10, item, failures.len() as u64);
                failures.push((*failure).into());
            }
        }
    }
    (numbers, failures)
}
