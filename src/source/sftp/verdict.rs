//! What the end of a login tells those who wait for their turn.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::model::{Code, Failure, Fault, Result};
use crate::net::Turn;

/// If it is given up while a password is unanswered, that counts as a refusal.
struct Pending<'a> {
    turn: Turn,
    awaits_verdict: &'a AtomicBool,
}

impl Drop for Pending<'_> {
    fn drop(&mut self) {
        if self.awaits_verdict.load(Relaxed) {
            self.turn.refuse(unanswered());
        }
    }
}

/// Some servers are slow to refuse, on purpose. Another try could lock the account.
pub fn unanswered() -> Failure {
    Failure::new(Code::Login, "The server did not answer the password in time").with_fault(Fault::Untrusted)
}

pub async fn record(turn: Turn, awaits_verdict: &AtomicBool, login: impl Future<Output = Result<()>>) -> Result<()> {
    let mut pending = Pending { turn, awaits_verdict };
    let result = login.await;
    let mut turn = std::mem::take(&mut pending.turn);
    match &result {
        Ok(()) => turn.accept(),
        Err(failure) if failure.code == Code::Login => turn.refuse(failure.clone()),
        Err(_) => {}
    }
    result
}
