//! Steps a scheduler on whichever thread has news for it, and delivers its commands.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio_util::task::AbortOnDropHandle;

use super::context::{Context, Setup};
use super::dispatcher::{Dispatcher, Outbox, describe};
use super::meter::Meter;
use super::notice::{Host, Notice, Progress};
use super::pushed::{Answer, PushedFile};
use super::report::{Inbox, Report, failure_of_panic};
use super::task::Listed;
use super::{descriptors, threads};
use crate::model::{Code, Failure, Result};
use crate::pool::{Command, Config, Event, ItemId, MOST_PARTS, Scheduler, Work};

pub struct Status {
    pub is_halted: bool,
    pub is_settled: bool,
    /// A timer or another thread will step the scheduler without the host's help.
    pub is_self_driven: bool,
}

pub struct Driver<H> {
    began: Instant,
    state: Mutex<State<H>>,
}

struct State<H> {
    scheduler: Scheduler,
    host: H,
    /// `None` if both ends are the user's, and once the run is over.
    dispatcher: Option<Dispatcher>,
    outbox: Outbox,
    commands: Vec<Command>,
    /// The items that `list` has counted.
    listed: u64,
    alarm: Option<(Duration, AbortOnDropHandle<()>)>,
    has_crashed: bool,
}

impl<H: Host> Driver<H> {
    pub fn new(mut config: Config, setup: Option<Setup>, host: H) -> io::Result<Arc<Self>> {
        if config.built_in {
            config = descriptors::fit(config);
        }
        let state = State {
            scheduler: Scheduler::new(config.clone()),
            host,
            dispatcher: None,
            outbox: Outbox::default(),
            commands: Vec::new(),
            listed: 0,
            alarm: None,
            has_crashed: false,
        };
        let driver = Arc::new(Self { began: Instant::now(), state: Mutex::new(state) });
        if let Some(setup) = setup {
            // Under a limit on bytes, more sockets would only share it.
            let splits = config.split && setup.bytes_per_second.is_none();
            let context = Context {
                meter: Arc::new(Meter::new(setup.bytes_per_second)),
                setup,
                listings: Default::default(),
                timeout: config.timeout,
                is_paced: !config.request_interval.is_zero(),
                most_parts: if splits { config.max.min(config.max_sockets).min(MOST_PARTS) } else { 1 },
                inbox: Arc::downgrade(&driver) as Weak<dyn Inbox>,
            };
            driver.state.lock().dispatcher = Some(Dispatcher::new(context, &config)?);
        }
        Ok(driver)
    }

    /// The host's events.
    pub fn step(self: &Arc<Self>, events: impl IntoIterator<Item = Event>) {
        self.advance_with(|State { dispatcher, outbox, .. }| {
            let Some(dispatcher) = dispatcher else { return Some(events) };
            events.into_iter().for_each(|event| {
                dispatcher.overhear(&event);
                outbox.events.push(event);
            });
            None
        });
    }

    /// The next items of a run whose ends are both the user's, which never leave the host.
    pub fn list(self: &Arc<Self>, count: u64) {
        self.advance(|State { outbox, listed, .. }| {
            outbox.events.extend([Event::Listed(count), Event::Queued(0, *listed..*listed + count, Work::File)]);
            *listed += count;
        });
    }

    /// The next items of any other run.
    pub fn supply<T: Send + 'static>(self: &Arc<Self>, items: Vec<T>, parse: fn(T) -> Result<Listed>) {
        self.advance(|State { dispatcher, outbox, .. }| {
            if let Some(dispatcher) = dispatcher {
                dispatcher.supply(items, parse, outbox);
            }
        });
    }

    pub fn push_file(&self, item: ItemId, answer: Option<Answer>) -> io::Result<PushedFile> {
        self.state
            .lock()
            .dispatcher
            .as_ref()
            .ok_or_else(|| io::Error::other("The run is over"))?
            .push_file(item, answer)
    }

    pub fn with_host<T>(&self, action: impl FnOnce(&mut H, Status) -> T) -> T {
        let State { scheduler, host, dispatcher, alarm, has_crashed, .. } = &mut *self.state.lock();
        let status = Status {
            is_halted: scheduler.is_halted() || *has_crashed,
            is_settled: scheduler.is_settled() || *has_crashed,
            is_self_driven: dispatcher.as_ref().is_some_and(Dispatcher::is_working)
                || (alarm.is_some() && scheduler.next_deadline().is_some()),
        };
        action(host, status)
    }

    fn advance(self: &Arc<Self>, news: impl FnOnce(&mut State<H>)) {
        self.advance_with(|state| {
            news(state);
            None::<[Event; 0]>
        });
    }

    /// The events that `news` returns go to the scheduler without being copied.
    fn advance_with<E: IntoIterator<Item = Event>>(self: &Arc<Self>, news: impl FnOnce(&mut State<H>) -> Option<E>) {
        let state = &mut *self.state.lock();
        if state.has_crashed {
            return;
        }
        let work = || {
            match news(state) {
                Some(events) => state.scheduler.step(self.began.elapsed(), events, &mut state.commands),
                None => state.step(self.began),
            }
            state.run_until_quiet(self.began);
            self.set_alarm(state)
        };
        if let Err(failure) = catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| Err(failure_of_panic(panic)))
        {
            state.crash(failure);
        }
        if state.scheduler.is_settled() || state.has_crashed {
            (state.dispatcher, state.alarm) = (None, None);
        }
        state.outbox.send_to(&mut state.host);
    }

    fn set_alarm(self: &Arc<Self>, state: &mut State<H>) -> Result<()> {
        // An alarm that rings too early only costs a step, so it is never moved later.
        let is_sooner = |at: &Duration| state.alarm.as_ref().is_none_or(|(set_for, _)| at < set_for);
        let Some(at) = state.scheduler.next_deadline().filter(is_sooner) else { return Ok(()) };
        let (driver, delay) = (Arc::downgrade(self), at.saturating_sub(self.began.elapsed()));
        let thread =
            threads::timers().map_err(|error| Failure::caused_by(Code::Internal, "Cannot start a thread", &error))?;
        let ring = thread.spawn(async move {
            tokio::time::sleep(delay).await;
            if let Some(driver) = driver.upgrade() {
                driver.advance(|state| state.alarm = None);
            }
        });
        state.alarm = Some((at, AbortOnDropHandle::new(ring)));
        Ok(())
    }
}

impl<H> State<H> {
    fn crash(&mut self, failure: Failure) {
        self.has_crashed = true;
        self.outbox.notices.push(Notice::Crashed(failure.into()));
    }

    /// Some commands are answered at once, which calls for another step.
    fn run_until_quiet(&mut self, began: Instant) {
        loop {
            let Self { scheduler, dispatcher, outbox, commands, .. } = self;
            outbox.notices.reserve(if dispatcher.is_none() { commands.len() } else { 0 });
            for command in commands.drain(..) {
                match (command, &mut *dispatcher) {
                    (Command::Progress, dispatcher) => {
                        let counts = scheduler.counts();
                        let plain = || Progress { counts, ..Progress::default() };
                        let progress = dispatcher.as_ref().map_or_else(plain, |dispatcher| dispatcher.progress(counts));
                        outbox.notices.push(Notice::Progress(progress.into()));
                    }
                    (_, Some(dispatcher)) => dispatcher.carry_out(command, outbox),
                    (Command::Learnt(_, lesson), None) => {
                        outbox.notices.push(Notice::Trace(describe("The server", lesson)))
                    }
                    (_, None) => outbox.notices.push(Notice::Command(command)),
                }
            }
            if outbox.events.is_empty() {
                return;
            }
            self.step(began);
        }
    }

    fn step(&mut self, began: Instant) {
        self.scheduler.step(began.elapsed(), self.outbox.events.drain(..), &mut self.commands);
    }
}

impl<H: Host> Inbox for Driver<H> {
    fn receive(self: Arc<Self>, report: Report) {
        self.advance(|State { dispatcher, outbox, .. }| {
            if let Some(dispatcher) = dispatcher {
                dispatcher.receive(report, outbox);
            }
        });
    }

    fn is_halted(&self) -> bool {
        self.with_host(|_, status| status.is_halted)
    }

    fn is_backlogged(&self) -> bool {
        let state = self.state.lock();
        state.scheduler.is_backlogged() && !state.scheduler.is_halted() && !state.has_crashed
    }

    fn crash(self: Arc<Self>, failure: Failure) {
        self.advance(|state| state.crash(failure));
    }
}
