//! Runs the pool's commands: it takes in the lists, opens sessions, and moves each file to where it goes.
//! Each of these folders uses only those after it: `dispatch`, `work`, `folder`, `file`, `request`.

mod descriptors;
mod dispatch;
mod driver;
mod file;
mod folder;
mod request;
#[cfg(test)]
mod tests;
pub mod threads;
mod work;

pub use dispatch::notice::{Active, Found, Host, Notice, Progress, Removed};
pub use driver::{Driver, Status};
pub use file::sequence::Chunks;
pub use folder::choice::{Choice, Detail};
pub use folder::filter::Filter;
pub use folder::relocation::Relocation;
pub use folder::removal::Disposal;
pub use folder::tree::Tree;
pub use folder::walk::Errands;
pub use request::rules::FileRules;
pub use request::stillness::Stillness;
pub use work::context::{Delivery, Setup};
pub use work::direct::DirectConnection;
pub use work::pushed::{Answer, PushedFile};
pub use work::task::Listed;
