//! Dialling, proxies, TLS, logins and time limits, for every protocol.

mod bandwidth;
mod dial;
mod login;
mod login_gate;
mod netrc;
mod pins;
mod prompt_acks;
mod proxy;
mod questions;
mod stall;
mod tcp;
mod tls;
mod tunnel;
mod verifier;

pub use bandwidth::Bandwidth;
pub use dial::{Dialer, Settings};
pub use login::Login;
pub use login_gate::{LoginGate, Turn};
pub use questions::{Account, Answers, Asker, Question, Questions, UnknownHostKey};
pub use stall::StallTimer;
pub use tcp::Stream;
pub use tls::tls_failure;
