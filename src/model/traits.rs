//! What a protocol allows the pool to assume.

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Traits {
    /// Whether a session is tied to a login.
    pub logs_in: bool,
    /// Whether a server's first sessions may open together without any risk of locking an account.
    pub opens_together: bool,
    /// Whether its servers show a folder that others upload to. A file may then be unfinished, and gone once it is read.
    pub serves_uploads: bool,
    /// Whether a part that is not read to the file's end is still known to be of one version.
    pub checks_parts: bool,
}

impl Traits {
    pub const CAUTIOUS: Self = Self { logs_in: true, opens_together: false, serves_uploads: false, checks_parts: true };
}
