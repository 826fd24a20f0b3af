//! A pool, and the runs on it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use napi::{Either, Env};
use napi_derive::napi;

use super::directory::{AnswerFields, FileWriter};
use super::hook::HookFunctions;
use super::item::{self, ItemFields};
use super::mailbox::{Listener, Mailbox};
use super::options::{PoolOptions, RunOptions};
use super::sources::Sources;
use super::wire;
use crate::engine::Driver;
use crate::pool::{ItemId, PoolSettings, RunId};

/// Node runs a threadsafe function up to 1,000 times in a row, so a pool has to give way itself.
const TURN: Duration = Duration::from_millis(2);

/// What `step`, `list` and `supply` return.
#[napi]
pub enum Flag {
    /// The run that was named starts nothing more.
    Halted = 1,
    AllHalted = 2,
    TurnIsOver = 4,
}

#[napi]
pub struct Pool {
    driver: Arc<Driver<Mailbox>>,
    settings: PoolSettings,
    turn_began: Instant,
}

#[napi]
impl Pool {
    #[napi(constructor)]
    pub fn new(
        options: PoolOptions,
        sources: Option<&Sources>,
        hooks: Option<HookFunctions<'_>>,
    ) -> napi::Result<Self> {
        let settings = options.to_settings(sources.is_some());
        let sources = sources.map(|sources| sources.for_new_pool(hooks)).transpose()?;
        Ok(Self { driver: Driver::new(settings, sources, Mailbox::default()), settings, turn_began: Instant::now() })
    }

    /// Needed before the first step, and again for a connection that arrives after the end.
    #[napi(ts_args_type = "listener: (commands: Float64Array, details: any[] | null) => void")]
    pub fn listen(&self, listener: Listener<'_>) -> napi::Result<()> {
        Mailbox::open(&self.driver, listener)
    }

    #[napi]
    pub fn begin(&self, run: u32, options: RunOptions) -> napi::Result<()> {
        let settings = options.to_settings(&self.settings);
        Ok(self.driver.begin(run as RunId, settings, options.into_setup(&self.settings)?)?)
    }

    /// Reports the first `length` numbers of `events`.
    #[napi]
    pub fn step(&self, env: Env, run: u32, events: &[f64], length: u32) -> napi::Result<u32> {
        let (events, _) = events.get(..length as usize).unwrap_or(events).as_chunks();
        self.advance(&env, run, |driver| driver.step(events.iter().filter_map(wire::decode)))
    }

    /// Counts items of the list, if both ends are the user's.
    #[napi]
    pub fn list(&self, env: Env, run: u32, first: f64, count: u32) -> napi::Result<u32> {
        self.advance(&env, run, |driver| driver.list(run as RunId, first as u64, count.into()))
    }

    /// Hands over the next items of the list, if an end is built in.
    #[napi]
    pub fn supply(&self, env: Env, run: u32, items: Vec<Either<String, ItemFields>>) -> napi::Result<u32> {
        self.advance(&env, run, |driver| driver.supply(run as RunId, items, item::parse))
    }

    /// The answer to `Choose`.
    #[napi]
    pub fn chosen(&self, env: Env, run: u32, ticket: f64, answers: Vec<bool>) -> napi::Result<u32> {
        self.advance(&env, run, |driver| driver.chosen(run as RunId, ticket as u64, &answers))
    }

    /// For what the user's own `download` has given for the directory.
    #[napi]
    pub fn writer(&self, run: u32, item: f64, answer: Option<AnswerFields>) -> napi::Result<FileWriter> {
        let item = ItemId { run: run as RunId, index: item as u64 };
        Ok(self.driver.push_file(item, answer.and_then(AnswerFields::parse))?.into())
    }

    #[napi]
    pub fn is_under_way(&self, run: u32, item: Option<f64>) -> bool {
        let running = self.driver.with_host(|_, status| status.scheduler.longest_running(run as RunId, usize::MAX));
        item.map_or(!running.is_empty(), |item| running.contains(&(item as u64)))
    }

    /// The answer to `Flag.TurnIsOver`, once the event loop has had its own turn.
    #[napi]
    pub fn resume(&mut self, env: Env) -> napi::Result<()> {
        self.turn_began = Instant::now();
        self.driver.with_host(|mailbox, status| {
            mailbox.resume();
            mailbox.keep_alive(&env, &status)
        })
    }

    fn advance(&self, env: &Env, run: u32, news: impl FnOnce(&Arc<Driver<Mailbox>>)) -> napi::Result<u32> {
        let has_paused = self.turn_began.elapsed() > TURN && self.driver.with_host(|mailbox, _| mailbox.pause());
        news(&self.driver);
        self.driver.with_host(|mailbox, status| {
            mailbox.keep_alive(env, &status)?;
            let flags = [
                (Flag::Halted, status.has_ended || status.scheduler.is_run_halted(run as RunId)),
                (Flag::AllHalted, status.has_ended || status.scheduler.is_halted()),
                (Flag::TurnIsOver, has_paused),
            ];
            Ok(flags.into_iter().map(|(flag, is_set)| flag as u32 * u32::from(is_set)).sum())
        })
    }
}
