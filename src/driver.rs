//! Steps a scheduler on whichever thread has news for it, and delivers its commands.

use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::task::AbortHandle;

use crate::failure::Failure;
use crate::native::{Report, Task, Transfers};
use crate::pool::{Command, Config, Event, Item, Scheduler};
use crate::threads;

/// The host hears of saved items only to let go of them, so they wait for other news, up to this many.
const MOST_UNTOLD_SAVES: usize = 1024;

pub enum Notice {
    Command(Command),
    /// A native attempt at this item failed. The commands that follow may need the error.
    Failed(Item, Box<Failure>),
    /// Native transfers saved these items.
    Saved(Range<Item>),
}

/// The side that holds the user's values and carries out what Rust does not.
pub trait Host: Send + 'static {
    /// Empties `notices`.
    fn send(&mut self, notices: &mut Vec<Notice>);
}

pub struct Status {
    pub is_halted: bool,
    pub is_settled: bool,
    /// A timer or a native transfer will step the scheduler without the host's help.
    pub is_self_driven: bool,
}

pub struct Driver<H> {
    began: Instant,
    state: Mutex<State<H>>,
}

struct State<H> {
    scheduler: Scheduler,
    host: H,
    transfers: Option<Transfers>,
    notices: Vec<Notice>,
    untold_saves: Vec<Item>,
    alarm: Option<Alarm>,
}

struct Alarm {
    at: Duration,
    task: AbortHandle,
}

impl Drop for Alarm {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl<H: Host> Driver<H> {
    pub fn new(config: Config, host: H, transfers: Option<Transfers>) -> Arc<Self> {
        let scheduler = Scheduler::new(config);
        let state = State { scheduler, host, transfers, notices: Vec::new(), untold_saves: Vec::new(), alarm: None };
        Arc::new(Self { began: Instant::now(), state: Mutex::new(state) })
    }

    pub fn step(self: &Arc<Self>, events: impl IntoIterator<Item = Event>) -> io::Result<()> {
        self.advance(&mut self.state.lock(), events)
    }

    /// Hands over the next items of the list, ahead of their `Listed` events.
    pub fn add_tasks(&self, tasks: Vec<Task>) {
        if let Some(transfers) = &mut self.state.lock().transfers {
            transfers.add(tasks);
        }
    }

    pub fn with_host<T>(&self, action: impl FnOnce(&mut H, Status) -> T) -> T {
        let State { scheduler, host, transfers, .. } = &mut *self.state.lock();
        let status = Status {
            is_halted: scheduler.is_halted(),
            is_settled: scheduler.is_settled(),
            is_self_driven: transfers.is_some() || scheduler.next_deadline().is_some(),
        };
        action(host, status)
    }

    fn transferred(self: &Arc<Self>, report: Report) -> io::Result<()> {
        let state = &mut *self.state.lock();
        let events = match report {
            Report::Closed(slot) => [Some(Event::Closed(slot)), None],
            Report::Ended(slot, item, Ok(())) => {
                if let Some(transfers) = &mut state.transfers {
                    transfers.forget(item);
                }
                state.untold_saves.push(item);
                [Some(Event::Downloaded(slot)), Some(Event::Saved(slot))]
            }
            Report::Ended(slot, item, Err(failure)) => {
                let events = if failure.code.is_of_saving() {
                    [Some(Event::Downloaded(slot)), Some(Event::SaveFailed(slot, item))]
                } else {
                    [Some(Event::DownloadFailed(slot, failure.fault)), None]
                };
                state.notices.push(Notice::Failed(item, Box::new(failure)));
                events
            }
        };
        self.advance(state, events.into_iter().flatten())
    }

    fn advance(self: &Arc<Self>, state: &mut State<H>, events: impl IntoIterator<Item = Event>) -> io::Result<()> {
        let mut reply = self.deliver(state, events);
        while reply.is_some() {
            reply = self.deliver(state, reply);
        }
        if state.scheduler.is_settled() {
            (state.transfers, state.alarm) = (None, None);
        }
        if !state.notices.is_empty() || state.untold_saves.len() == MOST_UNTOLD_SAVES {
            state.untold_saves.sort_unstable();
            let runs = state.untold_saves.chunk_by(|item, next| item + 1 == *next);
            state.notices.extend(runs.map(|run| Notice::Saved(run[0]..run[0] + run.len() as Item)));
            state.untold_saves.clear();
            state.host.send(&mut state.notices);
        }
        match state.scheduler.next_deadline() {
            // An alarm that rings too early only costs a step, so it is never moved later.
            Some(at) if state.alarm.as_ref().is_none_or(|alarm| at < alarm.at) => self.set_alarm(state, at),
            _ => Ok(()),
        }
    }

    /// One step of the scheduler. A native connect succeeds at once, and that is the reply.
    fn deliver(self: &Arc<Self>, state: &mut State<H>, events: impl IntoIterator<Item = Event>) -> Option<Event> {
        let mut reply = None;
        for command in state.scheduler.step(self.began.elapsed(), events) {
            match (&mut state.transfers, command) {
                (Some(transfers), Command::Connect(slot)) => {
                    // Weak, so that transfers stop when the host has gone.
                    let driver = Arc::downgrade(self);
                    transfers.connect(slot, move |report| drop(driver.upgrade().map(|d| d.transferred(report))));
                    reply = Some(Event::Connected(slot));
                }
                (Some(transfers), Command::Download(slot, item)) => transfers.download(slot, item),
                (Some(transfers), Command::Expire(slot)) => transfers.expire(slot),
                (Some(transfers), Command::Close(slot)) => transfers.close(slot),
                (Some(transfers), Command::GiveUp { item, .. }) => {
                    transfers.forget(item);
                    state.notices.push(Notice::Command(command));
                }
                _ => state.notices.push(Notice::Command(command)),
            }
        }
        reply
    }

    fn set_alarm(self: &Arc<Self>, state: &mut State<H>, at: Duration) -> io::Result<()> {
        let (driver, delay) = (Arc::downgrade(self), at.saturating_sub(self.began.elapsed()));
        let task = threads::timers()?.spawn(async move {
            tokio::time::sleep(delay).await;
            let driver = driver.upgrade()?;
            let state = &mut *driver.state.lock();
            state.alarm = None;
            driver.advance(state, []).ok()
        });
        state.alarm = Some(Alarm { at, task: task.abort_handle() });
        Ok(())
    }
}
