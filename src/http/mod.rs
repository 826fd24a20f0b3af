//! The built-in HTTP(S) client: hyper's connection-level API, so that sockets can be counted.

mod client;
mod connection;
mod dial;
mod request;
mod response;
mod shelf;
mod socket;
mod tls;
mod version;

pub use client::{Client, Settings};
pub use connection::{Connection, Part};
pub use response::Response;
pub use version::Version;
