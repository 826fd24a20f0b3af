//! The scheduler: events in, commands out. It has no I/O and no clock of its own.

mod attempts;
mod backoff;
mod concurrency;
mod connections;
mod crowding;
mod dealing;
mod health;
mod job;
mod look_ahead;
mod opening;
mod pace;
mod progress;
mod protocol;
mod queue;
mod recovery;
mod refusals;
mod scheduler;
mod server;
mod shares;
mod socket_limit;
mod splitting;
#[cfg(test)]
mod tests;
mod timeouts;
mod timers;
mod verdicts;
mod window;
mod witnesses;

pub use protocol::{
    Command, Config, ConnectionId, Counts, Event, Gain, ItemId, Lesson, Operation, Outcome, Reporting, ServerId, Wait,
    WaitReason, Work,
};
pub use scheduler::Scheduler;
pub use splitting::MOST_PARTS;
pub use verdicts::LONGEST_RETRY_AFTER;
