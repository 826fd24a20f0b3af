//! Servers that behave in one particular way, over stretches of time too long to wait for.

use std::time::Duration;

use super::simulator::{Record, View, World, config, ms, simulate};
use crate::pool::{Config, Fault, Item, Outcome, ServerId};

const BUSY: Fault = Fault::Busy { retry_after: Duration::ZERO };

/// Refuses a download at once if `fault` says so, and otherwise takes 100 ms over it.
struct Scripted<D> {
    fault: D,
    admits: fn(&View) -> bool,
    servers: usize,
}

fn scripted<D: FnMut(Item, &View) -> Option<Fault>>(fault: D) -> Scripted<D> {
    Scripted { fault, admits: |_| true, servers: 1 }
}

impl<D: FnMut(Item, &View) -> Option<Fault>> World for Scripted<D> {
    fn connect(&mut self, view: &View) -> (Duration, bool) {
        (ms(1), (self.admits)(view))
    }
    fn download(&mut self, item: Item, view: &View) -> (Duration, Option<Fault>) {
        let fault = (self.fault)(item, view);
        (ms(if fault.is_some() { 1 } else { 100 }), fault)
    }
    fn server_of(&self, item: Item) -> ServerId {
        item as usize % self.servers
    }
}

fn run(config: Config, mut world: impl World) -> Record {
    let length = config.length.expect("a length");
    simulate(config, length, &mut world)
}

fn start_times(record: &Record, of: Item) -> Vec<Duration> {
    record.starts.iter().filter(|(_, item)| *item == of).map(|(at, _)| *at).collect()
}

fn lenient(length: Item, max: usize) -> Config {
    Config { routed: true, stop_on_error: false, ..config(length, max) }
}

#[test]
fn a_server_that_serves_three_is_used_at_full_speed_and_probed_rarely() {
    for fault in [BUSY, Fault::Crowded, Fault::Unreachable] {
        let limited = scripted(|_, view| (view.serving >= 3).then_some(fault));
        let record = run(Config { routed: true, ..config(3_000, 16) }, limited);
        assert_eq!(record.outcome, Some(Outcome::Done));
        assert!(record.ended_at < ms(101_000), "{fault:?}: {:?}", record.ended_at);
        assert!(record.refusals <= 13 + 7, "{fault:?}: {}", record.refusals);
    }
}

#[test]
fn a_server_that_counts_open_connections_is_served_once_the_extra_ones_close() {
    let record = run(config(300, 8), scripted(|_, view| (view.open > 3).then_some(BUSY)));
    assert_eq!(record.outcome, Some(Outcome::Done));
    assert!(record.ended_at < ms(15_000), "{:?}", record.ended_at);
}

#[test]
fn the_pool_grows_back_after_a_passing_overload() {
    let overloaded = scripted(|_, view| (ms(1_000)..ms(4_000)).contains(&view.now).then_some(BUSY));
    let record = run(config(8_000, 8), overloaded);
    assert_eq!(record.outcome, Some(Outcome::Done));
    assert!(record.ended_at < ms(110_000), "{:?}", record.ended_at);
}

#[test]
fn a_server_that_stays_busy_ends_the_run_within_45_seconds() {
    for stop_on_error in [true, false] {
        let record = run(Config { stop_on_error, ..config(1_000, 8) }, scripted(|_, _| Some(BUSY)));
        assert!(matches!(record.outcome, Some(Outcome::ItemFailed(_))));
        assert!((ms(30_000)..ms(45_000)).contains(&record.ended_at), "{:?}", record.ended_at);
        assert!(record.refusals < 30, "{}", record.refusals);
    }
}

#[test]
fn retry_after_is_honoured_up_to_a_minute() {
    for (asked, waited) in [(5_000, 5_000), (3_600_000, 60_000)] {
        let busy = Fault::Busy { retry_after: ms(asked) };
        let record = run(config(5, 1), scripted(|_, view| (view.now < ms(50)).then_some(busy)));
        assert_eq!(record.starts[1].0 - record.starts[0].0, ms(waited + 1));
    }
}

#[test]
fn files_that_are_always_busy_do_not_keep_the_others_from_arriving() {
    let record = run(lenient(500, 8), scripted(|item, _| (item % 10 == 0).then_some(BUSY)));
    assert_eq!((record.saved.len(), record.given_up.len()), (450, 50));
}

#[test]
fn one_dead_or_busy_server_fails_only_its_own_files_and_slows_no_other() {
    for fault in [Fault::Unreachable, Fault::Busy { retry_after: ms(20_000) }] {
        let world = Scripted { servers: 2, ..scripted(|item, _| (item % 2 == 0).then_some(fault)) };
        let record = run(Config { retries: 3, even: false, ..lenient(1_600, 8) }, world);
        assert_eq!(record.outcome, Some(Outcome::SomeFailed));
        assert!(record.saved.len() == 800 && record.saved.iter().all(|item| item % 2 == 1));
        assert!(start_times(&record, 1_599)[0] < ms(10_500));
        assert!(record.refusals < 20, "{}", record.refusals);
    }
}

#[test]
fn a_server_that_was_given_up_is_tried_again_later_in_a_long_run() {
    let down = |item, view: &View| (item % 2 == 0 && view.now < ms(5_000)).then_some(Fault::Unreachable);
    let record = run(lenient(2_000, 2), Scripted { servers: 2, ..scripted(down) });
    assert!(record.given_up.contains(&0) && record.saved.contains(&1_998));
}

#[test]
fn a_file_that_always_hangs_up_fails_as_itself() {
    let record = run(lenient(100, 4), scripted(|item, _| (item == 7).then_some(Fault::Crowded)));
    assert_eq!((record.outcome, record.saved.len()), (Some(Outcome::SomeFailed), 99));
}

#[test]
fn retries_wait_twice_as_long_each_time_up_to_ten_seconds() {
    let record = run(Config { retries: 10, ..config(1, 1) }, scripted(|_, _| Some(Fault::Transient)));
    let starts = start_times(&record, 0);
    assert_eq!(starts.len(), 11);
    for (index, pair) in starts.windows(2).enumerate() {
        let full = ms(100 << index).min(ms(10_000));
        assert!((full / 2..=full).contains(&(pair[1] - pair[0] - ms(1))));
    }
}

#[test]
fn a_permanent_fault_costs_neither_a_retry_nor_a_reconnect() {
    let missing = scripted(|item, _| (item == 3).then_some(Fault::Permanent));
    let record = run(Config { retries: 5, ..lenient(20, 2) }, missing);
    assert_eq!((record.starts.len(), record.connects), (20, 2));
}

#[test]
fn a_lost_connection_is_replaced_within_the_limit_that_the_server_showed() {
    let lossy = scripted(|item, view| (item % 20 == 10 && view.attempts == 0).then_some(Fault::Unknown));
    let record = run(Config { retries: 1, ..config(100, 8) }, Scripted { admits: |view| view.open < 3, ..lossy });
    assert_eq!((record.outcome, record.most_open, record.connects), (Some(Outcome::Done), 3, 4 + 5));
}

#[test]
fn the_others_take_the_share_of_a_connection_that_cannot_be_replaced() {
    let lossy = scripted(|item, view| (item == 10 && view.attempts == 0).then_some(Fault::Unknown));
    let record = run(Config { retries: 1, ..config(300, 3) }, Scripted { admits: |view| view.attempts < 3, ..lossy });
    assert_eq!((record.outcome, record.connects), (Some(Outcome::Done), 3 + 7));
    assert!(record.shares[1].abs_diff(record.shares[2]) <= 1);
}

#[test]
fn losing_every_connection_for_good_is_a_connection_failure() {
    let dying = scripted(|item, _| (item >= 10).then_some(Fault::Unknown));
    let record = run(Config { retries: 3, ..config(100, 3) }, Scripted { admits: |view| view.attempts < 3, ..dying });
    assert_eq!(record.outcome, Some(Outcome::ConnectionFailed));
    assert!(record.ended_at < ms(8_000));
}
