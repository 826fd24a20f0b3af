//! Sessions connect together, but log in one at a time until that is known to lock no account.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Instant;

use tokio::sync::{Mutex, MutexGuard};

use crate::model::{Code, Failure, Fault, Result};

#[derive(Default)]
pub struct LoginGate(Mutex<Record>);

#[derive(Default)]
struct Record {
    accepted: u8,
    refusal: Option<(Instant, Failure)>,
}

/// A login that goes alone. If it is given up while a password is unanswered, that counts as a refusal.
struct Turn<'a> {
    record: MutexGuard<'a, Record>,
    /// `None` once the login has ended.
    awaits_verdict: Option<&'a AtomicBool>,
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        if self.awaits_verdict.is_some_and(|awaits| awaits.load(Relaxed)) {
            self.record.refusal = Some((Instant::now(), unanswered()));
        }
    }
}

/// Some servers are slow to refuse, on purpose. Another try could lock the account.
pub fn unanswered() -> Failure {
    Failure::new(Code::Login, "The server did not answer the password in time").with_fault(Fault::Untrusted)
}

impl LoginGate {
    /// A refusal of the first login stands for the whole run. A later one may be a limit, so it stands only for the
    /// sessions that were opening at the time, and whether to open more is the pool's choice.
    ///
    /// `is_password` tells what has worked: that may be good only once, so the second login with it goes alone too.
    pub async fn run(
        &self,
        opening_since: Instant,
        is_password: impl Fn() -> bool,
        awaits_verdict: &AtomicBool,
        login: impl Future<Output = Result<()>>,
    ) -> Result<()> {
        let record = self.0.lock().await;
        if record.accepted > u8::from(is_password()) {
            drop(record);
            return login.await;
        }
        if let Some((time, refusal)) = &record.refusal
            && (record.accepted == 0 || *time >= opening_since)
        {
            return Err(refusal.clone());
        }
        let mut turn = Turn { record, awaits_verdict: Some(awaits_verdict) };
        let result = login.await;
        turn.awaits_verdict = None;
        turn.record.accepted += u8::from(result.is_ok());
        turn.record.refusal = result.clone().err().filter(|it| it.code == Code::Login).map(|it| (Instant::now(), it));
        result
    }
}
