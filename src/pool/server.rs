//! All that the pool knows of one server.

use std::time::Duration;

use super::concurrency::Concurrency;
use super::health::Health;
use super::job::{Attempt, Job, Turn};
use super::pace::Pace;
use super::queue::Queue;
use super::shares::Shares;
use super::socket_limit::SocketLimit;
use super::window::Window;
use super::{Config, ConnectionId, ItemId};

const PASSES_TO_FIND_PACE: usize = 40;
/// With fewer, refusals are too common to say much about a file.
const PASSES_FOR_EACH_REFUSAL: usize = 5;

/// A file that more connections could help with.
pub struct LargeFile {
    pub item: ItemId,
    pub left: u64,
    pub wanted_parts: usize,
    pub running_parts: usize,
    pub failed_parts: usize,
}

pub struct GivenUp {
    /// When it gets another chance, in case the list is still going.
    pub until: Duration,
    /// An item that failed with the server's error.
    pub example: Option<ItemId>,
}

pub struct Server {
    pub queue: Queue,
    pub shares: Shares,
    /// The connections in service that carry several downloads.
    pub shared: Vec<ConnectionId>,
    pub in_service: usize,
    /// That of its latest connection.
    pub width: usize,
    pub sockets: SocketLimit,
    pub concurrency: Concurrency,
    pub pace: Pace,
    pub health: Health,
    pub large_files: Vec<LargeFile>,
    /// How many jobs it has been given in all.
    pub total: u64,
    pub active: usize,
    /// Those of `active` that are listings.
    pub listings: usize,
    pub window: Window,
    /// The most downloads that it has been seen to take at once, and how many it has taken in all.
    proven: usize,
    passes: usize,
    pub refused_files: usize,
    /// Those of `active` that have gone quiet, which other servers do not wait for.
    pub silent: usize,
    /// Its jobs that redirects have taken to other servers.
    pub away: usize,
    pub next_turn: Turn,
    /// A file that has arrived from it or else been answered for good, and the turn at which a check last asked for it.
    pub known_good: Option<ItemId>,
    pub checked_at: Turn,
    pub is_checking: bool,
    pub owes_check: bool,
    /// An attempt that counts as served if it lasts until then, since the user's `download` tells nothing sooner.
    pub on_probation: Option<(Turn, Duration)>,
    pub has_served: bool,
    /// Whether it has both refused and served one file.
    pub has_relented: bool,
    pub denies_when_full: bool,
    /// Files in a row that it denied with nothing else in flight.
    pub true_denials: u32,
    /// A denied file waits to be asked for alone.
    pub is_isolating: bool,
    pub last_download_time: Duration,
    /// The longest that one of its connections has taken to open.
    pub opening_time: Option<Duration>,
    pub first_hang_up: Option<Duration>,
    /// When the file that it last refused is due again.
    pub refused_until: Duration,
    /// It has lost a connection or refused something, so shares no longer count on unopened ones.
    pub is_disturbed: bool,
    pub given_up: Option<GivenUp>,
    pub is_runnable: bool,
}

impl Server {
    pub fn new(config: &Config) -> Self {
        Self {
            queue: Queue::default(),
            shares: Shares::default(),
            shared: Vec::new(),
            in_service: 0,
            width: 1,
            sockets: SocketLimit::new(config.max.min(config.max_sockets), !config.built_in),
            concurrency: Concurrency::new(config.max),
            pace: Pace::new(config.request_interval),
            health: Health::default(),
            large_files: Vec::new(),
            total: 0,
            active: 0,
            listings: 0,
            window: Window::new(config.built_in),
            proven: 0,
            passes: 0,
            refused_files: 0,
            silent: 0,
            away: 0,
            next_turn: 1,
            known_good: None,
            checked_at: 0,
            is_checking: false,
            owes_check: false,
            on_probation: None,
            has_served: false,
            has_relented: false,
            denies_when_full: false,
            true_denials: 0,
            is_isolating: false,
            last_download_time: Duration::ZERO,
            opening_time: None,
            first_hang_up: None,
            refused_until: Duration::ZERO,
            is_disturbed: false,
            given_up: None,
            is_runnable: false,
        }
    }

    /// Whether its limits allow one more attempt, apart from the time.
    pub fn has_room(&self) -> bool {
        self.active < self.concurrency.limit().min(self.concurrency.max).min(self.window.size())
            && !self.health.is_on_trial
            && !(self.is_isolating && self.active > 0)
    }

    /// The connections that are yet to open and already have a share kept for them.
    pub fn unopened(&self) -> usize {
        if self.is_disturbed || self.health.is_cautious() {
            return 0;
        }
        self.sockets.limit().min(self.total.try_into().unwrap_or(usize::MAX)).saturating_sub(self.in_service)
    }

    /// Whether nothing else ran at any time during the attempt, which has just ended.
    pub fn ran_alone(&self, attempt: &Attempt) -> bool {
        attempt.company == 0 && self.next_turn == attempt.turn + 1
    }

    pub fn is_check_due(&self) -> bool {
        self.owes_check && !self.is_checking && self.known_good.is_some() && self.queue.waiting() > 0
    }

    /// Whether a healthy file could well be refused several times in a row.
    pub fn is_fickle(&self) -> bool {
        self.has_relented || self.passes / PASSES_FOR_EACH_REFUSAL < self.refused_files
    }

    /// Whether the file has been refused so often that one more time says nothing of the server.
    pub fn suspects(&self, job: &Job) -> bool {
        let has_found_pace =
            self.pace.learnt().is_some() && self.passes > PASSES_TO_FIND_PACE && self.health.failures < 2;
        job.strikes > u8::from(self.has_relented) || (job.refusals > 0 && (has_found_pace || self.pace.is_steady()))
    }

    /// Whether the file alone is refused, again and again, by a server that has refused no healthy one.
    pub fn shuns(&self, job: &Job) -> bool {
        job.strikes > 0 && !self.has_relented
    }

    /// The server took the attempt on. Returns whether that taught a new pace.
    pub fn passed(&mut self, attempt: &Attempt, now: Duration) -> bool {
        if attempt.job.refusals > 0 {
            self.has_relented = true;
            self.concurrency.is_confirmed = self.concurrency.is_limited();
            self.denies_when_full |= attempt.job.was_denied;
            self.is_isolating &= !attempt.job.was_denied;
        }
        self.window.grow(self.refused_files > 0);
        self.last_download_time = now.saturating_sub(attempt.started_at);
        self.health.passed(attempt.turn, self.next_turn);
        self.passes = self.passes.saturating_add(1);
        self.proven = self.proven.max(self.passes.min(attempt.company + 1));
        if !self.has_relented {
            self.concurrency.restore(self.proven);
        }
        self.concurrency.passed(attempt.turn, now);
        self.pace.passed(attempt, self.has_relented)
    }

    /// Acts on whatever time has made due.
    pub fn wake(&mut self, now: Duration) {
        self.health.pause.take_if(|(until, _)| *until <= now);
        if let Some((turn, _)) = self.on_probation.take_if(|(_, until)| *until <= now) {
            self.health.relax();
            self.concurrency.passed(turn, now);
        }
        if !self.health.is_cautious() && self.concurrency.wake_at().is_some_and(|at| at <= now) {
            self.concurrency.offer_probe(now);
        }
    }
}
