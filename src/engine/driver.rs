//! Steps a scheduler on whichever thread has news for it, and delivers its commands.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio_util::task::AbortOnDropHandle;

use super::dispatch::Dispatcher;
use super::dispatch::notice::{Host, Notice};
use super::work::context::{PoolContext, Setup};
use super::work::pushed::{Answer, PushedFile};
use super::work::report::{Inbox, Report, RunKey};
use super::work::task::Listed;
use super::{descriptors, threads};
use crate::model::{Code, Failure, Result};
use crate::pool::{Command, Event, ItemId, PoolSettings, RunEvent, RunId, RunSettings, Scheduler, Work};
use crate::source::Sources;

pub struct Status<'a> {
    pub scheduler: &'a Scheduler,
    pub has_ended: bool,
    /// Somebody waits for it, and a timer or another thread will step it without the host's help.
    pub is_self_driven: bool,
}

pub struct Driver<H> {
    began: Instant,
    machine: Mutex<Machine<H>>,
}

struct Machine<H> {
    scheduler: Scheduler,
    dispatcher: Dispatcher,
    host: H,
    commands: Vec<Command>,
    alarm: Option<(Duration, AbortOnDropHandle<()>)>,
    has_crashed: bool,
}

impl<H: Host> Driver<H> {
    /// Without `sources`, the connections are the host's.
    pub fn new(settings: PoolSettings, sources: Option<Sources>, host: H) -> Arc<Self> {
        let settings = if settings.built_in { descriptors::fit(settings) } else { settings };
        Arc::new_cyclic(|this: &Weak<Self>| {
            let (scheduler, dispatcher) =
                (Scheduler::new(settings), Dispatcher::new(PoolContext::new(settings, sources, this.clone())));
            let machine =
                Machine { scheduler, dispatcher, host, commands: Vec::new(), alarm: None, has_crashed: false };
            Self { began: Instant::now(), machine: Mutex::new(machine) }
        })
    }

    /// `setup` is for a run that has a built-in end. A step has to follow.
    pub fn begin(&self, run: RunId, settings: RunSettings, setup: Option<Setup>) -> io::Result<()> {
        let machine = &mut *self.machine.lock();
        setup.map(|setup| machine.dispatcher.begin(run, settings, setup)).transpose()?;
        machine.scheduler.begin(run, settings);
        Ok(())
    }

    /// The host's events.
    pub fn step(self: &Arc<Self>, events: impl IntoIterator<Item = Event>) {
        self.advance_with(|machine| {
            if !machine.dispatcher.has_ledgers() {
                return Some(events);
            }
            events.into_iter().for_each(|event| machine.dispatcher.overhear(event));
            None
        });
    }

    /// These items of a run whose ends are both the user's, which never leave the host.
    pub fn list(self: &Arc<Self>, run: RunId, first: u64, count: u64) {
        let events = [RunEvent::Listed(count), RunEvent::Queued(0, first..first + count, Work::File)];
        self.advance_with(|_| Some(events.map(|event| Event::Run(run, event))));
    }

    /// The next items of any other run.
    pub fn supply<T: Send + 'static>(self: &Arc<Self>, run: RunId, items: Vec<T>, parse: fn(T) -> Result<Listed>) {
        self.advance(|machine| machine.dispatcher.supply(run, items, parse));
    }

    pub fn chosen(self: &Arc<Self>, run: RunId, ticket: u64, answers: &[bool]) {
        self.advance(|machine| machine.dispatcher.chosen(run, ticket, answers));
    }

    pub fn push_file(&self, item: ItemId, answer: Option<Answer>) -> io::Result<PushedFile> {
        self.machine.lock().dispatcher.push_file(item, answer)
    }

    pub fn with_host<T>(&self, action: impl FnOnce(&mut H, Status<'_>) -> T) -> T {
        let Machine { scheduler, host, dispatcher, has_crashed, .. } = &mut *self.machine.lock();
        let is_self_driven = scheduler.is_busy() && (scheduler.is_waiting_for_time() || dispatcher.is_working());
        action(host, Status { scheduler, has_ended: scheduler.has_ended() || *has_crashed, is_self_driven })
    }

    fn advance(self: &Arc<Self>, news: impl FnOnce(&mut Machine<H>)) {
        self.advance_with(|machine| {
            news(machine);
            None::<[Event; 0]>
        });
    }

    /// The events that `news` returns go to the scheduler without being copied.
    fn advance_with<E: IntoIterator<Item = Event>>(self: &Arc<Self>, news: impl FnOnce(&mut Machine<H>) -> Option<E>) {
        let machine = &mut *self.machine.lock();
        if machine.has_crashed {
            return;
        }
        let work = || {
            match news(machine) {
                Some(events) => machine.scheduler.step(self.began.elapsed(), events, &mut machine.commands),
                None => machine.step(self.began),
            }
            machine.run_until_quiet(self.began);
            self.set_alarm(machine)
        };
        if let Err(failure) = catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| Err(Failure::of_panic(panic)))
        {
            machine.has_crashed = true;
            machine.dispatcher.abandon();
            machine.dispatcher.outbox.notices.push(Notice::Crashed(failure.into()));
        }
        if machine.scheduler.has_ended() || machine.has_crashed {
            machine.alarm = None;
        }
        machine.dispatcher.outbox.send_to(&mut machine.host);
    }

    fn set_alarm(self: &Arc<Self>, machine: &mut Machine<H>) -> Result<()> {
        // An alarm that rings too early only costs a step, so it is never moved later.
        let is_sooner = |at: &Duration| machine.alarm.as_ref().is_none_or(|(set_for, _)| at < set_for);
        let Some(at) = machine.scheduler.next_deadline().filter(is_sooner) else { return Ok(()) };
        let (driver, delay) = (Arc::downgrade(self), at.saturating_sub(self.began.elapsed()));
        let thread =
            threads::timers().map_err(|error| Failure::caused_by(Code::Internal, "Cannot start a thread", &error))?;
        let ring = thread.spawn(async move {
            tokio::time::sleep(delay).await;
            if let Some(driver) = driver.upgrade() {
                driver.advance(|machine| machine.alarm = None);
            }
        });
        machine.alarm = Some((at, AbortOnDropHandle::new(ring)));
        Ok(())
    }
}

impl<H> Machine<H> {
    /// Some commands are answered at once, which calls for another step.
    fn run_until_quiet(&mut self, began: Instant) {
        loop {
            self.dispatcher.outbox.notices.reserve(self.commands.len());
            for command in self.commands.drain(..) {
                self.dispatcher.carry_out(command, &self.scheduler);
            }
            if self.dispatcher.outbox.events.is_empty() {
                return;
            }
            self.step(began);
        }
    }

    fn step(&mut self, began: Instant) {
        self.scheduler.step(began.elapsed(), self.dispatcher.outbox.events.drain(..), &mut self.commands);
    }
}

impl<H: Host> Inbox for Driver<H> {
    fn receive(self: Arc<Self>, report: Report) {
        self.advance(|machine| machine.dispatcher.receive(report));
    }

    fn is_halted(&self, run: RunKey) -> bool {
        let machine = self.machine.lock();
        !machine.dispatcher.is_current(run) || machine.scheduler.is_run_halted(run.id)
    }

    fn is_backlogged(&self, run: RunKey) -> bool {
        let machine = self.machine.lock();
        machine.dispatcher.is_current(run) && machine.scheduler.is_backlogged(run.id)
    }
}
