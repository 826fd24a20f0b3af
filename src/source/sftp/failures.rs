//! What can go wrong between us and the server, and whose fault it is.

use std::time::Duration;

use russh::Disconnect;
use russh::client::RemoteDisconnectInfo;
use russh::keys::PublicKey;

use crate::model::{Code, Failure, Fault};
use crate::source::quote::quote;

pub const BUSY: Fault = Fault::Busy { retry_after: Duration::ZERO };

pub const END_OF_FILE: u16 = 1;
pub const NO_SUCH_FILE: u16 = 2;
pub const PERMISSION_DENIED: u16 = 3;
pub const GENERAL_FAILURE: u16 = 4;

pub fn of_status(status: u32, text: &[u8]) -> Failure {
    let (meaning, fault) = match status {
        1 => ("End of file", Fault::Permanent),
        2 => ("No such file", Fault::Permanent),
        3 => ("Permission denied", Fault::Permanent),
        4 => ("Failure", Fault::Transient),
        6 | 7 => ("Connection lost", Fault::Transient),
        8 => ("Operation unsupported", Fault::Permanent),
        _ => ("Refused", Fault::Permanent),
    };
    let text = Some(quote(text)).filter(|text| !text.is_empty());
    let message = format!("The server answered with status {status}: {}", text.as_deref().unwrap_or(meaning));
    Failure::new(Code::SftpStatus, message).with_fault(fault).with_status(status.try_into().unwrap_or(u16::MAX))
}

fn of_ssh(error: &russh::Error) -> Failure {
    use russh::Error::{Disconnect, HUP, IO, NoCommonAlgo, RecvError, SendError, Version};
    match error {
        Disconnect | HUP | RecvError | SendError => hung_up(),
        IO(error) if error.kind() == std::io::ErrorKind::UnexpectedEof => hung_up(),
        IO(error) => {
            Failure::caused_by(Code::ConnectionLost, "The connection was lost", error).with_fault(Fault::Transient)
        }
        Version => Failure::new(Code::BadResponse, "The server does not speak SSH 2"),
        NoCommonAlgo { kind, theirs, .. } => {
            let (kind, theirs) = (format!("{kind:?}").to_lowercase(), quote(theirs.join(", ").as_bytes()));
            let message = format!("The server offers no {kind} algorithm that is safe and known, only {theirs}");
            Failure::new(Code::ConnectionFailed, message)
        }
        _ => Failure::caused_by(Code::BadResponse, "SSH failed", error).with_fault(Fault::Transient),
    }
}

pub fn of_goodbye(goodbye: &RemoteDisconnectInfo) -> Failure {
    const FULL: &[&str] = &["too many c", "too many sessions", "too many users", "maximum number of c"];
    let text = quote(goodbye.message.as_bytes());
    let lower_case = text.to_lowercase();
    let message = if text.is_empty() { hung_up().message } else { format!("The server hung up: {text}") };
    if matches!(goodbye.reason_code, Disconnect::TooManyConnections) || FULL.iter().any(|s| lower_case.contains(s)) {
        return Failure::new(Code::ServerBusy, message).with_fault(BUSY);
    }
    Failure { message, ..hung_up() }
}

pub fn hung_up() -> Failure {
    Failure::new(Code::ConnectionLost, "The server hung up").with_fault(Fault::Transient)
}

pub fn bad_response(what: &str) -> Failure {
    Failure::new(Code::BadResponse, format!("The server sent {what}")).with_fault(Fault::Transient)
}

/// Why a connection did not come about, or has ended.
#[derive(Debug)]
pub enum Refusal {
    /// The server's key, whether the host has none on record, and what is wrong with it.
    HostKey {
        key: Box<PublicKey>,
        is_new: bool,
        failure: Failure,
    },
    Ssh(russh::Error),
}

impl From<russh::Error> for Refusal {
    fn from(error: russh::Error) -> Self {
        Self::Ssh(error)
    }
}

impl From<&Refusal> for Failure {
    fn from(refusal: &Refusal) -> Self {
        match refusal {
            Refusal::HostKey { failure, .. } => failure.clone(),
            Refusal::Ssh(error) => of_ssh(error),
        }
    }
}
