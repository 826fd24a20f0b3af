//! Seeded random runs. The referee checks each step, and these check each ending.
//!
//! `SIMULATED_RUNS` sets the number of runs of each property, and `SIMULATED_SEED` the first seed.
//! With `SIMULATED_TRACE` set, every step is printed.

use std::time::Duration;

use fastrand::Rng;

use super::engine::simulate;
use super::referee::Record;
use super::world::{BUSY, Call, Config, Entry, Host, RateLimit, Reply, World, built_in, callbacks, ms, secs};
use crate::model::Fault;
use crate::pool::{Gain, Outcome, Reporting, RunEvent, RunSettings, Work};
use crate::test_settings::setting;

fn for_each_seed(check: fn(&mut Rng)) {
    let (first, runs): (u64, u64) = (setting("SIMULATED_SEED", 0), setting("SIMULATED_RUNS", 400));
    let fails = |seed: &u64| std::panic::catch_unwind(|| check(&mut Rng::with_seed(*seed))).is_err();
    let failing: Vec<_> = (0..runs).map(|run| first.wrapping_add(run)).filter(fails).take(5).collect();
    assert!(failing.is_empty(), "it fails with SIMULATED_SEED at {failing:?}");
}

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

fn up_to(rng: &mut Rng, most: Duration) -> Duration {
    most.mul_f64(rng.f64())
}

/// A call without options, and a world in which only the timing and the number of slots vary.
fn plain_call(rng: &mut Rng) -> (Config, World) {
    let length = if rng.u8(..50) == 0 { rng.u64(..700) } else { rng.u64(..40) };
    let max = if length < 40 && rng.u8(..8) == 0 { usize::MAX } else { rng.usize(1..12) };
    let config = Config { length: rng.bool().then_some(length), seed: rng.u64(..), ..callbacks(length, max) };
    let [jitter, saving, closing] = [(); 3].map(|_| ms(pick(rng, &[0, 3, 200])));
    let most_sockets = (rng.usize(1..12), Fault::Unknown);
    let host = Host { round_trip: ms(0), transfer: ms(0), jitter, most_sockets, ..Host::default() };
    let world = World {
        reply: Box::new(|_, rng| if rng.u8(..8) == 0 { Reply::Stream { breaks: false } } else { Reply::Body }),
        save: Box::new(move |_, rng| (up_to(rng, saving), None)),
        close: Box::new(move |_, rng| (up_to(rng, closing), None)),
        lag: ms(pick(rng, &[0, 1, 5])),
        ..World::new(length, host)
    };
    (config, world)
}

/// A built-in source on servers that have limits, and no faults.
fn built_in_call(rng: &mut Rng) -> (Config, World) {
    let (plain, world) = plain_call(rng);
    let config = Config {
        max_sockets: pick(rng, &[1, 3, 8, usize::MAX]),
        most_connections: pick(rng, &[1, 2, 5, 1000, 1000]),
        most_saves: pick(rng, &[1, 4, 1000]),
        saves_hold_memory: rng.bool(),
        length: plain.length,
        even: rng.bool(),
        split: rng.bool(),
        retries: rng.u32(..4),
        stop_on_error: rng.u8(..3) == 0,
        request_interval: Duration::from_micros(pick(rng, &[0, 0, 0, 500, 30_000])),
        seed: plain.seed,
        ..built_in(world.length, plain.max)
    };
    let servers = rng.usize(1..5);
    let hosts = (0..servers).map(|_| {
        let mut host = Host { width: pick(rng, &[1, 100]), transfer: ms(pick(rng, &[1, 20, 1500])), ..Host::default() };
        host.jitter = ms(pick(rng, &[0, 3, 50]));
        host.opens_together = rng.bool();
        match rng.u8(..8) {
            0 => host.most_sockets = (rng.usize(1..5), pick(rng, &[BUSY, Fault::Crowded, Fault::Unreachable])),
            1 => host.most_downloads = (rng.usize(1..5), pick(rng, &[BUSY, Fault::Busy { retry_after: secs(1) }])),
            2 => host.most_logins = rng.usize(1..4),
            3 => host.rate = Some(RateLimit::new(pick(rng, &[2, 100]), pick(rng, &[0, 5]), rng.bool())),
            _ => {}
        }
        host
    });
    let world = World {
        hosts: hosts.collect(),
        entry: Box::new(move |_, rng| match rng.u8(..20) {
            0 => Entry::Resolved,
            1 => Entry::Postponed(rng.usize(..servers)),
            2 => Entry::On(rng.usize(..servers), Work::Folder),
            3 | 4 => Entry::On(rng.usize(..servers), Work::MirroredFile),
            _ => Entry::On(rng.usize(..servers), Work::File),
        }),
        reply: Box::new(move |_, rng| match rng.u8(..30) {
            0 | 1 => Reply::Redirect(rng.usize(..servers)),
            2 => Reply::Stale,
            3 => Reply::Large(up_to(rng, secs(3))),
            4 => Reply::Resize(pick(rng, &[1, 2, 100])),
            5 => Reply::Stream { breaks: false },
            _ => Reply::Body,
        }),
        ..world
    };
    (config, world)
}

/// Makes connects, downloads, saves and closes go wrong at this rate, in a few of these ways.
fn spoil(world: World, rng: &mut Rng, rate: f64, refusals: &[Fault], replies: &[Reply]) -> World {
    let World { mut reply, mut save, mut close, .. } = world;
    let (refusals, replies) = ([(); 2].map(|_| pick(rng, refusals)), [(); 3].map(|_| pick(rng, replies)));
    let [connect_rate, save_rate] = [(); 2].map(|_| pick(rng, &[0.0, rate / 4.0, rate]));
    let (save_fault, wait) =
        (pick(rng, &[Fault::Permanent, Fault::Permanent, Fault::Fatal]), ms(pick(rng, &[0, 1500])));
    World {
        connect: Box::new(move |_, rng| (up_to(rng, wait), (rng.f64() < connect_rate).then(|| pick(rng, &refusals)))),
        reply: Box::new(move |request, rng| match pick(rng, &replies) {
            // A file has only so many bytes to gain.
            Reply::Cut(Gain::Bytes) if request.earlier > 20 => Reply::Body,
            bad if rng.f64() < rate => bad,
            _ => reply(request, rng),
        }),
        save: Box::new(move |_, rng| (save((), rng).0, (rng.f64() < save_rate).then_some(save_fault))),
        close: Box::new(move |_, rng| (close((), rng).0, (rng.f64() < rate).then_some(Fault::Unknown))),
        ..world
    }
}

fn assert_closed_together(record: &Record) {
    assert!(record.closes.windows(2).all(|pair| pair[0].1 == pair[1].1));
}

fn assert_even(record: &Record) {
    let shares = || record.closes.iter().map(|(files, _)| *files);
    assert!(shares().max().unwrap_or(0) - shares().min().unwrap_or(0) <= 1, "{:?}", record.closes);
}

fn arrived(record: &Record) -> u64 {
    record.saved.len() as u64 + record.resolved + record.folders
}

#[test]
fn without_failures_every_item_is_saved_in_order_and_evenly() {
    for_each_seed(|rng| {
        let (mut config, mut world) = plain_call(rng);
        if rng.u8(..4) == 0 {
            (config.built_in, world.hosts[0].most_sockets.0) = (true, usize::MAX);
        }
        let (length, slots) = (world.length, world.hosts[0].most_sockets.0);
        let (wanted, is_built_in) = (config.max.min(length as usize), config.built_in);
        let record = simulate(config, world);

        assert_eq!((record.outcome, arrived(&record)), (Some(Outcome::Done), length));
        assert!(record.starts.iter().map(|start| start.item).eq(0..length));
        if !is_built_in {
            assert_eq!((record.connects, record.closes.len()), (wanted.min(slots + 1), wanted.min(slots)));
        }
        assert_even(&record);
        assert_closed_together(&record);
        assert!(record.closes.iter().all(|(_, at)| *at >= record.last_saved_at()));
    });
}

#[test]
fn without_options_the_first_failure_ends_the_run() {
    for_each_seed(|rng| {
        let (config, world) = plain_call(rng);
        let world =
            spoil(world, rng, 0.05, &[Fault::Unknown], &[Reply::Fail(Fault::Unknown), Reply::Stream { breaks: true }]);
        let length = world.length;
        let record = simulate(config, world);

        assert_eq!(
            record.saved.len() + record.failed.len() + record.repeated_fatal + record.skipped,
            record.starts.len()
        );
        assert_closed_together(&record);
        match record.outcome.expect("an outcome") {
            Outcome::Done => assert_eq!(arrived(&record), length),
            Outcome::ItemFailed(item) => assert_eq!(record.failed.get(&item), record.failed.values().min()),
            Outcome::ConnectionFailed => assert_eq!((record.connects, record.closes.len()), (1, 0)),
            other => panic!("{other:?}"),
        }
    });
}

#[test]
fn whatever_the_limits_of_the_servers_every_file_arrives() {
    for_each_seed(|rng| {
        let (config, world) = built_in_call(rng);
        let record = simulate(config, world);
        assert_eq!((record.outcome, arrived(&record)), (Some(Outcome::Done), record.items));
    });
}

#[test]
fn healthy_files_never_fail_because_of_bad_ones() {
    for_each_seed(|rng| {
        let (config, mut world) = built_in_call(rng);
        if world.hosts.len() > 1 {
            // Other servers can space the requests so that a very slow rate limit refuses one file
            // every time and no other. Nothing tells that file from a bad one.
            let rates = world.hosts.iter_mut().filter_map(|host| host.rate.as_mut());
            rates.for_each(|rate| rate.per_second = 100);
        }
        let faults = [
            BUSY,
            Fault::Transient,
            Fault::Permanent,
            Fault::Denied,
            Fault::Crowded,
            Fault::Busy { retry_after: secs(2) },
        ];
        let (fault, first, count, stride) =
            (pick(rng, &faults), rng.u64(..30), rng.u64(1..31), pick(rng, &[1, 1, 3, 10]));
        let is_bad = move |item| item >= first && item < first + count * stride && (item - first) % stride == 0;
        let (length, servers) = (world.length, world.hosts.len());
        let world = World { entry: Box::new(move |_, rng| Entry::On(rng.usize(..servers), Work::File)), ..world };
        let world = world.failing(move |request| is_bad(request.item).then_some(fault));
        let record = simulate(Config { stop_on_error: false, ..config }, world);
        assert!(
            record.failed.keys().copied().eq((0..length).filter(|item| is_bad(*item))),
            "{fault:?} {:?}",
            record.failed.keys().find(|item| !is_bad(**item))
        );
    });
}

fn troubled_call(rng: &mut Rng) -> (Config, World) {
    let (config, mut world) = if rng.u8(..3) == 0 { plain_call(rng) } else { built_in_call(rng) };
    let config = Config {
        even: rng.bool(),
        timeout: (rng.u8(..3) == 0).then(|| ms(rng.u64(1..3000))),
        retries: rng.u32(..4),
        asks_before_retry: rng.bool(),
        stop_on_error: rng.u8(..3) == 0,
        give_up_after: secs(pick(rng, &[0, 5, 120])),
        reporting: pick(rng, &[Reporting::Never, Reporting::Never, Reporting::OnChange, Reporting::WhileDownloading]),
        tells_lessons: rng.bool(),
        ..config
    };
    let longest = if config.reporting == Reporting::Never { 1000 } else { 2 };
    let busy = Fault::Busy { retry_after: secs(pick(rng, &[0, 1, longest, 4000])) };
    let mut faults = vec![Fault::Unknown, busy];
    let mut replies = vec![Reply::Stream { breaks: true }, Reply::Slow(secs(2))];
    if config.built_in {
        faults = vec![busy, Fault::Permanent, Fault::Transient, Fault::Denied, Fault::Crowded, Fault::Unreachable];
        faults.push(pick(rng, &[Fault::Untrusted, Fault::Fatal]));
        replies.extend([Reply::Cut(Gain::Answer), Reply::Cut(Gain::Bytes), Reply::Silence]);
        let mut entry = world.entry;
        world.entry = Box::new(move |item, rng| if rng.u8(..100) == 0 { Entry::Rejected } else { entry(item, rng) });
    }
    replies.extend(faults.iter().map(|fault| Reply::Fail(*fault)));
    let rate = pick(rng, &[0.02, 0.2, 0.6, 1.0]);
    let mut world = spoil(world, rng, rate, &faults, &replies);
    world.should_retry = Box::new(|_, rng| rng.u8(..4) > 0);
    world.list_fails = rng.u8(..8) == 0;
    let event = if rng.bool() { RunEvent::Aborted } else { RunEvent::Faulted };
    world.interruption = (rng.u8(..5) == 0).then(|| (up_to(rng, secs(2)), event));
    (config, world)
}

/// Adds further runs, with options of their own.
fn share(config: &mut Config, world: &mut World, rng: &mut Rng) {
    config.idle_timeout = Some(ms(pick(rng, &[1, 50, 30_000])));
    let (mut at, gap) = (Duration::ZERO, ms(pick(rng, &[0, 20, 3000, 60_000])));
    for _ in 0..rng.usize(1..12) {
        at += up_to(rng, gap);
        let call = Call::new(at, pick(rng, &[0, 1, 1, 1, 5, 30]), config);
        let settings = RunSettings {
            retries: rng.u32(..3),
            stop_on_error: rng.bool(),
            saves_hold_memory: !config.built_in || rng.bool(),
            lead: (rng.u8(..3) == 0).then(|| rng.u64(1..6)),
            ..call.settings
        };
        let interruption = (rng.u8(..4) == 0).then(|| (up_to(rng, ms(300)), RunEvent::Aborted));
        world.calls.push(Call { settings, interruption, ..call });
    }
    if !config.built_in && rng.bool() {
        world.is_usable = Some(Box::new(|_, rng| rng.u8(..4) > 0));
    }
}

#[test]
fn runs_that_share_a_healthy_pool_all_succeed_unless_they_are_aborted() {
    for_each_seed(|rng| {
        let (mut config, mut world) = if rng.bool() { plain_call(rng) } else { built_in_call(rng) };
        share(&mut config, &mut world, rng);
        let may_be_aborted: Vec<_> = world.calls.iter().map(|call| call.interruption.is_some()).collect();
        for (run, (outcome, _)) in simulate(config, world).endings {
            assert!(
                outcome == Outcome::Done || (outcome == Outcome::Interrupted && may_be_aborted[run - 1]),
                "{run} {outcome:?}"
            );
        }
    });
}

/// The referee checks that each run settles once and accounts for its items, and that the pool closes.
#[test]
fn with_any_faults_every_run_of_a_shared_pool_settles() {
    for_each_seed(|rng| {
        let (mut config, mut world) = troubled_call(rng);
        share(&mut config, &mut world, rng);
        let runs = world.calls.len() + 1;
        assert_eq!(simulate(config, world).endings.len(), runs);
    });
}

#[test]
fn with_any_options_and_faults_the_run_ends_and_accounts_for_every_item() {
    for_each_seed(|rng| {
        let (config, world) = troubled_call(rng);
        let (may_be_interrupted, length) = (world.list_fails || world.interruption.is_some(), world.length);
        let record = simulate(config.clone(), world);

        let failed = record.failed.len() as u64;
        match record.outcome.expect("an outcome") {
            Outcome::Done => {
                assert!(arrived(&record) == record.items && record.items >= length)
            }
            Outcome::SomeFailed => {
                assert!(failed > 0 && arrived(&record) + failed == record.items && record.items >= length)
            }
            Outcome::ItemFailed(item) => assert!(record.failed.contains_key(&item)),
            Outcome::Interrupted => assert!(may_be_interrupted),
            Outcome::ConnectionFailed => assert!(!config.built_in && arrived(&record) < length),
        }
        if config.reporting != Reporting::Never {
            let ((_, last), earlier) = record.reports.split_last().expect("a last report");
            assert_eq!((last.saved, last.failed, last.connections), (arrived(&record) - record.folders, failed, 0));
            assert!(earlier.windows(2).all(|pair| pair[1].0 - pair[0].0 >= ms(100)));
        }
    });
}
