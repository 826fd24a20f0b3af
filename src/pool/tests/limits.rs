//! Servers that take only so many downloads, sockets or logins at once.

use super::engine::simulate;
use super::world::{BUSY, Config, Host, SHAPES, World, assert_within, built_in, callbacks, ms, secs};
use crate::model::Fault;
use crate::pool::Outcome;

/// A download takes 104 ms in all.
fn slow(width: usize) -> Host {
    Host { width, transfer: ms(100), ..Host::default() }
}

fn assert_used_to_the_full(config: Config, host: Host, limit: usize) {
    let case = (host.width, config.max, limit, config.stop_on_error, config.even, config.built_in);
    let (max, record) = (config.max, simulate(config, World::new(1000, host)));
    assert_eq!(record.outcome, Some(Outcome::Done), "{case:?}");
    assert_within!(record.ended_at, ..ms(104_000 / limit as u64).mul_f64(1.05) + ms(300), case);
    assert_within!(record.failed_attempts + record.failed_connects, ..max + 25, case);
}

fn assert_limit_is_learnt(refusal: Fault) {
    for limit in [1, 2, 3, 8] {
        for (width, max) in SHAPES {
            for (stop_on_error, even) in [(false, false), (true, true)] {
                let config = Config { retries: 0, stop_on_error, even, ..built_in(1000, max) };
                assert_used_to_the_full(config, Host { most_downloads: (limit, refusal), ..slow(width) }, limit);
            }
        }
    }
}

#[test]
fn limit_conn() {
    assert_limit_is_learnt(BUSY);
}

#[test]
fn a_server_that_says_full_with_403() {
    assert_limit_is_learnt(Fault::Denied);
}

#[test]
fn a_forbidden_file_still_fails_on_a_server_that_says_full_with_403() {
    let world = World::new(300, Host { most_downloads: (3, Fault::Denied), ..slow(1) });
    let record = simulate(built_in(300, 8), world.failing(|request| (request.item == 100).then_some(Fault::Denied)));
    assert!(record.failed.keys().eq(&[100]));
    assert_within!(record.failed[&100] - record.start_times(100)[0], ..secs(4));
}

#[test]
fn a_limit_on_sockets() {
    for refusal in [BUSY, Fault::Crowded, Fault::Unreachable] {
        for (limit, max, even) in [(1, 8, true), (2, 256, false), (3, 8, true), (8, 256, false)] {
            let host = Host { most_sockets: (limit, refusal), ..slow(1) };
            assert_used_to_the_full(Config { retries: 0, even, ..built_in(1000, max) }, host, limit);
        }
    }
}

#[test]
fn max_startups_limits_logins_and_not_sessions() {
    let host = Host { most_logins: 2, ..slow(1) };
    let record = simulate(Config { retries: 0, ..built_in(1000, 16) }, World::new(1000, host));
    assert_eq!((record.outcome, record.most_in_flight), (Some(Outcome::Done), 16));
    assert_within!(record.failed_connects, 1..7);
    assert_within!(record.ended_at, ..ms(6800));
}

#[test]
fn a_users_server_that_serves_three_is_used_at_full_speed_and_probed_rarely() {
    assert_used_to_the_full(callbacks(1000, 16), Host { most_downloads: (3, BUSY), ..slow(1) }, 3);
}

#[test]
fn the_users_pool_shrinks_to_what_the_server_is_serving() {
    for seed in 0..20 {
        let host = Host { most_downloads: (3, BUSY), round_trip: ms(0), transfer: ms(10), ..Host::default() };
        let world = World::new(60, host).failing(|request| {
            assert!(request.item != 50 || (2..=4).contains(&request.sockets), "{} are open", request.sockets);
            None
        });
        let record = simulate(Config { seed, ..callbacks(60, 16) }, world);
        assert_eq!(record.outcome, Some(Outcome::Done));
        assert_within!(record.failed_attempts, 1..=16);
    }
}

#[test]
fn a_server_that_counts_open_connections_is_served_once_the_extra_ones_close() {
    for config in [callbacks(300, 8), built_in(300, 8)] {
        let record =
            simulate(config, World::new(300, slow(1)).failing(|request| (request.sockets > 3).then_some(BUSY)));
        assert_eq!(record.outcome, Some(Outcome::Done));
        assert_within!(record.ended_at, ..secs(15));
    }
}

#[test]
fn the_pool_grows_back_after_a_passing_overload() {
    for config in [callbacks(4000, 8), built_in(4000, 8)] {
        let world =
            World::new(4000, slow(1)).failing(|request| (secs(1)..secs(4)).contains(&request.now).then_some(BUSY));
        let record = simulate(config, world);
        assert_eq!(record.outcome, Some(Outcome::Done));
        assert_within!(record.ended_at, ..secs(52 + 3 + 3));
    }
}

#[test]
fn servers_take_turns_where_descriptors_are_few() {
    let world = World::new(600, slow(1)).spread(vec![slow(1); 30], |item| item as usize % 30);
    let record = simulate(Config { most_connections: 10, ..built_in(600, 64) }, world);
    assert_eq!((record.outcome, record.most_sockets), (Some(Outcome::Done), 10));
    assert_within!(record.ended_at, ..ms(6240).mul_f64(1.25));
}

#[test]
fn the_users_pool_is_back_at_its_size_soon_after_a_few_refusals() {
    for seed in 0..20 {
        let host = Host { round_trip: ms(0), transfer: ms(5), ..Host::default() };
        let mut refusals = 0..5;
        let world = World::new(2000, host)
            .failing(move |request| (request.item >= 8 && refusals.next().is_some()).then_some(BUSY));
        let record = simulate(Config { seed, ..callbacks(2000, 4) }, world);
        assert_eq!((record.outcome, record.most_sockets), (Some(Outcome::Done), 4));
        assert_within!(record.ended_at, ..secs(3));
    }
}

#[test]
fn a_server_that_is_full_of_long_downloads_is_probed_rarely() {
    for config in [callbacks(20, 8), built_in(20, 8)] {
        let host = Host { most_downloads: (2, BUSY), transfer: secs(600), ..Host::default() };
        let record = simulate(config, World::new(20, host));
        assert_eq!(record.outcome, Some(Outcome::Done));
        assert_within!(record.ended_at, ..secs(6100));
        assert_within!(record.failed_attempts, ..6000 / 30 + 50);
    }
}
