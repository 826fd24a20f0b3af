//! The scheduler: events in, commands out. It has no I/O and no clock of its own. `docs/scheduler.md` is its map.

mod backoff;
mod connections;
mod job;
mod protocol;
mod run;
mod scheduler;
mod server;
mod settings;
mod slab;
#[cfg(test)]
mod tests;
mod timers;

pub use protocol::{
    Command, ConnectionId, Counts, Event, FIRST_FOUND, Gain, ItemId, Lesson, Operation, Outcome, RunEvent, RunId,
    ServerId, Wait, WaitReason, Work,
};
pub use scheduler::{MOST_PARTS, Scheduler};
pub use server::LONGEST_RETRY_AFTER;
pub use settings::{PoolSettings, Reporting, RunSettings};
