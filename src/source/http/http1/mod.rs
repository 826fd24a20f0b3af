//! HTTP/1.1 (RFC 9112), parsed by httparse. The task that uses a socket also reads it, so dropping it closes it at once.

mod framing;
mod head;
mod socket;
#[cfg(test)]
mod tests;

pub use framing::is_chunked;
pub use socket::{Route, Socket, send};

type Malformed = Box<dyn std::error::Error + Send + Sync>;
