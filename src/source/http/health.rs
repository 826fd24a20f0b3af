//! What the end of a socket or a stream says about the server.

use std::error::Error;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

use crate::model::{Code, Failure, Fault};
use crate::net::tls_failure;

/// A socket that waited longer than this for its first request may have been closed for being idle.
const LONGEST_NEW: Duration = Duration::from_secs(1);
/// Streams that may go wrong, with no whole file in between, before HTTP/2 is given up.
const MOST_STRIKES: u32 = 3;

pub struct Age(Instant);

impl Age {
    pub fn start() -> Self {
        Self(Instant::now())
    }

    pub fn is_new(&self) -> bool {
        self.0.elapsed() < LONGEST_NEW
    }
}

pub fn unanswered(error: &(dyn Error + 'static), fault: Fault) -> Failure {
    tls_failure(error).unwrap_or_else(|| {
        Failure::caused_by(Code::ConnectionLost, "The connection ended without an answer", error).with_fault(fault)
    })
}

pub fn cut_short(error: &(dyn Error + 'static)) -> Failure {
    Failure::caused_by(Code::ConnectionLost, "The file was cut short", error).with_fault(Fault::Transient)
}

/// Whether one server's HTTP/2 works. Once broken, it stays so for the run, unless there is nothing else.
#[derive(Default)]
pub struct Http2Health {
    has_answered: AtomicBool,
    is_broken: AtomicBool,
    is_all_there_is: AtomicBool,
    strikes: AtomicU32,
}

impl Http2Health {
    pub fn has_answered(&self) -> bool {
        self.has_answered.load(Relaxed)
    }

    pub fn is_broken(&self) -> bool {
        self.is_broken.load(Relaxed) && !self.is_all_there_is.load(Relaxed)
    }

    /// The server refuses HTTP/1.1.
    pub fn mark_indispensable(&self) {
        self.is_all_there_is.store(true, Relaxed);
    }

    pub fn mark_answered(&self) {
        self.has_answered.store(true, Relaxed);
    }

    pub fn mark_completed(&self) {
        self.strikes.store(0, Relaxed);
    }

    pub fn mark_broken(&self) {
        self.is_broken.store(true, Relaxed);
    }

    pub fn strike(&self) {
        if self.strikes.fetch_add(1, Relaxed) + 1 >= MOST_STRIKES {
            self.mark_broken();
        }
    }
}
