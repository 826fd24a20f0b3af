//! A password that has worked once may be good only once, or for one session. So the second login with it goes alone.

use std::time::Instant;

use tokio::sync::Mutex;

use crate::model::{Code, Failure, Result};

#[derive(Default)]
pub struct SecondLogin(Mutex<Verdict>);

#[derive(Default)]
enum Verdict {
    #[default]
    Unknown,
    Accepted,
    Refused(Instant, Failure),
}

impl SecondLogin {
    /// A refusal also stands for the sessions that were opening at the time. Whether to open more is the pool's choice.
    pub async fn run(&self, opening_since: Instant, login: impl Future<Output = Result<()>>) -> Result<()> {
        let mut verdict = self.0.lock().await;
        match &*verdict {
            Verdict::Accepted => {
                drop(verdict);
                return login.await;
            }
            Verdict::Refused(time, refusal) if *time >= opening_since => return Err(refusal.clone()),
            _ => {}
        }
        let result = login.await;
        match &result {
            Ok(()) => *verdict = Verdict::Accepted,
            Err(refusal) if refusal.code == Code::Login => *verdict = Verdict::Refused(Instant::now(), refusal.clone()),
            Err(_) => {}
        }
        result
    }
}
