//! Sessions connect together, but log in one at a time until that is known to lock no account.

use std::time::Instant;

use tokio::sync::Mutex;

use crate::model::{Code, Failure, Fault, Result};

#[derive(Default)]
pub struct LoginGate(Mutex<Record>);

#[derive(Default)]
struct Record {
    accepted: u8,
    refusal: Option<(Instant, Failure)>,
}

impl LoginGate {
    /// A refusal also stands for the sessions that were opening at the time. Whether to open more is the pool's choice.
    /// `is_password` tells what has worked: that may be good only once, so the second login with it goes alone too.
    pub async fn run(
        &self,
        opening_since: Instant,
        is_password: impl Fn() -> bool,
        login: impl Future<Output = Result<()>>,
    ) -> Result<()> {
        let mut record = self.0.lock().await;
        if record.accepted > u8::from(is_password()) {
            drop(record);
            return login.await;
        }
        if let Some((_, refusal)) = record.refusal.as_ref().filter(|(time, _)| *time >= opening_since) {
            return Err(refusal.clone());
        }
        // This stays if the login is given up in mid-course.
        let unanswered = Failure::new(Code::Login, "The server did not answer the login in time");
        record.refusal = Some((Instant::now(), unanswered.with_fault(Fault::Untrusted)));
        let result = login.await;
        record.accepted += u8::from(result.is_ok());
        record.refusal = result.clone().err().filter(|it| it.code == Code::Login).map(|it| (Instant::now(), it));
        result
    }
}
