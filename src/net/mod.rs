//! Dialling, proxies, TLS and time limits, for every protocol.

mod dial;
mod tls;

pub use dial::{Dialer, Settings, Stream};
