//! How many downloads one server takes at once, learnt from what it refuses.

use std::time::Duration;

use super::backoff::{Backoff, LONGEST_RETRY_AFTER};
use super::{Fault, Item};

const UNLIMITED: usize = usize::MAX;
const FIRST_PROBE_INTERVAL: Duration = Duration::from_secs(1);
const LONGEST_PROBE_INTERVAL: Duration = Duration::from_secs(30);
/// A busy server is given up when nothing got through for this long and this many rounds.
const PATIENCE: Duration = Duration::from_secs(30);
const PATIENCE_ROUNDS: u32 = 3;
/// A server that was given up gets another chance after this, in case the list is still going.
const ABSENCE: Duration = Duration::from_secs(30);

/// An attempt to run one more download than the server took before.
#[derive(Clone, Copy, PartialEq)]
enum Probe {
    None,
    Offered,
    Running(Item),
}

pub struct Server {
    max: usize,
    capacity: usize,
    active: usize,
    has_answered: bool,
    /// Rounds in a row in which every download was refused, and when the first ended.
    refused_rounds: u32,
    refused_since: Duration,
    /// The end of the latest `Retry-After`.
    quiet_until: Duration,
    resume_at: Option<Duration>,
    probe: Probe,
    probe_at: Option<Duration>,
    probe_interval: Duration,
    /// Once the server is given up: the item whose error stands for all of its items.
    pub given_up_by: Option<Item>,
}

impl Server {
    pub fn new(max: usize) -> Self {
        Self {
            max,
            capacity: UNLIMITED,
            active: 0,
            has_answered: false,
            refused_rounds: 0,
            refused_since: Duration::ZERO,
            quiet_until: Duration::ZERO,
            resume_at: None,
            probe: Probe::None,
            probe_at: None,
            probe_interval: FIRST_PROBE_INTERVAL,
            given_up_by: None,
        }
    }

    pub fn capacity(&self) -> usize {
        self.capacity
    }

    pub fn active(&self) -> usize {
        self.active
    }

    /// Whether its items may leave the queue: to start, or to fail if it is given up.
    pub fn takes_items(&self) -> bool {
        self.given_up_by.is_some() || (self.resume_at.is_none() && self.active < self.capacity)
    }

    pub fn wake_at(&self) -> Option<Duration> {
        self.resume_at.or(self.probe_at)
    }

    pub fn wake(&mut self, now: Duration) {
        if self.resume_at.take_if(|at| *at <= now).is_some() && self.given_up_by.take().is_some() {
            self.refused_rounds = 0;
        }
        if self.probe_at.take_if(|at| *at <= now).is_some() && self.refused_rounds == 0 {
            self.offer_probe();
        }
    }

    pub fn started(&mut self, item: Item, now: Duration) {
        self.active += 1;
        if self.probe == Probe::Offered && self.active == self.capacity {
            self.probe = Probe::Running(item);
            // A long download that is not refused within the interval has passed too.
            self.probe_at = Some(now + self.probe_interval);
        }
    }

    /// A download ended in any way but a refusal.
    pub fn answered(&mut self, item: Item, now: Duration) {
        self.active -= 1;
        self.has_answered = true;
        self.refused_rounds = 0;
        if self.probe == Probe::Running(item) {
            self.offer_probe();
        } else if self.capacity != UNLIMITED && self.probe == Probe::None {
            self.probe_at.get_or_insert(now + self.probe_interval);
        }
    }

    pub fn refused(&mut self, item: Item, fault: Fault, pool: usize, now: Duration, backoff: &mut Backoff) {
        self.active -= 1;
        if let Fault::Busy { retry_after } = fault {
            self.has_answered = true;
            self.quiet_until = self.quiet_until.max(now + retry_after.min(LONGEST_RETRY_AFTER));
            // One down, not down to `active`: idle connections may be among those it serves.
            self.capacity = self.capacity.min(pool).saturating_sub(1).max(1);
        } else {
            self.capacity = self.capacity.min(self.active).max(1);
        }
        if std::mem::replace(&mut self.probe, Probe::None) != Probe::None {
            self.probe_interval = (self.probe_interval * 2).min(LONGEST_PROBE_INTERVAL);
        }
        self.probe_at = Some(self.quiet_until.max(now + self.probe_interval));
        if self.active > 0 {
            return;
        }

        if self.refused_rounds == 0 {
            self.refused_since = now;
        }
        self.refused_rounds = self.refused_rounds.saturating_add(1);
        let is_worth_trying = match fault {
            Fault::Unreachable => self.refused_rounds <= backoff.connect_retries(self.has_answered),
            _ => self.refused_rounds < PATIENCE_ROUNDS || now < self.refused_since + PATIENCE,
        };
        let pause = if is_worth_trying { backoff.after(self.refused_rounds) } else { ABSENCE };
        self.resume_at = Some(self.quiet_until.max(now + pause));
        self.given_up_by = (!is_worth_trying).then_some(item);
    }

    fn offer_probe(&mut self) {
        self.probe_at = None;
        if self.capacity < self.max {
            self.capacity += 1;
            self.probe = Probe::Offered;
        } else {
            self.capacity = UNLIMITED;
            self.probe = Probe::None;
            self.probe_interval = FIRST_PROBE_INTERVAL;
        }
    }
}
