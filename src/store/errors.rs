//! From the system's errors to the store's failures.

use std::io::{self, ErrorKind};

use super::system;
use crate::model::{Code, Failure, Fault};

pub fn write_failure(context: &str, error: &io::Error) -> Failure {
    let failure = Failure::caused_by(Code::Write, context, error);
    if let Some(name) = system::descriptor_shortage(error) {
        return Failure { system_code: Some(name), ..failure.with_fault(Fault::Crowded) };
    }
    match error.kind() {
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::ReadOnlyFilesystem => {
            failure.with_fault(Fault::Fatal)
        }
        _ => failure,
    }
}

pub fn cannot_write(path: &str, error: &io::Error) -> Failure {
    write_failure(&format!("Cannot write {path:?}"), error)
}

pub fn if_found<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

/// For what the store can do without. A lack of descriptors is still an error, since it passes.
pub fn if_possible<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if system::descriptor_shortage(&error).is_some() => Err(error),
        result => Ok(result.ok()),
    }
}
