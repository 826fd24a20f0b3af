//! Gives up on a server that has gone silent.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::task::Poll;
use std::time::Duration;

use tokio::task::unconstrained;
use tokio::time::{Instant, Sleep};

use crate::model::{Code, Failure, Fault, Result};

/// One timer for many waits. Work that is ready at once never touches it.
pub struct StallTimer {
    timeout: Duration,
    sleep: Option<Pin<Box<Sleep>>>,
}

impl StallTimer {
    pub fn new(timeout: Duration) -> Self {
        Self { timeout, sleep: None }
    }

    /// Fails unless `work` ends within the timeout. Time between two calls does not count.
    pub async fn watch<T>(&mut self, work: impl Future<Output = T>) -> Result<T> {
        let mut work = pin!(work);
        let mut is_timing = false;
        poll_fn(|context| {
            if let Poll::Ready(output) = work.as_mut().poll(context) {
                return Poll::Ready(Ok(output));
            }
            let sleep = self.sleep.get_or_insert_with(|| Box::pin(tokio::time::sleep(self.timeout)));
            if !std::mem::replace(&mut is_timing, true) {
                sleep.as_mut().reset(Instant::now() + self.timeout);
            }
            // `work` may use up the task's budget on every turn, as on a flood of interim replies.
            pin!(unconstrained(sleep.as_mut())).poll(context).map(|()| Err(self.failure()))
        })
        .await
    }

    /// What `watch` fails with.
    pub fn failure(&self) -> Failure {
        let message = format!("The server sent nothing for {} ms", self.timeout.as_millis());
        Failure::new(Code::Timeout, message).with_fault(Fault::Transient)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn work_that_is_always_busy_still_times_out() {
        let flood = async {
            let began = Instant::now();
            while began.elapsed() < Duration::from_secs(5) {
                tokio::task::consume_budget().await;
            }
        };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
        let outcome = runtime.block_on(StallTimer::new(Duration::from_millis(10)).watch(flood));
        assert!(outcome.is_err_and(|failure| failure.code == Code::Timeout));
    }
}
