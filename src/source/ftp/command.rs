//! Commands, and the paths in them.

use percent_encoding::percent_decode_str;
use url::Url;

use crate::model::{Code, Failure, Result};

/// One line for the server, with its ending. Not `Debug`, since it may hold a password.
#[derive(Clone)]
pub struct Command(Vec<u8>);

impl Command {
    pub fn new(line: &'static str) -> Self {
        Self([line.as_bytes(), b"\r\n"].concat())
    }

    /// The only way for anyone else's text to reach the server.
    pub fn with(verb: &'static str, argument: &[u8]) -> Result<Self> {
        if !fits_on_a_line(argument) {
            return Err(cannot_be_sent(if matches!(verb, "USER" | "PASS") { "login" } else { "name" }));
        }
        Ok(Self([verb.as_bytes(), b" ", argument, b"\r\n"].concat()))
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }
}

pub fn fits_on_a_line(text: &[u8]) -> bool {
    !text.iter().any(|byte| matches!(byte, b'\r' | b'\n' | 0))
}

fn cannot_be_sent(what: &str) -> Failure {
    Failure::new(Code::InvalidItem, format!("FTP cannot send a {what} that has a line break or a NUL in it"))
}

/// As curl reads it: relative to the login's folder, unless it starts with a second slash or `%2F`.
pub fn path_of(url: &Url) -> Result<Vec<u8>> {
    let path = url.path().strip_prefix('/').unwrap_or(url.path());
    let path = match path.rsplit_once(";type=") {
        Some((path, "i" | "I")) => path,
        Some((_, kind @ ("a" | "A" | "d" | "D"))) => {
            let message = format!("FTP files are only fetched as they are, so the URL cannot end in ;type={kind}");
            return Err(Failure::new(Code::InvalidItem, message));
        }
        _ => path,
    };
    let path: Vec<u8> = percent_decode_str(path).collect();
    if fits_on_a_line(&path) { Ok(path) } else { Err(cannot_be_sent("name")) }
}

/// `path` as seen from `folder`.
pub fn join(folder: &[u8], path: &[u8]) -> Vec<u8> {
    if folder.is_empty() || path.starts_with(b"/") {
        return path.to_vec();
    }
    [folder.strip_suffix(b"/").unwrap_or(folder), b"/", path].concat()
}
