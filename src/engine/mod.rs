//! Runs the pool's commands: it takes in the list, opens sessions, and moves each file to where it goes.

mod arrived;
mod assembly;
mod bounds;
mod connection;
mod context;
mod descriptors;
mod direct;
mod dispatcher;
mod driver;
mod filter;
mod intake;
mod joints;
mod link;
mod meter;
mod notice;
mod operation;
mod plan;
mod pushed;
mod reader;
mod report;
mod sequence;
mod servers;
mod stillness;
mod task;
#[cfg(test)]
mod tests;
pub mod threads;
mod transfer;
mod walk;

pub use context::{Delivery, FileRules, Setup};
pub use direct::DirectConnection;
pub use driver::{Driver, Status};
pub use filter::Filter;
pub use notice::{Found, Host, Notice, Progress};
pub use pushed::{Answer, PushedFile};
pub use report::{closed_failure, failure_of_panic};
pub use sequence::Chunks;
pub use stillness::Stillness;
pub use task::Listed;
