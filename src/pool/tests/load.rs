//! Servers and links that refuse nothing, and only get slower or fail.

use std::time::Duration;

use super::engine::simulate;
use super::referee::Record;
use super::world::{BUSY, Config, Host, Reply, World, assert_within, built_in, callbacks, ms, secs, wide};
use crate::model::Fault;
use crate::pool::Outcome;

fn far(width: usize) -> Host {
    Host { round_trip: ms(40), transfer: ms(0), opens_together: true, ..wide(width) }
}

fn all_of(length: u64, max: usize, world: World) -> Record {
    let record = simulate(built_in(length, max), world);
    assert_eq!(record.outcome, Some(Outcome::Done));
    record
}

fn time_until_half(record: &Record) -> Duration {
    let mut times: Vec<_> = record.saved.values().collect();
    times.sort();
    *times[times.len() / 2 - 1]
}

#[test]
fn a_server_with_a_queue_is_kept_busy_and_its_queue_short() {
    for (workers, service, length) in [
        (4, 200, 1200),
        (4, 10, 5000),
        (8, 1000, 1000),
        (2, 700, 300),
        (6, 3000, 400),
        (1, 300, 200),
        (4, 2000, 300),
        (50, 100, 10_000),
    ] {
        let world =
            World::new(length, Host { workers: Some(workers), ..far(128) }).replying(move |_| Reply::Late(ms(service)));
        let record = all_of(length, 1024, world);
        assert_within!(
            record.ended_at,
            ..ms(service * length / workers as u64).mul_f64(1.12) + secs(1),
            (workers, service)
        );
        assert_within!(
            record.most_in_flight,
            ..=(workers * 8).max(if service < 100 { 160 } else { 64 }),
            (workers, service)
        );
        assert_eq!(record.failed_attempts, 0);
    }
}

#[test]
fn files_that_are_slow_to_begin_are_no_queue() {
    let delays: [fn(f64) -> f64; 3] = [|share| 0.005 + 5.0 * share, |share| 0.005 * 1000f64.powf(share), |_| 2.0];
    for (index, delay) in delays.into_iter().enumerate() {
        let reply = Box::new(move |_, rng: &mut fastrand::Rng| Reply::Late(Duration::from_secs_f64(delay(rng.f64()))));
        let record = all_of(3000, 256, World { reply, ..World::new(3000, far(128)) });
        let mean = (0..100).map(|step| delay(f64::from(step) / 99.0) + 0.04).sum::<f64>() / 100.0;
        assert_within!(record.ended_at.as_secs_f64(), ..3000.0 / 256.0 * mean * 1.2 + 8.0, index);
    }
}

#[test]
fn nor_are_slow_files_after_quick_ones() {
    let world =
        World::new(10_000, far(128)).replying(|request| Reply::Late(ms(if request.item < 10 { 1 } else { 500 })));
    assert_within!(all_of(10_000, 256, world).ended_at, ..secs(21 + 7));
}

#[test]
fn on_a_narrow_link_files_land_one_after_another() {
    for (servers, max) in [(1, 1024), (1, 32), (3, 1024)] {
        let length = 150 * servers as u64;
        let world = World::new(length, far(128)).spread(vec![far(128); servers], move |item| item as usize % servers);
        let record = all_of(length, max, World { link: 2.5e6, ..world.replying(|_| Reply::Bytes(300_000)) });
        let whole = secs(18) * servers as u32;
        assert_within!(record.ended_at, ..whole.mul_f64(1.05), (servers, max));
        assert_within!(time_until_half(&record), ..whole.mul_f64(0.58), (servers, max));
    }
}

#[test]
fn a_cap_on_each_download_is_met_with_more_of_them() {
    for (max, link, ideal) in
        [(256, f64::INFINITY, 20.0), (32, f64::INFINITY, 160.0), (1024, 100e6, 51.2), (1024, 20e6, 256.0)]
    {
        let world = World::new(1024, Host { cap: 1e6, ..far(128) }).replying(|_| Reply::Bytes(5_000_000));
        let record = all_of(1024, max, World { link, ..world });
        assert_within!(record.ended_at.as_secs_f64(), ..ideal * 1.1 + 3.0, (max, link));
    }
}

#[test]
fn under_a_limit_on_bytes_no_more_start_than_it_takes() {
    for (size, length, most) in [(2_000_000, 20, 2), (20_000, 500, 16)] {
        let world = World { link: 200e3, ..World::new(length, far(128)).replying(move |_| Reply::Bytes(size)) };
        let record = simulate(Config { bytes_per_second: Some(200e3), ..built_in(length, 1024) }, world);
        assert_within!(record.most_in_flight, ..=most);
        assert_within!(record.ended_at, ..ms(size * length / 200).mul_f64(1.1));
    }
}

#[test]
fn delay_never_lowers_the_count_of_the_users_connections() {
    let world = World::new(2000, Host { workers: Some(4), ..wide(1) }).replying(|_| Reply::Late(ms(50)));
    let record = simulate(callbacks(2000, 100), world);
    assert!(record.closes.len() == 100 && record.closes.iter().all(|(files, _)| *files == 20));
}

#[test]
fn a_server_that_falls_over_is_asked_little_more_than_once_for_each_file() {
    for fault in [Fault::Transient, Fault::Denied, Fault::Declined, BUSY] {
        for (limit, max, round_trip, transfer) in [
            (40, 1024, 1, 50),
            (40, 1024, 40, 20),
            (40, 48, 1, 50),
            (40, 128, 40, 20),
            (10, 1024, 40, 300),
            (3, 1024, 5, 20),
        ] {
            let host = Host {
                most_downloads: (limit, fault),
                round_trip: ms(round_trip),
                transfer: ms(transfer),
                jitter: ms(round_trip) / 4,
                ..far(128)
            };
            let case = (fault, limit, max, round_trip);
            let record = simulate(built_in(3000, max), World::new(3000, host));
            assert_eq!(record.outcome, Some(Outcome::Done), "{case:?}");
            assert_within!(record.starts.len(), ..3500, case);
            assert_within!(
                record.ended_at,
                ..ms(3000 * (transfer + round_trip * 5 / 4) / limit as u64).mul_f64(1.2) + secs(1),
                case
            );
        }
    }
}

#[test]
fn failures_at_random_are_no_limit() {
    for percent in [1, 5, 20] {
        let usual = all_of(20_000, 256, World::new(20_000, far(128))).ended_at;
        let reply = Box::new(
            move |_, rng: &mut fastrand::Rng| {
                if rng.u8(..100) < percent { Reply::Fail(Fault::Transient) } else { Reply::Body }
            },
        );
        let record =
            simulate(Config { retries: 10, ..built_in(20_000, 256) }, World { reply, ..World::new(20_000, far(128)) });
        assert_eq!(record.outcome, Some(Outcome::Done));
        assert_within!(record.starts[20_000].at, ..usual * (1 + u32::from(percent) / 10) + secs(1), percent);
    }
}

#[test]
fn a_limit_that_changes_is_followed() {
    let world = World::new(20_000, Host { transfer: ms(100), ..wide(128) });
    let mut serving = std::collections::VecDeque::new();
    let world = world.failing(move |request| {
        serving.retain(|until| *until > request.now);
        let is_full = serving.len() >= if (secs(10)..secs(20)).contains(&request.now) { 5 } else { 40 };
        serving.extend((!is_full).then_some(request.now + ms(100)));
        is_full.then_some(BUSY)
    });
    let record = all_of(20_000, 256, world);
    assert_within!(record.ended_at, ..secs(61 + 15));
    assert_within!(record.failed_attempts, ..400);
}

#[test]
fn hosts_that_have_not_answered_give_way() {
    for is_silent_from_the_handshake in [false, true] {
        let world = World::new(4400, far(1)).spread(vec![far(1); 401], |item| (item as usize / 10).min(400));
        let mut world = world.replying(|request| if request.item < 4000 { Reply::Silence } else { Reply::Body });
        if is_silent_from_the_handshake {
            world.connect = Box::new(
                |(server, _), _| if server < 400 { (secs(30), Some(Fault::Unreachable)) } else { (ms(0), None) },
            );
        }
        let config = Config { max_sockets: 8, most_connections: 200, retries: 0, ..built_in(4400, 1024) };
        let record = simulate(config, world);
        assert_eq!((record.saved.len(), record.failed.len()), (400, 4000));
        assert_within!(record.last_saved_at(), ..secs(10), is_silent_from_the_handshake);
    }
}

#[test]
fn nor_is_one_that_fails_slowly_or_never_answers() {
    for (limit, refuses_after, round_trip) in
        [(40, 2, 1), (40, 3, 40), (40, 30, 1), (40, 30, 40), (10, 30, 40), (100, 5, 10)]
    {
        let (most_downloads, case) = ((limit, Fault::Transient), (limit, refuses_after, round_trip));
        let (refuses_after, round_trip, transfer) = (secs(refuses_after), ms(round_trip), ms(100));
        let host = Host { most_downloads, refuses_after, round_trip, transfer, jitter: ms(2), ..far(128) };
        let record = all_of(3000, 1024, World::new(3000, host));
        assert_within!(record.starts.len(), ..3400, case);
        let ideal = (transfer + round_trip) * 3000 / limit as u32;
        assert_within!(record.ended_at, ..ideal.mul_f64(1.2) + refuses_after * 2, case);
    }
}
