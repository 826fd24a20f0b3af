//! Commands, and the paths in them.

use percent_encoding::percent_decode_str;
use url::Url;

use crate::model::{Code, Failure, Result};

/// Telnet's "interpret as command" (RFC 854).
const IAC: u8 = 255;

/// One line for the server, with its ending. Not `Debug`, since it may hold a password.
#[derive(Clone)]
pub struct Command {
    line: Vec<u8>,
    /// Whether someone else's text in it has an `IAC`.
    pub needs_escaping: bool,
}

impl Command {
    pub fn new(line: &'static str) -> Self {
        Self { line: [line.as_bytes(), b"\r\n"].concat(), needs_escaping: false }
    }

    /// `TYPE I` with Telnet's "interrupt" in it, which only a server that speaks Telnet passes over.
    pub fn telnet_probe() -> Self {
        Self { line: b"TYPE \xff\xf4I\r\n".into(), needs_escaping: false }
    }

    /// The only way for anyone else's text to reach the server.
    pub fn with(verb: &'static str, argument: &[u8]) -> Result<Self> {
        if !fits_on_a_line(argument) {
            return Err(cannot_be_sent(if matches!(verb, "USER" | "PASS") { "login" } else { "name" }));
        }
        Ok(Self { line: [verb.as_bytes(), b" ", argument, b"\r\n"].concat(), needs_escaping: argument.contains(&IAC) })
    }

    pub fn bytes(&self, is_telnet: bool) -> impl Iterator<Item = u8> {
        let escapes = is_telnet && self.needs_escaping;
        self.line.iter().flat_map(move |&byte| std::iter::repeat_n(byte, 1 + usize::from(escapes && byte == IAC)))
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
