//! The core of `pooledDownload`.
//!
//! - [`pool`]: the scheduler, which makes every pooling decision and imports nothing else.
//! - [`driver`]: gives a scheduler its clock and delivers its commands.
//! - [`http`] and [`directory`]: the two built-in ends. Neither knows the other.
//! - [`native`]: joins those two, so that no byte passes through JavaScript.
//! - [`node`]: the JavaScript interface, and the only code that names napi.
//! - [`item`], [`failure`] and [`threads`]: what the built-in ends share.

mod directory;
mod driver;
mod failure;
mod http;
mod item;
mod native;
pub mod node;
mod pool;
mod threads;
