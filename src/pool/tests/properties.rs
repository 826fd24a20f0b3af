//! Seeded random runs. The simulator checks each step, and these check each ending.

use std::time::Duration;

use fastrand::Rng;

use super::simulator::{Record, View, World, config, ms, simulate};
use crate::pool::{Command, Config, Event, Fault, Item, Outcome, Reporting, ServerId};

const RUNS: u64 = 3_000;

struct Random {
    rng: Rng,
    slots: usize,
    servers: usize,
    slowest: u64,
    failure_rate: f64,
    faults: Vec<Fault>,
    refuses_connects: bool,
    interrupts: bool,
}

impl Random {
    fn faultless(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        Self {
            slots: rng.usize(1..12),
            servers: 1,
            slowest: [0, 3, 200][rng.usize(..3)],
            failure_rate: 0.0,
            faults: vec![Fault::Unknown],
            refuses_connects: false,
            interrupts: false,
            rng,
        }
    }

    /// A list length, and the configuration of a call without options.
    fn plain_call(&mut self) -> (Item, Config) {
        let length = if self.rng.u8(..20) == 0 { self.rng.u64(..700) } else { self.rng.u64(..40) };
        let max = if length < 40 && self.rng.u8(..8) == 0 { usize::MAX } else { self.rng.usize(1..12) };
        let config =
            Config { length: self.rng.bool().then_some(length), seed: self.rng.u64(..), ..config(length, max) };
        (length, config)
    }

    fn attempt(&mut self) -> (Duration, bool) {
        (ms(self.rng.u64(..=self.slowest)), self.rng.f64() >= self.failure_rate)
    }
}

impl World for Random {
    fn connect(&mut self, view: &View) -> (Duration, bool) {
        let (delay, passes) = self.attempt();
        (delay, view.open < self.slots && (passes || !self.refuses_connects))
    }
    fn download(&mut self, _: Item, _: &View) -> (Duration, Option<Fault>) {
        let (delay, passes) = self.attempt();
        (delay, self.rng.choice(&self.faults).copied().filter(|_| !passes))
    }
    fn save(&mut self) -> (Duration, bool) {
        let (delay, passes) = self.attempt();
        (delay, passes || self.rng.u8(..4) > 0)
    }
    fn close(&mut self) -> (Duration, bool) {
        self.attempt()
    }
    fn should_retry(&mut self) -> (Duration, bool) {
        self.attempt()
    }
    fn list_delay(&mut self) -> Duration {
        self.attempt().0 / 4
    }
    fn server_of(&self, item: Item) -> ServerId {
        item as usize % self.servers
    }
    fn interruption(&mut self) -> Option<(Duration, Event)> {
        let event = if self.rng.bool() { Event::Aborted } else { Event::Faulted };
        self.interrupts.then(|| (ms(self.rng.u64(..=self.slowest * 10)), event))
    }
}

/// Names the seed of a failing run.
fn for_each_seed(check: fn(u64)) {
    for seed in 0..RUNS {
        assert!(std::panic::catch_unwind(|| check(seed)).is_ok(), "seed {seed}");
    }
}

fn assert_closed_together(record: &Record) {
    assert!(record.close_times.windows(2).all(|pair| pair[0] == pair[1]));
}

#[test]
fn without_failures_every_item_is_saved_in_order_and_evenly() {
    for_each_seed(|seed| {
        let mut world = Random::faultless(seed);
        let (length, config) = world.plain_call();
        let wanted = config.max.min(length as usize);
        let record = simulate(config, length, &mut world);

        assert_eq!(record.outcome, Some(Outcome::Done));
        assert_eq!(record.saved.len() as Item, length);
        assert!(record.starts.iter().map(|(_, item)| *item).eq(0..length));
        assert_eq!(record.connects, wanted.min(world.slots + 1));
        assert_eq!(record.shares.len(), wanted.min(world.slots));
        let (least, most) = (record.shares.iter().min(), record.shares.iter().max());
        assert!(most.unwrap_or(&0) - least.unwrap_or(&0) <= 1, "{:?}", record.shares);
        assert_closed_together(&record);
    });
}

#[test]
fn without_options_the_first_failure_ends_the_run() {
    for_each_seed(|seed| {
        let mut world = Random { failure_rate: 0.05, refuses_connects: true, ..Random::faultless(seed) };
        let (length, config) = world.plain_call();
        let record = simulate(config, length, &mut world);

        assert_eq!(record.saved.len() + record.given_up.len(), record.starts.len());
        assert_closed_together(&record);
        match record.outcome {
            Some(Outcome::Done | Outcome::CloseFailed(_)) => assert_eq!(record.saved.len() as Item, length),
            Some(Outcome::ItemFailed(item)) => assert!(record.given_up.contains(&item)),
            Some(Outcome::ConnectionFailed) => assert_eq!((record.connects, record.shares.len()), (1, 0)),
            other => panic!("{other:?}"),
        }
    });
}

#[test]
fn with_any_options_and_faults_the_run_ends_and_accounts_for_every_item() {
    for_each_seed(|seed| {
        let mut world = Random::faultless(seed);
        let (length, plain) = world.plain_call();
        let rng = &mut world.rng;
        let config = Config {
            routed: rng.bool(),
            even: rng.bool(),
            timeout: (rng.u8(..3) == 0).then(|| ms(rng.u64(1..300))),
            retries: rng.u32(..4),
            asks_before_retry: rng.bool(),
            stop_on_error: rng.u8(..3) == 0,
            reporting: [Reporting::OnChange, Reporting::WhileDownloading][rng.usize(..2)],
            ..plain
        };
        let busy = Fault::Busy { retry_after: ms([0, 500, 1_000_000][rng.usize(..3)]) };
        world.faults =
            vec![Fault::Unknown, Fault::Transient, Fault::Permanent, Fault::Crowded, Fault::Unreachable, busy];
        rng.shuffle(&mut world.faults);
        world.faults.truncate(rng.usize(1..=6));
        world.failure_rate = [0.02, 0.2, 0.6, 1.0][rng.usize(..4)];
        world.servers = if config.routed { rng.usize(1..4) } else { 1 };
        world.refuses_connects = rng.bool();
        world.interrupts = rng.u8(..5) == 0;
        let record = simulate(config, length, &mut world);

        let (saved, failed) = (record.saved.len() as u64, record.given_up.len() as u64);
        match record.outcome {
            Some(Outcome::Done | Outcome::CloseFailed(_)) => assert_eq!((saved, failed), (length, 0)),
            Some(Outcome::SomeFailed) => assert!(failed > 0 && saved + failed == length),
            Some(Outcome::ItemFailed(item)) => assert!(record.given_up.contains(&item)),
            Some(Outcome::Interrupted) => assert!(world.interrupts),
            Some(Outcome::ConnectionFailed) | None => assert!(saved < length),
        }
        let (last, earlier) = record.reports.split_last().expect("a last report");
        assert!(matches!(last.1, Command::Progress { saved: s, failed: f, .. } if (s, f) == (saved, failed)));
        assert!(earlier.windows(2).all(|pair| pair[1].0 - pair[0].0 >= ms(100)));
    });
}
