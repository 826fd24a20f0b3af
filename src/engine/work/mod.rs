//! What runs on other threads, and reports back.

pub mod connection;
pub mod context;
pub mod direct;
pub mod intake;
mod operation;
pub mod pushed;
pub mod report;
pub mod task;
