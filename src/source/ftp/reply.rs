//! The server's replies (RFC 959, 4.2), and what they mean.

use std::time::Duration;

use chrono::NaiveDateTime;

use super::time::{self, number};
use crate::model::{Code, Failure, Fault, Result};
use crate::source::quote::quote;

/// In bytes, all its lines together. Greetings are the longest, at a few KiB.
pub const LONGEST_REPLY: usize = 256 * 1024;

pub const BUSY: Fault = Fault::Busy { retry_after: Duration::ZERO };

#[derive(Clone)]
pub struct Reply {
    pub code: u16,
    /// Without the codes.
    pub lines: Vec<Vec<u8>>,
}

#[derive(Default)]
pub struct Parser {
    unfinished: Option<Reply>,
    length: usize,
}

impl Parser {
    /// Takes a line with its ending, and gives the reply that it ends.
    pub fn push(&mut self, line: &[u8]) -> Result<Option<Reply>> {
        self.length += line.len();
        if self.length > LONGEST_REPLY {
            return Err(Failure::new(Code::BadResponse, format!("A reply is longer than {LONGEST_REPLY} bytes")));
        }
        let line = line.trim_ascii_end();
        let (mut reply, text, is_last) = match (self.unfinished.take(), split_code(line)) {
            (None, Some((code, is_last, text))) => (Reply { code, lines: Vec::new() }, text, is_last),
            (None, None) if line.is_empty() => return Ok(None),
            (None, None) => return Err(Failure::new(Code::BadResponse, "The server's answer is not FTP")),
            (Some(reply), Some((code, is_last, text))) if code == reply.code => (reply, text, is_last),
            (Some(reply), _) => (reply, line, false),
        };
        reply.lines.push(text.to_vec());
        if !is_last {
            self.unfinished = Some(reply);
            return Ok(None);
        }
        self.length = 0;
        Ok(Some(reply))
    }
}

/// The code, whether it marks a last line, and the text.
fn split_code(line: &[u8]) -> Option<(u16, bool, &[u8])> {
    let (digits, rest) = line.split_at_checked(3)?;
    let code = number(digits).filter(|code| (100..600).contains(code))? as u16;
    match rest {
        [] => Some((code, true, rest)),
        [mark @ (b' ' | b'-'), text @ ..] => Some((code, *mark == b' ', text)),
        _ => None,
    }
}

impl Reply {
    pub fn is_preliminary(&self) -> bool {
        self.code / 100 == 1
    }

    pub fn is_done(&self) -> bool {
        self.code / 100 == 2
    }

    pub fn wants_more(&self) -> bool {
        self.code / 100 == 3
    }

    pub fn is_refusal(&self) -> bool {
        self.code >= 400
    }

    /// Whether the server does not know the command, or not in this form.
    pub fn is_unsupported(&self) -> bool {
        matches!(self.code, 500..=504)
    }

    /// `phrases` are in lower case.
    pub fn mentions(&self, phrases: &[&str]) -> bool {
        let text = self.in_lower_case();
        phrases.iter().any(|phrase| text.contains(phrase))
    }

    pub fn in_lower_case(&self) -> String {
        String::from_utf8_lossy(&self.lines.join(&b' ')).to_ascii_lowercase()
    }

    /// The first word of a positive reply, as SIZE and MDTM give it.
    pub fn value(&self) -> Option<&[u8]> {
        self.lines.last().filter(|_| self.is_done())?.split(u8::is_ascii_whitespace).find(|word| !word.is_empty())
    }

    pub fn time(&self) -> Option<NaiveDateTime> {
        time::parse_exact(self.value()?)
    }

    /// The port in a reply to EPSV or PASV. The address in the latter is not to be trusted.
    pub fn port(&self) -> Option<u16> {
        let extended = |line: &[u8]| {
            let inside = line.rsplit(|&byte| byte == b'(').next()?;
            let delimiter = *inside.first()?;
            let fields: Vec<_> = inside.split(|&byte| byte == delimiter).collect();
            let [[], _, _, port, _] = fields[..] else { return None };
            number(port)
        };
        let classic = |line: &[u8]| {
            line.split(|byte| !byte.is_ascii_digit() && !b", ".contains(byte)).find_map(|run| {
                let parts: Vec<_> = run.split(|&byte| byte == b',').map(<[u8]>::trim_ascii).collect();
                let [_, _, _, _, high, low] = parts[..] else { return None };
                let byte = |digits| number(digits).filter(|&value| value < 256);
                Some(byte(high)? * 256 + byte(low)?)
            })
        };
        let parse = match self.code {
            229 => extended,
            227 => classic,
            _ => return None,
        };
        self.lines.iter().find_map(|line| parse(line))?.try_into().ok().filter(|&port| port != 0)
    }

    /// The path in a reply to PWD, in which a quote is doubled.
    pub fn path(&self) -> Option<Vec<u8>> {
        let line = self.lines.iter().find(|line| line.contains(&b'"')).filter(|_| self.is_done())?;
        let mut bytes = line.iter().copied().skip_while(|&byte| byte != b'"').skip(1).peekable();
        let mut path = Vec::new();
        loop {
            match bytes.next()? {
                b'"' if bytes.next_if_eq(&b'"').is_none() => return Some(path),
                byte => path.push(byte),
            }
        }
    }

    /// Many servers say that they are full with 530, the code of a wrong password, so only the words tell.
    pub fn says_full(&self) -> bool {
        const FULL: &[&str] = &[
            "too many c", // connections, clients, concurrent...
            "too many sessions",
            "too many simultaneous",
            "too many users",
            "maximum number of c",
            "maximum number of allowed",
            "maximum number of s",
            "maximum number of users",
            "maximum connections",
            "max connections",
            "connection limit",
            "session limit",
            "user limit",
            "already connected",
        ];
        const REFUSED: &[&str] = &["failed", "failure", "attempts", "incorrect", "password", "banned", "cleartext"];
        (self.code == 421 || self.mentions(FULL)) && !self.mentions(REFUSED)
    }

    pub fn failure(&self) -> Failure {
        let fault = match self.code {
            421 => BUSY,
            530 if self.says_full() => BUSY,
            400..500 => Fault::Transient,
            _ => Fault::Permanent,
        };
        Failure::new(Code::FtpStatus, format!("The server answered {self}")).with_status(self.code).with_fault(fault)
    }
}

impl std::fmt::Display for Reply {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "{} {}", self.code, quote(&self.lines.join(&b' ')))
    }
}
