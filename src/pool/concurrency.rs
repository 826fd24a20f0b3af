//! How many downloads one server takes at once, learnt from what it refuses.
//!
//! A refusal lowers the limit to what is being served. Since the file may have been at fault, the
//! next download that passes raises it again, as a probe. Only a refused probe makes it settle.

use std::time::Duration;

use super::job::Turn;

const UNLIMITED: usize = usize::MAX;
const FIRST_PROBE_INTERVAL: Duration = Duration::from_secs(1);
const LONGEST_PROBE_INTERVAL: Duration = Duration::from_secs(30);

#[derive(Clone, Copy)]
struct Probe {
    /// The limit to fall back to.
    from: usize,
    /// The attempt that filled the new limit, once there is one.
    turn: Option<Turn>,
}

pub struct Concurrency {
    max: usize,
    limit: usize,
    /// The limit that a refused probe has shown. Up to it, probes need no wait.
    settled: usize,
    probe: Option<Probe>,
    step: usize,
    probe_at: Duration,
    probe_interval: Duration,
    /// Whether the refusals are known to be the server's doing, and not the files'.
    pub is_confirmed: bool,
}

impl Concurrency {
    pub fn new(max: usize) -> Self {
        Self {
            max,
            limit: UNLIMITED,
            settled: UNLIMITED,
            probe: None,
            step: 1,
            probe_at: Duration::ZERO,
            probe_interval: FIRST_PROBE_INTERVAL,
            is_confirmed: false,
        }
    }

    pub fn limit(&self) -> usize {
        self.limit
    }

    pub fn is_limited(&self) -> bool {
        self.limit != UNLIMITED
    }

    /// More connections than this are of no use for now.
    pub fn ceiling(&self) -> usize {
        self.limit.max(self.settled)
    }

    pub fn is_probe(&self, turn: Turn) -> bool {
        self.probe.is_some_and(|probe| probe.turn.is_some_and(|first| turn >= first))
    }

    /// Returns whether it is the probe.
    pub fn started(&mut self, turn: Turn, active: usize) -> bool {
        let probe = self.probe.as_mut().filter(|probe| probe.turn.is_none() && active >= self.limit);
        probe.map(|probe| probe.turn = Some(turn)).is_some()
    }

    pub fn passed(&mut self, turn: Turn, now: Duration) {
        if self.is_probe(turn) {
            if self.limit > self.settled {
                (self.settled, self.probe_interval) = (self.limit, FIRST_PROBE_INTERVAL);
            } else if self.limit < self.settled {
                self.step = self.step.saturating_mul(2);
            }
            self.probe = None;
        }
        self.offer_probe(now);
    }

    /// When a probe is due though nothing ends, as among long downloads.
    pub fn wake_at(&self) -> Option<Duration> {
        (self.is_limited() && self.probe.is_none()).then_some(self.probe_at)
    }

    pub fn offer_probe(&mut self, now: Duration) {
        if !self.is_limited() || self.probe.is_some() || (self.limit >= self.settled && now < self.probe_at) {
            return;
        }
        if self.limit >= self.max {
            *self = Self::new(self.max);
        } else {
            self.probe = Some(Probe { from: self.limit, turn: None });
            let most = if self.limit < self.settled { self.settled } else { self.limit + 1 };
            self.limit = self.limit.saturating_add(self.step).min(most).min(self.max);
        }
    }

    /// `active` are the downloads that are left. Returns whether the limit has settled.
    pub fn refused(&mut self, turn: Turn, active: usize, quiet_until: Duration, now: Duration) -> bool {
        let settles = self.is_confirmed && self.is_probe(turn) && self.probe.is_some_and(|p| p.from + 1 == self.limit);
        let before = self.probe.take().map_or(self.limit, |probe| probe.from);
        self.limit = before.min(active).max(1);
        self.step = 1;
        if settles {
            self.settled = before;
            self.probe_interval = (self.probe_interval * 2).min(LONGEST_PROBE_INTERVAL);
        }
        self.probe_at = quiet_until.max(now + self.probe_interval);
        settles
    }
}
