//! Whose fault a failure may be. A source says what it saw, and the pool weighs the evidence.

use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// The user's own `download` failed. Nothing is known, so its connection may be dead.
    Unknown,
    /// The file's: another attempt would end the same way.
    Permanent,
    /// Another attempt may pass. If other files fail too, the server is down.
    Transient,
    /// The file's, unless it passes with fewer in flight: some servers say "full" with a 403.
    Denied,
    /// The same, but another attempt may pass even if the fault is the file's.
    Declined,
    /// The server said that it is full, or asked for a pause. Zero if it did not say how long.
    Busy { retry_after: Duration },
    /// A new socket was hung up on, or this process has no descriptor for one more: probably full.
    Crowded,
    /// No socket could be opened to the server.
    Unreachable,
    /// The server refused the login, or we refused its key. Asking again could lock an account.
    Untrusted,
    /// No other file can be saved either, as on a full disk.
    Fatal,
}

impl Fault {
    /// Zero unless the server named a time.
    pub fn retry_after(self) -> Duration {
        if let Self::Busy { retry_after } = self { retry_after } else { Duration::ZERO }
    }
}
