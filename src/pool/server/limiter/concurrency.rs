//! How many downloads one server takes at once, learnt from what it refuses.
//!
//! A refusal lowers the limit to what is being served. Since the file may have been at fault, the
//! next download that passes raises it again, as a probe. Only refused probes make it settle.

use std::time::Duration;

use crate::pool::backoff::{FIRST_DELAY, PROMPT, RETEST_AFTER};
use crate::pool::server::request::Turn;

const UNLIMITED: usize = usize::MAX;

#[derive(Clone, Copy)]
struct Probe {
    /// The limit to fall back to.
    from: usize,
    /// The attempt that filled the new limit, once there is one.
    turn: Option<Turn>,
}

pub struct Concurrency {
    pub max: usize,
    limit: usize,
    /// The limit that a refused probe has shown. Up to it, probes need no wait.
    settled: usize,
    probe: Option<Probe>,
    step: usize,
    /// The limit at which the last probe was refused, which may have been chance.
    refused_at: usize,
    /// The probes that were refused in a row while the limit was not confirmed.
    pub doubts: u32,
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
            refused_at: UNLIMITED,
            doubts: 0,
            probe_at: Duration::ZERO,
            probe_interval: PROMPT,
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
        self.limit.max(self.settled.min(self.refused_at))
    }

    pub fn is_probe(&self, turn: Turn) -> bool {
        self.probe.is_some_and(|probe| probe.turn.is_some_and(|first| turn >= first))
    }

    /// Whether the next attempt would test a limit that may be the doing of bad files.
    pub fn is_in_doubt_at(&self, active: usize) -> bool {
        !self.is_confirmed && self.probe.is_some_and(|probe| active >= probe.from)
    }

    /// Returns whether it is the probe.
    pub fn started(&mut self, turn: Turn, active: usize) -> bool {
        let probe = self.probe.as_mut().filter(|probe| probe.turn.is_none() && active >= self.limit);
        probe.map(|probe| probe.turn = Some(turn)).is_some()
    }

    pub fn passed(&mut self, turn: Turn, now: Duration) {
        self.doubts = 0;
        if self.is_probe(turn) {
            if self.limit > self.settled {
                (self.settled, self.probe_interval) = (self.limit, PROMPT);
            } else if self.limit < self.settled {
                self.step = self.step.saturating_mul(2);
            }
            self.probe = None;
            if self.limit >= self.refused_at {
                self.refused_at = UNLIMITED;
            }
        }
        self.offer_probe(now);
    }

    /// While bad files may be all that was refused: goes straight back to what has worked.
    pub fn restore(&mut self, proven: usize) {
        if !self.is_confirmed && self.limit < proven {
            (self.limit, self.probe) = (proven - 1, None);
        }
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
            let most = self.settled.min(self.refused_at - 1).max(self.limit + 1);
            self.limit = self.limit.saturating_add(self.step).min(most).min(self.max);
        }
    }

    /// For a file that may be healthy, where bad ones may be all that was refused.
    pub fn hasten(&mut self, now: Duration) {
        if !self.is_confirmed {
            self.probe_at = self.probe_at.min(now);
            self.offer_probe(now);
        }
    }

    /// Lets probes go on at once.
    pub fn unsettle(&mut self) {
        (self.settled, self.refused_at) = (UNLIMITED, UNLIMITED);
    }

    /// `active` are the downloads that are left. Returns whether the limit has settled.
    pub fn refused(&mut self, active: usize, quiet_until: Duration, now: Duration) -> bool {
        let probe = self.probe.take();
        let before = probe.map_or(self.limit, |probe| probe.from);
        let is_telling = self.is_confirmed && probe.is_some();
        let settles =
            is_telling && before + 1 == self.limit && (self.refused_at == self.limit || before == self.settled);
        if is_telling {
            self.refused_at = self.limit;
        }
        self.limit = before.min(active).max(1);
        self.step = 1;
        if settles {
            // A limit that has just fallen may soon rise again.
            let has_fallen = before < std::mem::replace(&mut self.settled, before) / 2;
            self.probe_interval = if has_fallen { PROMPT } else { (self.probe_interval * 2).min(RETEST_AFTER) };
        }
        if !self.is_confirmed {
            self.doubts = self.doubts.saturating_add(u32::from(probe.is_some()));
            self.probe_at = now + (FIRST_DELAY / 10).saturating_mul(4u32.saturating_pow(self.doubts)).min(RETEST_AFTER);
        } else if settles || self.probe_at <= now {
            self.probe_at = now + self.probe_interval;
        }
        self.probe_at = self.probe_at.max(quiet_until);
        settles
    }
}
