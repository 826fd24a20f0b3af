//! The simulator is `engine`, `transfers`, `world` and `referee`. The other modules are tests.

mod bad_files;
mod engine;
mod fairness;
mod limits;
mod load;
mod outages;
mod pace;
mod properties;
mod referee;
mod retries;
mod scale;
mod sharing;
mod splitting;
mod transfers;
mod world;
