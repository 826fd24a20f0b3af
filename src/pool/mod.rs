//! The scheduler: events in, commands out. It has no I/O and no clock of its own.

mod backlog;
mod backoff;
mod connections;
mod opening;
mod progress;
mod protocol;
mod recovery;
mod scheduler;
mod server;
#[cfg(test)]
mod tests;
mod timers;

pub use protocol::{Command, Config, Event, Fault, Item, Outcome, Reporting, ServerId, Slot};
pub use scheduler::Scheduler;
