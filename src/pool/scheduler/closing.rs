//! When connections are kept, verified and closed, and how the pool ends.

use super::Scheduler;
use crate::pool::backoff::{PROMPT, RETEST_AFTER};
use crate::pool::connections::Stage;
use crate::pool::timers::Timer;
use crate::pool::{Command, ConnectionId, RunId};

#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
enum Phase {
    #[default]
    Open,
    /// It finishes the runs that it has.
    Asked,
    Closing,
    Ended,
}

#[derive(Default)]
pub struct Closure {
    phase: Phase,
    /// Whether the last run was aborted after the pool was asked to close, so that nothing is waited for.
    is_hasty: bool,
    first_failed: Option<ConnectionId>,
}

impl Closure {
    pub fn ask(&mut self) {
        if self.phase == Phase::Open {
            self.phase = Phase::Asked;
        }
    }

    pub fn is_under_way(&self) -> bool {
        matches!(self.phase, Phase::Asked | Phase::Closing)
    }

    pub fn note_last_run(&mut self, was_aborted: bool) {
        self.is_hasty = was_aborted && self.phase != Phase::Open;
    }
}

impl Scheduler {
    pub fn has_ended(&self) -> bool {
        self.closure.phase == Phase::Ended
    }

    /// Whether no connection will be needed again.
    pub(super) fn is_finishing(&self) -> bool {
        self.closure.phase != Phase::Open && self.is_halted()
    }

    pub(super) fn make_ready(&mut self, id: ConnectionId) {
        let connection = &self.connections[id];
        if let Some(place) = connection.place.filter(|_| connection.has_room(self.is_shared)) {
            self.servers[connection.server].fleet.shares.make_ready(place);
        }
    }

    /// For a connection that has just lost a download or a save.
    pub(super) fn release(&mut self, id: ConnectionId) {
        if self.connections[id].is_spoilt && self.connections[id].attempts.is_empty() && !self.is_finishing() {
            self.connections[id].is_spoilt = false;
            if self.connections[id].stage == Stage::InService {
                return self.retire(id);
            }
        }
        self.make_ready(id);
        let connection = &self.connections[id];
        // A new session looks its server's address up again.
        let is_old = || self.settings.idle_timeout.is_some() && self.now > connection.began + 10 * RETEST_AFTER;
        match connection.stage {
            Stage::Retiring if connection.is_idle() => self.close(id, false),
            Stage::InService if self.is_turn_over() => self.retire(id),
            Stage::InService if self.settings.built_in && connection.attempts.is_empty() && is_old() => self.retire(id),
            Stage::InService if connection.is_idle() => self.fell_idle(id),
            _ => {}
        }
    }

    pub(super) fn fell_idle(&mut self, id: ConnectionId) {
        if self.settings.built_in {
            self.crowding.note_idle(id);
        }
        if let Some(timeout) = self.settings.idle_timeout
            && let timer @ None = &mut self.connections[id].idle_timer
        {
            self.timers.set(*timer.insert(self.now + timeout), Timer::Idle(id));
        }
    }

    pub(super) fn close_if_idle(&mut self, id: ConnectionId) {
        let connection = &mut self.connections[id];
        let Some(timeout) = self.settings.idle_timeout.filter(|_| connection.stage == Stage::InService) else { return };
        let server = &mut self.servers[connection.server];
        let at = connection.used_at + if server.line.backlog.waiting > 0 { timeout.max(RETEST_AFTER) } else { timeout };
        if !connection.is_idle() || connection.is_verifying {
            connection.idle_timer = None;
        } else if self.now < at {
            let soon = at.min(self.now + timeout.max(PROMPT));
            self.timers.set(*connection.idle_timer.insert(soon), Timer::Idle(id));
        } else {
            server.sockets.shrink();
            self.retire(id);
        }
    }

    /// For a connection of the user's that may have died.
    pub(super) fn distrust(&mut self, id: ConnectionId) {
        if !self.is_finishing() && !self.verify(id) {
            self.retire(id);
        }
    }

    pub(super) fn lost(&mut self, id: ConnectionId) {
        let is_needed = self.settings.built_in || !self.is_finishing();
        match self.connections.get(id) {
            // What becomes of the user's is decided when its download has ended, for the pool may be finishing by then.
            Some(connection) if !self.settings.built_in && !connection.attempts.is_empty() => {
                connection.is_spoilt = true
            }
            Some(_) if is_needed => self.retire(id),
            _ => {}
        }
    }

    /// Returns whether the connection can be asked.
    pub(super) fn verify(&mut self, id: ConnectionId) -> bool {
        let connection = &mut self.connections[id];
        let can_be_asked = connection.is_verifiable && !connection.is_spoilt && connection.stage == Stage::InService;
        if can_be_asked && !std::mem::replace(&mut connection.is_verifying, true) {
            let fleet = &mut self.servers[connection.server].fleet;
            fleet.verifying += 1;
            connection.place.into_iter().for_each(|place| fleet.shares.occupy(place, false));
            self.commands.push(Command::Verify(id));
            self.time_connection(id);
        }
        can_be_asked
    }

    fn end_verifying(&mut self, id: ConnectionId) -> bool {
        let Some(connection) = self.connections.get(id).filter(|connection| connection.is_verifying) else {
            return false;
        };
        (connection.is_verifying, connection.used_at) = (false, self.now);
        let server = connection.server;
        self.servers[server].fleet.verifying -= 1;
        self.stop_clock((id, None));
        self.wake(server);
        true
    }

    pub(super) fn verified(&mut self, id: ConnectionId, is_usable: bool) {
        match self.end_verifying(id) {
            true if is_usable => self.release(id),
            true => self.retire(id),
            false => {}
        }
    }

    fn leave_service(&mut self, id: ConnectionId) {
        self.end_verifying(id);
        let connection = &mut self.connections[id];
        if connection.stage != Stage::InService {
            return;
        }
        let (server, place) = (connection.server, connection.place.take());
        let fleet = &mut self.servers[server].fleet;
        connection.stage = Stage::Retiring;
        fleet.count -= 1;
        self.totals.in_service -= 1;
        match place {
            Some(place) => {
                fleet.shares.leave(place).into_iter().for_each(|moved| self.connections[moved].place = Some(place))
            }
            None => fleet.shared.retain(|other| *other != id),
        }
        self.tell(server, None);
    }

    /// Takes a connection out of service while the pool goes on.
    pub(super) fn retire(&mut self, id: ConnectionId) {
        if self.stage(id) == Stage::InService {
            self.servers[self.connections[id].server].fleet.is_disturbed = true;
            self.leave_service(id);
            self.release(id);
        }
    }

    /// A built-in session can drop one file and go on. Only closing the user's connection interrupts its download.
    pub(super) fn interrupt_work_of(&mut self, run: RunId) {
        // Where the pool is finishing, they all close together.
        if self.runs[run].active == 0 || (!self.settings.built_in && self.is_abandoned()) {
            return;
        }
        for id in self.connections.ids() {
            let own = self.connections[id].attempts.iter().filter(|attempt| attempt.job.item.run == run);
            let own: Vec<_> = own.map(|attempt| (attempt.job.item, attempt.is_streaming)).collect();
            if self.settings.built_in {
                for (item, is_streaming) in own {
                    self.commands.push(Command::Cancel(id, item));
                    // Only its save would end it, and that may take long.
                    if is_streaming {
                        self.drop_attempt(id, item);
                    }
                }
            } else if !own.is_empty() {
                self.servers[self.connections[id].server].fleet.is_disturbed = true;
                self.close(id, false);
            }
        }
    }

    pub(super) fn close(&mut self, id: ConnectionId, is_final: bool) {
        if is_final && self.connections[id].stage == Stage::InService {
            // Nothing is dealt any more, so the shares need no mending.
            self.end_verifying(id);
            self.totals.in_service -= 1;
        } else {
            self.leave_service(id);
        }
        self.connections[id].stage = Stage::Closing { is_final };
        self.connections[id].idle_timer.into_iter().for_each(|at| self.timers.cancel(at, Timer::Idle(id)));
        while let Some(item) = self.connections[id].attempts.last().map(|attempt| attempt.job.item) {
            self.drop_attempt(id, item);
        }
        self.commands.push(Command::Close(id));
        self.time_connection(id);
    }

    pub(super) fn closed(&mut self, id: ConnectionId, has_failed: bool) {
        let Stage::Closing { is_final } = self.stage(id) else { return };
        self.stop_clock((id, None));
        let server = self.connections[id].server;
        self.vacate(id);
        self.totals.open -= 1;
        let cool_at = (!self.settings.built_in).then(|| self.now + self.backoff.after(1));
        self.servers[server].sockets.closed(cool_at);
        // A dead connection often fails to close, and its error has been dealt with.
        if is_final && has_failed {
            self.closure.first_failed.get_or_insert(id);
        }
        self.wake(server);
        self.plan_to_forget(server);
    }

    /// Its number is free again once the last of its saves has settled.
    pub(super) fn vacate(&mut self, id: ConnectionId) {
        self.connections[id].stage = Stage::Vacant;
        if self.connections[id].saves == 0 {
            self.connections.release(id);
        }
    }

    /// Whether the pool is to close, and all that it has left are aborted runs.
    fn is_abandoned(&self) -> bool {
        self.closure.phase != Phase::Open && self.census.aborted == self.census.unsettled
    }

    pub(super) fn wind_down(&mut self) {
        let built_in = self.settings.built_in;
        if self.closure.phase == Phase::Asked && self.is_abandoned() {
            // The user's `connect` cannot be stopped, so it is waited for. So is a session's work that was cancelled.
            let is_hasty = self.closure.is_hasty || self.census.aborted > 0;
            if if built_in { self.totals.active == 0 } else { is_hasty || self.totals.opening == 0 } {
                self.close_all();
                self.tend_runs();
            }
        }
        if self.closure.phase == Phase::Closing && self.census.unsettled + self.totals.open == 0 {
            self.closure.phase = Phase::Ended;
            self.commands.push(Command::End(self.closure.first_failed));
        }
    }

    fn close_all(&mut self) {
        self.closure.phase = Phase::Closing;
        for id in self.connections.ids() {
            match self.connections[id].stage {
                Stage::InService | Stage::Retiring => self.close(id, true),
                Stage::Opening => {
                    self.end_opening(id);
                    self.connections[id].stage = Stage::Abandoned;
                    if self.settings.built_in {
                        self.count_as_open(id);
                        self.close(id, false);
                    }
                }
                Stage::Vacant | Stage::Abandoned | Stage::Closing { .. } => {}
            }
        }
    }
}
