//! Gives each source a file name of its own, inside the directory, and the same one on every run.

mod namer;
mod rules;
mod siblings;
mod survey;
mod table;

pub use namer::{Claim, Namer};
pub use rules::{dated_name, kept_name, name_beside_folder, safe_name, without_date};
#[cfg(test)]
mod tests;
