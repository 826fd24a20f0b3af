//! The classes that `lib/` uses. They are not public API, and `lib/` has validated their input.

pub mod directory;
pub mod http;
mod mailbox;
pub mod run;
pub mod text;
pub mod values;
mod wire;
