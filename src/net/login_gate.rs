//! Sockets connect together, but log in one at a time until that is known to lock no account.

use std::sync::Arc;
use std::time::Instant;

use tokio::sync::{Mutex, OwnedMutexGuard};

use crate::model::{Failure, Result};

#[derive(Clone, Default)]
pub struct LoginGate(Arc<Mutex<Record>>);

#[derive(Default)]
struct Record {
    accepted: usize,
    refusal: Option<(Instant, Failure)>,
}

/// Leave to log in. If it is alone, the others wait until it has its verdict or is dropped.
#[derive(Default)]
pub struct Turn(Option<OwnedMutexGuard<Record>>);

impl LoginGate {
    /// The first login goes alone, and its refusal is final.
    pub async fn turn(&self) -> Result<Turn> {
        self.turn_until(|| 1, None).await
    }

    /// Logins go alone until `enough` have been accepted. A refusal of the first is final. A later one may be a limit,
    /// so with `opening_since` it stands only if it came after that, and whether to open more is the pool's choice.
    pub async fn turn_until(&self, enough: impl Fn() -> usize, opening_since: Option<Instant>) -> Result<Turn> {
        let record = self.0.clone().lock_owned().await;
        match &record.refusal {
            _ if record.accepted >= enough() => Ok(Turn(None)),
            Some((time, refusal)) if record.accepted == 0 || opening_since.is_none_or(|since| *time >= since) => {
                Err(refusal.clone())
            }
            _ => Ok(Turn(Some(record))),
        }
    }
}

impl Turn {
    pub fn is_alone(&self) -> bool {
        self.0.is_some()
    }

    pub fn accept(&mut self) {
        if let Some(mut record) = self.0.take() {
            (record.accepted, record.refusal) = (record.accepted + 1, None);
        }
    }

    pub fn refuse(&mut self, refusal: Failure) {
        if let Some(mut record) = self.0.take() {
            record.refusal = Some((Instant::now(), refusal));
        }
    }
}
