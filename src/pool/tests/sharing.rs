//! Several runs on one pool.

use std::time::Duration;

use super::engine::simulate;
use super::referee::Record;
use super::world::{BUSY, Call, Config, Host, Key, Reply, World, assert_within, built_in, callbacks, ms, secs, wide};
use crate::model::Fault;
use crate::pool::{Outcome, RunEvent, RunSettings};

fn lasting(config: Config) -> Config {
    Config { idle_timeout: Some(secs(30)), retries: 0, stop_on_error: true, ..config }
}

fn both(length: u64, max: usize) -> [Config; 2] {
    [lasting(callbacks(length, max)), lasting(built_in(length, max))]
}

/// With a request for one file at each of these times.
fn asked_at(times: impl IntoIterator<Item = Duration>, config: &Config, world: World) -> Record {
    let calls = times.into_iter().map(|at| Call::new(at, 1, config)).collect();
    simulate(config.clone(), World { calls, ..world })
}

fn is_of_run(item: Key, run: u64) -> bool {
    item >> 50 == run
}

#[test]
fn one_file_does_not_wait_behind_a_long_list() {
    for config in both(5000, 4) {
        let record = asked_at([ms(100)], &config, World::new(5000, wide(1)));
        assert_within!(record.endings[&1].1, ..ms(130));
    }
}

#[test]
fn one_file_does_not_wait_for_the_slow_saves_of_another_run() {
    let config = lasting(callbacks(50, 2));
    let mut saves = 0..4;
    let save = Box::new(move |_, _: &mut _| (if saves.next().is_some() { secs(60) } else { ms(0) }, None));
    let record = asked_at([secs(1)], &config, World { save, ..World::new(50, wide(1)) });
    assert_within!(record.endings[&1].1, ..ms(1020));
    assert_eq!(record.starts.iter().filter(|start| start.at < secs(60)).count(), 5);
}

#[test]
fn many_requests_share_the_logins_that_a_server_admits() {
    for config in both(1, 64) {
        let world = World::new(1, Host { most_sockets: (4, BUSY), ..wide(1) });
        let record = asked_at([ms(0); 200], &config, world);
        assert!(record.endings.values().all(|(outcome, _)| *outcome == Outcome::Done));
        assert_within!(record.failed_connects, 1..=if config.built_in { 8 } else { 1 });
    }
}

#[test]
fn a_limit_is_tested_every_thirty_seconds_and_a_raised_one_is_noticed() {
    let config = lasting(callbacks(1, 8));
    let mut connects = 0;
    let world = World::new(1, Host { transfer: secs(1), ..wide(1) }).refusing(move |_, now| {
        connects += 1;
        (connects > 2 && now < secs(100)).then_some(Fault::Unknown)
    });
    let record = asked_at((0..600).map(|count| ms(250) * count), &config, world);
    assert_eq!((record.failed_connects, record.closes.len()), (4, 8));
}

#[test]
fn a_server_that_was_given_up_is_tried_again_by_the_next_request() {
    for config in both(1, 4) {
        let world = World::new(1, wide(1)).refusing(|_, now| (now < ms(500)).then_some(Fault::Unreachable));
        let record = asked_at([ms(0), ms(1000)], &config, world);
        let outcomes: Vec<_> = record.endings.values().map(|(outcome, _)| *outcome == Outcome::Done).collect();
        assert_eq!(outcomes, [false, false, true]);
        assert_within!(record.endings[&2].1, ..ms(1030));
    }
}

#[test]
fn a_refused_login_is_never_tried_again() {
    let world = World::new(1, wide(1)).refusing(|_, _| Some(Fault::Untrusted));
    let record = asked_at([secs(1), secs(3600)], &lasting(built_in(1, 4)), world);
    assert_eq!((record.connects, record.failed.len()), (1, 3));
}

#[test]
fn a_file_that_is_always_busy_holds_up_no_other_run_for_long() {
    for config in both(1, 4) {
        let world = World::new(1, wide(1)).failing(|request| is_of_run(request.item, 0).then_some(BUSY));
        let record = asked_at([secs(60)], &config, world);
        assert_eq!(record.endings[&1].0, Outcome::Done);
        assert_within!(record.endings[&1].1, ..secs(63));
    }
}

#[test]
fn a_forbidden_file_does_not_make_other_runs_wait_for_a_long_download() {
    let world = World::new(1, wide(100)).replying(|request| match request.item >> 50 {
        0 => Reply::Slow(secs(600)),
        1 => Reply::Fail(Fault::Denied),
        _ => Reply::Body,
    });
    let record = asked_at([secs(1), secs(2), secs(3)], &lasting(built_in(1, 8)), world);
    assert_within!(record.endings[&2].1, ..secs(4));
    assert_within!(record.endings[&1].1, ..secs(10));
}

#[test]
fn an_abort_closes_only_the_connection_that_carries_its_file() {
    let config = lasting(callbacks(1, 4));
    let aborted = Call { interruption: Some((secs(1), RunEvent::Aborted)), ..Call::new(ms(0), 1, &config) };
    let calls = vec![aborted, Call::new(secs(3), 0, &config)];
    let record = simulate(config, World { calls, ..World::new(1, Host { transfer: secs(2), ..wide(1) }) });
    assert_eq!((record.outcome, record.endings[&1].0), (Some(Outcome::Done), Outcome::Interrupted));
    assert!(record.closes.iter().map(|(_, at)| at.as_secs()).eq([1, 3]));
}

#[test]
fn idle_connections_close_and_their_server_is_forgotten() {
    for config in both(20, 4) {
        let record = asked_at((1..50).map(secs).chain([secs(200)]), &config, World::new(20, wide(1)));
        assert!(record.closes.iter().map(|(_, at)| at.as_secs()).eq([30, 30, 30, 79, 200]), "{:?}", record.closes);
        assert!(record.forgotten.iter().map(|(at, _)| at.as_secs()).eq([109]));
    }
}

#[test]
fn a_connection_that_says_it_is_usable_survives_a_failed_download() {
    let world = World::new(1, wide(1)).failing(|request| is_of_run(request.item, 1).then_some(Fault::Unknown));
    let world = World { is_usable: Some(Box::new(|_, _| true)), ..world };
    let record = asked_at([secs(1), secs(2)], &lasting(callbacks(1, 4)), world);
    assert_eq!((record.connects, record.verifications, record.endings[&2].0), (1, 3, Outcome::Done));
}

#[test]
fn a_retry_goes_to_no_connection_that_has_idled_as_long() {
    let config = Config { retries: 1, ..lasting(callbacks(20, 4)) };
    let world = World::new(20, wide(1))
        .failing(|request| (request.now > secs(1) && request.sockets > 1).then_some(Fault::Unknown));
    assert_eq!(asked_at([secs(10)], &config, world).endings[&1].0, Outcome::Done);
}

#[test]
fn a_run_stays_within_its_lead_and_a_retry_is_never_held_back() {
    for config in both(0, 4) {
        let call = Call::new(ms(0), 100, &config);
        let calls = vec![Call { settings: RunSettings { lead: Some(8), retries: 5, ..call.settings }, ..call }];
        let fault = if config.built_in { Fault::Transient } else { Fault::Unknown };
        let world = World::new(0, wide(1))
            .failing(move |request| (request.item == 1 << 50 | 10 && request.earlier < 4).then_some(fault));
        let record = simulate(config, World { calls, ..world });
        assert_eq!(record.saved.len(), 100);
        let late = record.saved[&(1 << 50 | 10)];
        assert_eq!(record.saved.values().filter(|at| **at < late).count(), 17);
    }
}
