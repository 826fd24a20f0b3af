//! What a simulated run meets: its list, its servers and its disk.

use std::time::Duration;

use fastrand::Rng;

use crate::model::Fault;
use crate::pool::{Gain, ItemId, PoolSettings, Reporting, RunEvent, RunSettings, ServerId, Work};

/// An item as the scenarios see it. For the first run, it is its place in the list.
pub type Key = u64;

pub fn key(item: ItemId) -> Key {
    (item.run as u64) << 50 | item.index
}

/// The settings of a pool and of its first run.
#[derive(Clone, Debug)]
pub struct Config {
    pub max: usize,
    pub max_sockets: usize,
    pub spares_sockets: bool,
    pub most_connections: usize,
    pub most_saves: usize,
    pub saves_hold_memory: bool,
    pub length: Option<u64>,
    pub built_in: bool,
    pub even: bool,
    pub split: bool,
    pub timeout: Option<Duration>,
    pub retries: u32,
    pub asks_before_retry: bool,
    pub stop_on_error: bool,
    pub give_up_after: Duration,
    pub request_interval: Duration,
    pub bytes_per_second: Option<f64>,
    pub idle_timeout: Option<Duration>,
    pub reporting: Reporting,
    pub tells_lessons: bool,
    pub seed: u64,
}

impl Config {
    pub fn of_pool(&self) -> PoolSettings {
        let Self {
            max,
            max_sockets,
            most_connections,
            most_saves,
            built_in,
            give_up_after,
            request_interval,
            bytes_per_second,
            idle_timeout,
            seed,
            ..
        } = *self;
        PoolSettings {
            spares_sockets: self.spares_sockets,
            connection_timeout: self.timeout,
            max,
            max_sockets,
            most_connections,
            most_saves,
            built_in,
            give_up_after,
            request_interval,
            bytes_per_second,
            idle_timeout,
            seed,
        }
    }

    pub fn of_run(&self) -> RunSettings {
        let Self {
            length,
            even,
            split,
            timeout,
            retries,
            asks_before_retry,
            stop_on_error,
            saves_hold_memory,
            reporting,
            tells_lessons,
            ..
        } = *self;
        RunSettings {
            length,
            even,
            split,
            timeout,
            retries,
            asks_before_retry,
            stop_on_error,
            saves_hold_memory,
            reporting,
            tells_lessons,
            lead: None,
            tells_saves: false,
        }
    }
}

/// A run beside the first.
#[derive(Clone)]
pub struct Call {
    pub at: Duration,
    pub length: u64,
    pub settings: RunSettings,
    pub interruption: Option<(Duration, RunEvent)>,
}

impl Call {
    pub fn new(at: Duration, length: u64, config: &Config) -> Self {
        Self {
            at,
            length,
            settings: RunSettings { length: config.length.map(|_| length), ..config.of_run() },
            interruption: None,
        }
    }
}

pub const BUSY: Fault = Fault::Busy { retry_after: Duration::ZERO };

pub const fn ms(count: u64) -> Duration {
    Duration::from_millis(count)
}

pub const fn secs(count: u64) -> Duration {
    Duration::from_secs(count)
}

/// The plain four-argument call.
pub fn callbacks(length: u64, max: usize) -> Config {
    Config {
        max,
        max_sockets: max,
        spares_sockets: false,
        most_connections: usize::MAX,
        most_saves: usize::MAX,
        saves_hold_memory: true,
        length: Some(length),
        built_in: false,
        even: true,
        split: false,
        timeout: None,
        retries: 0,
        asks_before_retry: false,
        stop_on_error: true,
        give_up_after: secs(120),
        request_interval: Duration::ZERO,
        reporting: Reporting::Never,
        bytes_per_second: None,
        idle_timeout: None,
        tells_lessons: false,
        seed: 1,
    }
}

/// A built-in source into a directory, which retries and goes on after errors.
pub fn built_in(length: u64, max: usize) -> Config {
    Config {
        most_connections: 1000,
        most_saves: 1000,
        saves_hold_memory: false,
        built_in: true,
        even: false,
        split: true,
        retries: 3,
        stop_on_error: false,
        ..callbacks(length, max)
    }
}

#[derive(Clone, Copy)]
pub enum Entry {
    On(ServerId, Work),
    Postponed(ServerId),
    Resolved,
    Rejected,
}

pub struct Request {
    pub now: Duration,
    pub item: Key,
    pub work: Work,
    /// How many requests for the item came before, checks and parts apart.
    pub earlier: u32,
    /// The connections that the server has open.
    pub sockets: usize,
}

#[derive(Clone, Copy)]
pub enum Reply {
    Body,
    Slow(Duration),
    /// It is answered this late, and its body is nothing.
    Late(Duration),
    /// So many bytes, over the world's link.
    Bytes(u64),
    /// It takes one connection this long, and can be split.
    Large(Duration),
    Stream {
        breaks: bool,
    },
    Fail(Fault),
    Cut(Gain),
    Redirect(ServerId),
    /// The idle session had been closed.
    Stale,
    Resize(usize),
    Silence,
}

/// nginx's `limit_req`, in its own units: thousandths of a request, and whole milliseconds.
#[derive(Clone, Copy, Debug)]
pub struct RateLimit {
    pub per_second: i64,
    burst: i64,
    delays: bool,
    excess: i64,
    last: Option<i64>,
}

impl RateLimit {
    pub fn new(per_second: i64, burst: i64, delays: bool) -> Self {
        Self { per_second, burst, delays, excess: 0, last: None }
    }

    /// How long the request is held, unless it is refused.
    pub fn admit(&mut self, now: Duration) -> Option<Duration> {
        let now = now.as_millis() as i64;
        let excess = self.last.map_or(0, |last| (self.excess - self.per_second * (now - last) + 1000).max(0));
        if excess > self.burst * 1000 {
            return None;
        }
        (self.excess, self.last) = (excess, Some(now));
        Some(ms(if self.delays { (excess / self.per_second) as u64 } else { 0 }))
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Host {
    pub round_trip: Duration,
    /// The time to send a body.
    pub transfer: Duration,
    /// The most that is added to each journey.
    pub jitter: Duration,
    pub width: usize,
    /// Each limit, with how the server refuses what is beyond it.
    pub most_sockets: (usize, Fault),
    pub most_downloads: (usize, Fault),
    /// How long it sits on a download beyond its limit before it refuses it.
    pub refuses_after: Duration,
    pub most_logins: usize,
    pub opens_together: bool,
    pub rate: Option<RateLimit>,
    /// With these, `Late` answers wait in a queue.
    pub workers: Option<usize>,
    /// In bytes a second, for each download.
    pub cap: f64,
}

impl Default for Host {
    fn default() -> Self {
        Self {
            round_trip: ms(4),
            transfer: ms(4),
            jitter: Duration::from_micros(100),
            width: 1,
            most_sockets: (usize::MAX, Fault::Unknown),
            most_downloads: (usize::MAX, BUSY),
            refuses_after: Duration::ZERO,
            most_logins: usize::MAX,
            opens_together: false,
            rate: None,
            workers: None,
            cap: f64::INFINITY,
        }
    }
}

/// How long something takes, and how it fails if it does.
pub type Ending = (Duration, Option<Fault>);

pub type Script<Question, Answer> = Box<dyn FnMut(Question, &mut Rng) -> Answer>;

pub struct World {
    pub length: u64,
    pub hosts: Vec<Host>,
    pub entry: Script<Key, Entry>,
    /// Beside the handshake and the host's limits.
    pub connect: Script<(ServerId, Duration), Ending>,
    /// For the requests that the host's limits let through.
    pub reply: Script<Request, Reply>,
    pub save: Script<(), Ending>,
    pub close: Script<(), Ending>,
    pub should_retry: Script<(), bool>,
    /// The most that a message between the scheduler and the engine takes.
    pub lag: Duration,
    /// In bytes a second, shared by all downloads.
    pub link: f64,
    /// A timer rings within this after the next multiple of it. For tokio, it is a millisecond.
    pub timer_grain: Duration,
    /// Whether a streamed list throws where it would end.
    pub list_fails: bool,
    pub interruption: Option<(Duration, RunEvent)>,
    /// In the order in which they begin. The pool is asked to close after the last.
    pub calls: Vec<Call>,
    /// If the user's connections can tell whether they are usable, what they say.
    pub is_usable: Option<Script<(), bool>>,
}

impl World {
    pub fn new(length: u64, host: Host) -> Self {
        Self {
            length,
            hosts: vec![host],
            entry: Box::new(|_, _| Entry::On(0, Work::File)),
            connect: Box::new(|_, _| (Duration::ZERO, None)),
            reply: Box::new(|_, _| Reply::Body),
            save: Box::new(|_, _| (Duration::from_micros(100), None)),
            close: Box::new(|_, _| (Duration::ZERO, None)),
            should_retry: Box::new(|_, _| true),
            lag: Duration::from_micros(20),
            link: f64::INFINITY,
            timer_grain: ms(1),
            list_fails: false,
            calls: Vec::new(),
            is_usable: None,
            interruption: None,
        }
    }

    pub fn replying(self, mut reply: impl FnMut(Request) -> Reply + 'static) -> Self {
        Self { reply: Box::new(move |request, _| reply(request)), ..self }
    }

    pub fn failing(self, mut fault: impl FnMut(Request) -> Option<Fault> + 'static) -> Self {
        self.replying(move |request| fault(request).map_or(Reply::Body, Reply::Fail))
    }

    pub fn refusing(self, mut fault: impl FnMut(ServerId, Duration) -> Option<Fault> + 'static) -> Self {
        Self { connect: Box::new(move |(server, now), _| (Duration::ZERO, fault(server, now))), ..self }
    }

    pub fn spread(self, hosts: Vec<Host>, server_of: impl Fn(Key) -> ServerId + 'static) -> Self {
        Self { hosts, entry: Box::new(move |item, _| Entry::On(server_of(item), Work::File)), ..self }
    }
}

/// Each width of a connection with a small and a large `max`.
pub const SHAPES: [(usize, usize); 4] = [(1, 8), (100, 8), (1, 256), (100, 256)];

pub fn wide(width: usize) -> Host {
    Host { width, ..Host::default() }
}

/// Like `assert!`, and shows the figures that were compared.
macro_rules! assert_within {
    ($value:expr, $range:expr $(, $case:expr)?) => {{
        let (value, range) = ($value, $range);
        assert!(range.contains(&value), "{} is {value:?}, not in {range:?} {:?}", stringify!($value), ($($case,)?));
    }};
}
pub(super) use assert_within;
