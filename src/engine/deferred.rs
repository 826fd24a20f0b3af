//! Work on the disk that a socket thread puts off until its next requests are out, so that neither it nor the server
//! waits for the other.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::task::Poll;

use super::descriptor_table;

/// So many jobs may wait while answers keep coming. They fill a server's pause of about half a millisecond.
const MOST_WAITING: usize = 32;
/// So many are done in a row when no answer has come.
const JOBS_PER_TURN: usize = 4;

thread_local! {
    static JOBS: RefCell<VecDeque<Box<dyn FnOnce()>>> = RefCell::default();
}

/// Runs `job` on this thread, after those before it. A job that panics is only dropped.
pub fn defer(job: impl FnOnce() + 'static) {
    if waiting() == 0 {
        tokio::spawn(serve());
    }
    JOBS.with_borrow_mut(|jobs| jobs.push_back(Box::new(job)));
}

fn waiting() -> usize {
    JOBS.with_borrow(VecDeque::len)
}

async fn serve() {
    while let before @ 1.. = waiting() {
        // The sockets that have an answer run meanwhile.
        tokio::task::yield_now().await;
        let due = if waiting() == before {
            JOBS_PER_TURN
        } else {
            let_started_tasks_run().await;
            // Each job holds a descriptor.
            waiting().saturating_sub(if descriptor_table::is_large() { MOST_WAITING } else { 0 })
        };
        for job in std::iter::from_fn(|| JOBS.with_borrow_mut(VecDeque::pop_front)).take(due) {
            let _ = catch_unwind(AssertUnwindSafe(job));
        }
    }
}

/// Unlike `yield_now`, it does not look at the sockets, whose new answers would come before those tasks' requests.
async fn let_started_tasks_run() {
    let mut has_yielded = false;
    poll_fn(|context| {
        if std::mem::replace(&mut has_yielded, true) {
            return Poll::Ready(());
        }
        context.waker().wake_by_ref();
        Poll::Pending
    })
    .await
}
