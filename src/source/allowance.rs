//! The memory that listings take while they arrive, all together.

use tokio::sync::{Mutex, MutexGuard, Semaphore, SemaphorePermit};

use crate::model::{Code, Failure, Result};

/// In bytes. Most listings are smaller, and never wait.
const FREE: usize = 64 << 10;
const SHARED: usize = 32 << 20;

pub struct ListingBudget {
    shared: Semaphore,
    /// Once that is used up, one listing at a time goes on, so that they never all wait for each other.
    overdraft: Mutex<()>,
}

impl Default for ListingBudget {
    fn default() -> Self {
        Self { shared: Semaphore::new(SHARED), overdraft: Mutex::default() }
    }
}

/// One listing's part.
pub struct Allowance<'a> {
    budget: &'a ListingBudget,
    size: usize,
    shares: Vec<SemaphorePermit<'a>>,
    overdraft: Option<MutexGuard<'a, ()>>,
}

impl ListingBudget {
    pub fn allowance(&self) -> Allowance<'_> {
        Allowance { budget: self, size: 0, shares: Vec::new(), overdraft: None }
    }
}

impl Allowance<'_> {
    /// Waits until there is room for `bytes` more, and fails if that makes more than `most`.
    pub async fn grow(&mut self, bytes: usize, most: usize) -> Result<()> {
        self.size += bytes;
        if self.size > most {
            return Err(Failure::new(
                Code::TooLarge,
                format!("The folder's listing is larger than {} MiB", most >> 20),
            ));
        }
        while self.overdraft.is_none() && self.size > FREE * (1 + self.shares.len()) {
            tokio::select! {
            biased;
            Ok(share) = self.budget.shared.acquire_many(FREE as u32) => self.shares.push(share),
            overdraft = self.budget.overdraft.lock() => self.overdraft = Some(overdraft),
            }
        }
        Ok(())
    }
}
