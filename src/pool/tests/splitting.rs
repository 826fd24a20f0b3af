//! Large files, fetched in parts.

use super::engine::simulate;
use super::referee::Record;
use super::world::{BUSY, Config, Host, Reply, World, assert_within, built_in, secs, wide};
use crate::model::Fault;
use crate::pool::{Outcome, Work};

/// It takes one connection 48 s.
fn one_large_file(config: Config, host: Host) -> Record {
    let record = simulate(config, World::new(1, host).replying(|_| Reply::Large(secs(48))));
    assert_eq!(record.outcome, Some(Outcome::Done));
    record
}

#[test]
fn a_large_file_takes_up_to_eight_connections_within_max() {
    for width in [1, 100] {
        for (max, used) in [(1, 1), (3, 3), (8, 8), (256, 8)] {
            let record = one_large_file(Config { even: true, ..built_in(1, max) }, wide(width));
            assert_eq!((record.most_in_flight, record.most_sockets), (used, used));
            assert_within!(record.ended_at, ..secs(48 / used as u64 + 1), (width, max));
        }
    }
}

#[test]
fn parts_stay_within_the_limit_that_the_server_shows() {
    for width in [1, 100] {
        for refusal in [BUSY, Fault::Denied] {
            let record = one_large_file(built_in(1, 8), Host { most_downloads: (3, refusal), ..wide(width) });
            assert_within!(record.ended_at, ..secs(18), (width, refusal));
            assert_within!(record.failed_attempts, ..15, (width, refusal));
        }
    }
}

#[test]
fn parts_that_always_fail_are_soon_left_alone() {
    for fault in [BUSY, Fault::Transient, Fault::Permanent, Fault::Crowded] {
        let reply = move |work| if work == Work::Part { Reply::Fail(fault) } else { Reply::Large(secs(48)) };
        let record = simulate(built_in(1, 8), World::new(1, wide(1)).replying(move |request| reply(request.work)));
        assert_eq!(record.outcome, Some(Outcome::Done));
        assert_within!(record.failed_attempts, ..30, fault);
    }
}

#[test]
fn nothing_is_split_when_that_is_turned_off() {
    assert_eq!(one_large_file(Config { split: false, ..built_in(1, 8) }, wide(1)).starts.len(), 1);
}

#[test]
fn whole_files_go_before_parts() {
    let world = World::new(500, wide(1))
        .replying(|request| if request.item == 0 { Reply::Large(secs(48)) } else { Reply::Body });
    let record = simulate(built_in(500, 8), world);
    let first_part = record.starts.iter().position(|start| start.work == Work::Part);
    assert_eq!(first_part, Some(500));
}
