//! A failure of a built-in source or of the store, as plain data. JavaScript makes the `Error` from it.

use std::any::Any;
use std::io::{self, ErrorKind};

use strum::IntoStaticStr;

use super::Fault;

/// The `code`s are public, and listed in `docs/errors.md`.
#[derive(Clone, Copy, Debug, IntoStaticStr, PartialEq)]
#[strum(prefix = "ERR_", serialize_all = "SCREAMING_SNAKE_CASE")]
pub enum Code {
    BadResponse,
    Checksum,
    ConnectionFailed,
    ConnectionLost,
    FileExists,
    FtpStatus,
    Headers,
    HostKey,
    HtmlPage,
    HttpStatus,
    Internal,
    InvalidItem,
    Login,
    NoIndex,
    NotRemoved,
    PathConflict,
    Proxy,
    Redirect,
    SecondHost,
    ServerBusy,
    SftpStatus,
    SshConfig,
    StillChanging,
    Timeout,
    Tls,
    TooLarge,
    Write,
}

/// What the user can do. The library and the command line each put it in the terms of their own options.
#[derive(Clone, Copy, Debug, IntoStaticStr, PartialEq)]
#[strum(serialize_all = "camelCase")]
pub enum Remedy {
    IgnoreSize,
    MaxBufferSize,
    MaxFileSize,
    OwnPath,
    Recursive,
    SecretsFor,
}

#[derive(Clone, Debug)]
pub struct Failure {
    pub code: Code,
    /// Safe to print: no password, no query string and no control character.
    pub message: String,
    pub fault: Fault,
    /// The HTTP status, FTP reply code or SFTP status, if there was one.
    pub status: Option<u16>,
    /// The system's name for the cause, such as `ENOSPC`.
    pub system_code: Option<&'static str>,
    pub remedy: Option<Remedy>,
    /// Where in the directory the file is, if it arrived whole and could not get its own name.
    pub kept_as: Option<Box<str>>,
    /// Whether the bytes that came before it may be wrong too, so that nothing is resumed from them.
    pub taints: bool,
}

pub type Result<T> = std::result::Result<T, Failure>;

impl Failure {
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        let (status, system_code, remedy, kept_as, taints) = Default::default();
        Self { code, message: message.into(), fault: Fault::Permanent, status, system_code, remedy, kept_as, taints }
    }

    /// A failure whose message goes on with the innermost source of `error`.
    pub fn caused_by(code: Code, context: &str, error: &(dyn std::error::Error + 'static)) -> Self {
        let chain = || std::iter::successors(Some(error), |error| error.source());
        let reason = chain().last().unwrap_or(error).to_string().replace(char::is_control, " ");
        let system_code = chain().find_map(|error| system_code(error.downcast_ref::<io::Error>()?.kind()));
        Self { system_code, ..Self::new(code, format!("{context}: {reason}")) }
    }

    pub fn of_panic(panic: Box<dyn Any + Send>) -> Self {
        let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        let message = format!("pooled-download has a bug: {}", text.unwrap_or("a panic").escape_debug());
        Self::new(Code::Internal, message).with_fault(Fault::Fatal)
    }

    pub fn closed() -> Self {
        Self::new(Code::ConnectionLost, "The connection was closed").with_fault(Fault::Transient)
    }

    /// For a file that is not as its server described it a moment before.
    pub fn changed() -> Self {
        let failure =
            Self::new(Code::BadResponse, "The file changed while it was being downloaded, or its size is wrong");
        failure.with_fault(Fault::Transient).with_remedy(Remedy::IgnoreSize)
    }

    pub fn with_fault(self, fault: Fault) -> Self {
        Self { fault, ..self }
    }

    pub fn with_status(self, status: u16) -> Self {
        Self { status: Some(status), ..self }
    }

    pub fn with_remedy(self, remedy: Remedy) -> Self {
        Self { remedy: Some(remedy), ..self }
    }

    pub fn kept_as(self, path: Box<str>) -> Self {
        Self { message: format!("{}. What was fetched is kept as {path:?}", self.message), kept_as: Some(path), ..self }
    }

    /// Whether it is the `save` that failed, which is never retried.
    pub fn is_of_saving(&self) -> bool {
        matches!(self.code, Code::Checksum | Code::FileExists | Code::PathConflict | Code::Write)
            && matches!(self.fault, Fault::Permanent | Fault::Fatal)
    }

    /// Whether the server said that there is no such file, so that a part of it is of no more use.
    pub fn is_gone(&self) -> bool {
        self.fault == Fault::Permanent
            && matches!(
                (self.code, self.status),
                (Code::HttpStatus, Some(404 | 410)) | (Code::FtpStatus, Some(550)) | (Code::SftpStatus, Some(2))
            )
    }
}

fn system_code(kind: ErrorKind) -> Option<&'static str> {
    Some(match kind {
        ErrorKind::AlreadyExists => "EEXIST",
        ErrorKind::ConnectionRefused => "ECONNREFUSED",
        ErrorKind::ConnectionReset => "ECONNRESET",
        ErrorKind::FileTooLarge => "EFBIG",
        ErrorKind::HostUnreachable => "EHOSTUNREACH",
        ErrorKind::IsADirectory => "EISDIR",
        ErrorKind::NetworkUnreachable => "ENETUNREACH",
        ErrorKind::NotADirectory => "ENOTDIR",
        ErrorKind::NotFound => "ENOENT",
        ErrorKind::PermissionDenied => "EACCES",
        ErrorKind::QuotaExceeded => "EDQUOT",
        ErrorKind::ReadOnlyFilesystem => "EROFS",
        ErrorKind::StorageFull => "ENOSPC",
        ErrorKind::TimedOut => "ETIMEDOUT",
        _ => return None,
    })
}
