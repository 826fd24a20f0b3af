//! Keeps a slow disk from stopping the sockets. On a quick one, a call costs less than handing it to another thread.

use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
use std::time::{Duration, Instant};

use crate::model::{Code, Failure, Result};

/// A local disk takes microseconds for a call, and a network disk a round trip.
const SLOW_CALL: Duration = Duration::from_micros(400);
const NANOSECONDS_FOR_A_BYTE: u64 = 2;
/// One slow call may only have lost its core.
const SLOW_SCORE: u8 = 2;
const HIGHEST_SCORE: u8 = 8;

/// How slow one kind of call has been lately.
#[derive(Clone, Default)]
pub struct Gauge(Arc<AtomicU8>);

impl Gauge {
    pub fn is_slow(&self) -> bool {
        self.0.load(Relaxed) >= SLOW_SCORE
    }

    /// For a call that moves so many bytes.
    pub fn time<T>(&self, bytes: usize, call: impl FnOnce() -> T) -> T {
        let began = Instant::now();
        let result = call();
        let was_slow = began.elapsed() > SLOW_CALL + Duration::from_nanos(bytes as u64 * NANOSECONDS_FOR_A_BYTE);
        let score = self.0.load(Relaxed);
        self.0.store(if was_slow { (score + 1).min(HIGHEST_SCORE) } else { score.saturating_sub(1) }, Relaxed);
        result
    }

    /// In place, or else on a thread of its own. There it goes on if the future is dropped.
    pub async fn run<T: Send + 'static>(
        &self,
        bytes: usize,
        call: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<T> {
        if !self.is_slow() {
            return self.time(bytes, call);
        }
        let gauge = self.clone();
        off_thread(move || gauge.time(bytes, call)).await
    }
}

pub async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    let result = tokio::task::spawn_blocking(work).await;
    result.map_err(|error| Failure::caused_by(Code::Internal, "Work on a file was broken off", &error))?
}
