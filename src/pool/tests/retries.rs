//! Retries, timeouts, and the replacing of lost connections.

use super::engine::simulate;
use super::world::{Config, Entry, Host, Reply, World, assert_within, built_in, callbacks, ms, secs, wide};
use crate::model::Fault;
use crate::pool::{Gain, Outcome, Work};

#[test]
fn retries_wait_twice_as_long_each_time_up_to_ten_seconds() {
    let world = World::new(1, wide(1)).failing(|_| Some(Fault::Transient));
    let starts = simulate(Config { retries: 10, ..built_in(1, 1) }, world).start_times(0);
    assert_eq!(starts.len(), 11);
    for (index, pair) in starts.windows(2).enumerate() {
        let full = ms(100 << index).min(secs(10));
        assert_within!(pair[1] - pair[0], full / 2..full + ms(10));
    }
}

#[test]
fn a_bad_file_among_good_ones_gets_its_retries_and_no_more() {
    for (bad, retries) in [(3, 0), (3, 2), (19, 0), (19, 2)] {
        let world = World::new(20, wide(1)).failing(move |request| (request.item == bad).then_some(Fault::Transient));
        let record = simulate(Config { retries, ..built_in(20, 2) }, world);
        assert_eq!((record.start_times(bad).len(), record.saved.len()), (1 + retries as usize, 19), "{bad}");
    }
}

#[test]
fn a_permanent_fault_costs_neither_a_retry_nor_a_reconnect() {
    let world = World::new(20, wide(1)).failing(|request| (request.item == 3).then_some(Fault::Permanent));
    let record = simulate(built_in(20, 2), world);
    assert_eq!((record.starts.len(), record.connects), (20, 2));
}

#[test]
fn an_attempt_that_gained_bytes_uses_no_retry() {
    let dropping = |gain| {
        let world = World::new(1, wide(1))
            .replying(move |request| if request.earlier < 10 { Reply::Cut(gain) } else { Reply::Body });
        simulate(Config { retries: 1, ..built_in(1, 8) }, world)
    };
    let record = dropping(Gain::Bytes);
    assert_eq!((record.outcome, record.starts.len()), (Some(Outcome::Done), 11));
    assert_within!(record.ended_at, ..ms(1500));
    assert_eq!(dropping(Gain::Answer).outcome, Some(Outcome::SomeFailed));
}

#[test]
fn a_stale_session_costs_no_retry_and_no_wait() {
    let world =
        World::new(20, wide(1)).replying(|request| if request.earlier == 0 { Reply::Stale } else { Reply::Body });
    let record = simulate(Config { retries: 0, stop_on_error: true, ..built_in(20, 1) }, world);
    assert_eq!(record.outcome, Some(Outcome::Done));
    assert_within!(record.ended_at, ..ms(500));
}

#[test]
fn a_file_whose_server_is_down_comes_from_its_mirror() {
    let world = World::new(50, wide(1)).refusing(|server, _| (server == 0).then_some(Fault::Unreachable));
    let world = World { hosts: vec![wide(1); 2], entry: Box::new(|_, _| Entry::On(0, Work::MirroredFile)), ..world };
    let record = simulate(Config { stop_on_error: true, ..built_in(50, 8) }, world);
    assert_eq!((record.outcome, record.saved.len()), (Some(Outcome::Done), 50));
}

#[test]
fn a_download_is_stopped_when_its_time_is_up() {
    let world = World::new(1, wide(1)).replying(|_| Reply::Silence);
    let record = simulate(Config { timeout: Some(secs(2)), ..callbacks(1, 1) }, world);
    assert_within!(record.failed[&0] - record.starts[0].at, secs(2)..ms(2020));
}

#[test]
fn the_first_connect_gets_the_same_retries() {
    let world = World::new(1, wide(1)).refusing(|_, _| Some(Fault::Unknown));
    let record = simulate(Config { retries: 2, ..callbacks(1, 1) }, world);
    assert_eq!((record.outcome, record.connects), (Some(Outcome::ConnectionFailed), 3));
}

#[test]
fn a_lost_connection_is_replaced_within_the_limit_that_the_server_showed() {
    let host = Host { most_sockets: (3, Fault::Unknown), transfer: ms(100), ..Host::default() };
    let lossy = World::new(100, host)
        .failing(|request| (request.item % 20 == 10 && request.earlier == 0).then_some(Fault::Unknown));
    let record = simulate(Config { retries: 1, ..callbacks(100, 8) }, lossy);
    assert_eq!((record.outcome, record.connects), (Some(Outcome::Done), 4 + 5));
}

#[test]
fn the_others_take_the_share_of_a_connection_that_cannot_be_replaced() {
    let lossy = World::new(300, Host { transfer: ms(100), ..Host::default() })
        .failing(|request| (request.item == 10 && request.earlier == 0).then_some(Fault::Unknown))
        .refusing(|_, now| (now > ms(100)).then_some(Fault::Unknown));
    let record = simulate(Config { retries: 1, ..callbacks(300, 3) }, lossy);
    assert_eq!((record.outcome, record.connects), (Some(Outcome::Done), 3 + 7));
    assert_within!(record.closes[1].0.abs_diff(record.closes[2].0), ..=1);
}

fn losing_every_connection_until(back_at: std::time::Duration) -> World {
    World::new(1000, wide(1))
        .failing(move |request| (ms(100)..back_at).contains(&request.now).then_some(Fault::Unknown))
        .refusing(move |_, now| (ms(100)..back_at).contains(&now).then_some(Fault::Unknown))
}

#[test]
fn a_users_server_that_has_worked_is_waited_for() {
    let record = simulate(Config { retries: 1, ..callbacks(1000, 3) }, losing_every_connection_until(secs(20)));
    assert_eq!(record.outcome, Some(Outcome::Done));
    assert_within!(record.ended_at, ..secs(29));
}

#[test]
fn losing_every_connection_for_good_is_a_connection_failure() {
    let record = simulate(Config { retries: 1, ..callbacks(1000, 3) }, losing_every_connection_until(secs(9999)));
    assert_eq!(record.outcome, Some(Outcome::ConnectionFailed));
    assert_within!(record.ended_at, secs(120)..secs(121));
}
