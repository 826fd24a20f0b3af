//! Servers that are down or busy for a while, or for good.

use std::ops::Range;
use std::time::Duration;

use super::engine::simulate;
use super::world::{BUSY, Config, Host, Reply, SHAPES, World, assert_within, built_in, callbacks, ms, secs, wide};
use crate::model::Fault;
use crate::pool::{Gain, Outcome, Reporting, WaitReason};

fn down_during(outage: Range<Duration>, host: Host) -> World {
    let also = outage.clone();
    World::new(2000, host)
        .replying(move |request| if outage.contains(&request.now) { Reply::Cut(Gain::Nothing) } else { Reply::Body })
        .refusing(move |_, now| also.contains(&now).then_some(Fault::Unreachable))
}

fn answering_during(outage: Range<Duration>, fault: Fault, host: Host) -> World {
    World::new(2000, host).failing(move |request| outage.contains(&request.now).then_some(fault))
}

fn assert_outlasted(length: Duration, world: impl Fn(Range<Duration>, Host) -> World) {
    for (width, max) in SHAPES {
        for (retries, stop_on_error) in [(0, false), (1, true)] {
            let config = Config { retries, stop_on_error, asks_before_retry: true, ..built_in(2000, max) };
            let usual = simulate(config.clone(), World::new(2000, wide(width))).ended_at;
            let record = simulate(config, world(usual / 2..usual / 2 + length, wide(width)));
            assert_eq!((record.outcome, record.retries_asked), (Some(Outcome::Done), 0), "{width} {max} {retries}");
            assert_within!(record.ended_at, length..usual + length.mul_f64(1.3) + ms(500), (width, max));
            assert_within!(record.failed_attempts + record.failed_connects, ..3 * max + 50, (width, max));
        }
    }
}

#[test]
fn five_seconds_down_use_no_retry() {
    assert_outlasted(secs(5), down_during);
}

#[test]
fn ten_seconds_of_502_use_no_retry() {
    assert_outlasted(secs(10), |outage, host| answering_during(outage, Fault::Transient, host));
}

#[test]
fn ten_seconds_of_503_use_no_retry() {
    assert_outlasted(secs(10), |outage, host| answering_during(outage, BUSY, host));
}

#[test]
fn a_server_that_stays_away_is_given_up_after_give_up_after() {
    let worlds: [fn() -> World; 3] = [
        || down_during(ms(500)..Duration::MAX, wide(1)),
        || answering_during(ms(500)..Duration::MAX, Fault::Transient, wide(1)),
        || answering_during(ms(500)..Duration::MAX, BUSY, wide(100)),
    ];
    for (index, world) in worlds.into_iter().enumerate() {
        for give_up_after in [secs(3), secs(120)] {
            let record = simulate(Config { give_up_after, ..built_in(2000, 8) }, world());
            assert_eq!(record.saved.len() + record.failed.len(), 2000);
            assert_within!(record.ended_at, give_up_after + ms(490)..give_up_after + ms(700), index);
            assert_within!(record.failed_attempts + record.failed_connects, ..70, index);
        }
    }
}

#[test]
fn a_server_that_was_never_reached_fails_fast() {
    let record = simulate(built_in(2000, 8), down_during(Duration::ZERO..Duration::MAX, wide(1)));
    assert_eq!((record.failed.len(), record.connects), (2000, 4));
    assert_within!(record.ended_at, ..secs(1));
}

#[test]
fn a_run_that_neither_retries_nor_goes_on_ends_at_the_first_failure() {
    let config = Config { retries: 0, stop_on_error: true, ..built_in(2000, 8) };
    let record = simulate(config, answering_during(ms(500)..secs(1), Fault::Transient, wide(1)));
    assert!(matches!(record.outcome, Some(Outcome::ItemFailed(_))));
    assert_within!(record.ended_at, ..ms(520));
}

#[test]
fn a_server_that_was_given_up_is_tried_again_later_in_a_long_run() {
    let world =
        World::new(50, wide(1))
            .spread(vec![wide(1); 2], |item| (item > 0).into())
            .replying(|request| {
                if (request.item, request.earlier) == (49, 0) { Reply::Redirect(0) } else { Reply::Slow(ms(900)) }
            })
            .refusing(|server, now| (server == 0 && now < secs(5)).then_some(Fault::Unreachable));
    let record = simulate(Config { retries: 0, ..built_in(50, 1) }, world);
    assert!(record.failed.keys().eq(&[0]) && record.saved.len() == 49);
}

#[test]
fn retry_after_is_honoured_in_full_up_to_an_hour() {
    for retry_after in [ms(400), secs(90), secs(600), secs(3600)] {
        for config in [callbacks(2000, 1), callbacks(2000, 8), built_in(2000, 8)] {
            let world = answering_during(ms(500)..ms(500) + retry_after, Fault::Busy { retry_after }, wide(1));
            let record = simulate(config.clone(), world);
            assert_eq!(record.outcome, Some(Outcome::Done));
            let next = record.starts.iter().map(|start| start.at).find(|at| *at > ms(520)).expect("a start");
            assert_within!(next, ms(500) + retry_after..ms(650) + retry_after);
            assert_within!(record.failed_attempts, ..=2 * config.max);
        }
    }
}

#[test]
fn give_up_after_counts_from_the_end_of_the_first_retry_after() {
    let world = World::new(100, wide(1))
        .failing(|request| Some(Fault::Busy { retry_after: secs(if request.now < secs(1) { 600 } else { 10 }) }));
    assert_within!(simulate(built_in(100, 8), world).ended_at, secs(720)..secs(731));
}

#[test]
fn a_retry_after_beyond_an_hour_fails_at_once() {
    let fault = Fault::Busy { retry_after: secs(3601) };
    let record = simulate(built_in(2000, 8), answering_during(Duration::ZERO..Duration::MAX, fault, wide(1)));
    assert_eq!(record.failed.len(), 2000);
    assert_within!(record.ended_at, ..ms(100));
    assert_within!(record.starts.len(), ..20);

    let world = World::new(2000, wide(1)).failing(move |request| (100..130).contains(&request.item).then_some(fault));
    assert!(simulate(built_in(2000, 8), world).failed.into_keys().eq(100..130));
}

#[test]
fn progress_shows_what_is_being_waited_for() {
    let outage = || ms(500)..secs(20);
    for (world, reason) in [
        (down_during(outage(), wide(1)), WaitReason::Down),
        (answering_during(outage(), BUSY, wide(1)), WaitReason::Busy),
        (answering_during(outage(), Fault::Busy { retry_after: secs(20) }, wide(1)), WaitReason::RetryAfter),
    ] {
        let record = simulate(Config { reporting: Reporting::OnChange, ..built_in(2000, 8) }, world);
        let waits: Vec<_> = record.reports.iter().filter_map(|(_, counts)| counts.waiting).collect();
        assert!(waits.len() >= 5 && waits.iter().all(|wait| wait.reason == reason), "{waits:?}");
        assert_eq!(record.reports.last().expect("a report").1.waiting, None);
    }
}

#[test]
fn a_user_whose_server_stays_busy_gets_that_error_after_give_up_after() {
    for stop_on_error in [true, false] {
        let world = World::new(100, wide(1)).failing(|_| Some(BUSY));
        let record = simulate(Config { stop_on_error, ..callbacks(100, 4) }, world);
        assert!(matches!(record.outcome, Some(Outcome::ItemFailed(_))));
        assert_within!(record.ended_at, secs(120)..secs(121));
        assert_within!(record.starts.len(), ..60);
    }
}

#[test]
fn a_refused_login_is_tried_once() {
    let world = World::new(5000, wide(1)).refusing(|_, _| Some(Fault::Untrusted));
    let record = simulate(Config { length: None, ..built_in(0, 256) }, world);
    assert_eq!((record.connects, record.failed.len()), (1, 5000));
}

#[test]
fn a_full_disk_stops_the_fetching() {
    let world = World { save: Box::new(|_, _| (ms(1), Some(Fault::Fatal))), ..World::new(2000, wide(1)) };
    assert_within!(simulate(built_in(2000, 8), world).starts.len(), ..=16);
}
