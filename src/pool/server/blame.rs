//! Whose fault a failure is. One failure rarely tells, so the file is often charged with it first, and judged once the
//! server has answered another request.

use std::time::Duration;

use super::request::Turn;
use crate::model::Fault;
use crate::pool::{Gain, Work};

/// A server's own `Retry-After` is honoured up to this. Beyond it, the file fails at once.
pub const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(3600);
/// What has happened so many times in a row is no chance.
const BELIEVED_AFTER: u32 = 3;
/// How often a file is refused, while others are served, before it is taken to be at fault. Where healthy files are
/// refused too, it gets several times as many chances, so that none is lost by bad luck.
const CHANCES: u8 = 5;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Blame {
    /// The file's. It uses a retry, and gets one if it `may_pass`.
    File { may_pass: bool },
    /// The file's, and it is not to be asked for within the hour.
    Postponement,
    /// The link's: the file got further than before, and goes on at once.
    Link,
    /// The server is full, unless the file turns out to be at fault. It uses no retry.
    Load(Charge),
    /// The file's, unless the server fails under load.
    Overload,
    /// The file's, or the start of an outage.
    Unsure,
}

/// What is held against a file until it is judged.
#[derive(Clone, Copy, Debug, Default, Eq, Ord, PartialEq, PartialOrd)]
pub enum Charge {
    #[default]
    None,
    Failure,
    Refusal,
    /// A refusal with `Retry-After`.
    Deferral,
    Denial,
}

/// What has happened to one file on one server since it last used a retry.
#[derive(Clone, Copy, Default, Eq, Ord, PartialEq, PartialOrd)]
pub struct History {
    pub refusals: u32,
    /// The charges that it has been judged on, and those after which the server served something else.
    charges: u8,
    pub strikes: u8,
    pub was_cut: bool,
    /// How many others were under way, if it may have failed for that.
    pub overloaded_at: Option<u16>,
    pub was_denied: bool,
    /// Whether its last denial may pass on a retry, should it be the file's own.
    may_pass: bool,
    pub charge: Charge,
    /// The first turn that can speak for the server against `charge`.
    pub charged_at: Turn,
    /// The end of the wait after its first refusal, in whole seconds of the pool's life.
    refused_since: u32,
}

impl History {
    pub fn refused_for(&self, now: Duration) -> Duration {
        now.saturating_sub(Duration::from_secs(self.refused_since.into()))
    }

    pub fn out_of_patience_at(&self, patience: Duration) -> Duration {
        Duration::from_secs(self.refused_since.into()).saturating_add(patience)
    }

    /// Whether the charge has to wait for the answer to another request. A first refusal is most often the server's.
    pub fn needs_evidence(&self) -> bool {
        self.charge == Charge::Failure || (self.charge != Charge::None && self.refusals > 1)
    }
}

/// The circumstances of a failure.
#[derive(Clone, Copy)]
pub struct Case {
    pub fault: Fault,
    pub gain: Gain,
    pub work: Work,
    pub history: History,
    pub has_used_a_retry: bool,
    /// Whether its run is to outlast failures.
    pub is_persistent: bool,
    /// Whether nothing else ran at any time during it.
    pub ran_alone: bool,
    /// How many others were under way when it started.
    pub company: usize,
    /// Whether the server has other requests or sockets of ours.
    pub has_company: bool,
    /// Whether its socket may have been hung up on from the start.
    pub was_never_alive: bool,
    pub has_server_worked: bool,
    pub is_server_in_doubt: bool,
}

/// What the server has done since a file was charged.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Evidence {
    ServedOthers,
    FailedEverything,
    None,
}

/// The circumstances in which a charged file is judged.
#[derive(Clone, Copy)]
pub struct Hearing {
    pub evidence: Evidence,
    pub is_out_of_patience: bool,
    pub stops_on_error: bool,
    pub is_server_in_doubt: bool,
    /// How many the server is now taken to serve at once.
    pub limit: usize,
    pub is_paced: bool,
    /// Whether the pace is still being searched for, with other files.
    pub is_pace_unsure: bool,
}

#[derive(Debug, PartialEq)]
pub enum Verdict {
    AskAgain,
    UseRetry { may_pass: bool },
    Fail,
}

/// What one server's answers have shown of its ways.
#[derive(Default)]
pub struct Record {
    /// One more than the latest turn that was served.
    served_before: Turn,
    /// Failures before this turn were part of an outage.
    cleared_before: Turn,
    served: usize,
    refused_files: usize,
    /// Whether it has both refused and served one file.
    refuses_healthy_files: bool,
    denies_when_full: bool,
    /// Files in a row that it denied with nothing else under way.
    true_denials: u32,
    /// Of the latest requests, those that failed in a way that may pass.
    failing_share: f32,
    /// Whether it has been seen to fail under load, and to fail without any.
    has_met_overload: bool,
    fails_when_full: bool,
    fails_at_random: bool,
}

impl Record {
    pub fn refuses_healthy_files(&self) -> bool {
        self.refuses_healthy_files
    }

    pub fn denies_when_full(&self) -> bool {
        self.denies_when_full
    }

    pub fn has_served_many(&self) -> bool {
        self.served > usize::from(8 * CHANCES)
    }

    /// Whether the file alone is refused, again and again, by a server that has refused no healthy one.
    pub fn singles_out(&self, history: &History) -> bool {
        history.strikes > 0 && !self.refuses_healthy_files
    }

    pub fn evidence(&self, history: &History) -> Evidence {
        match history.charged_at {
            turn if turn <= self.cleared_before => Evidence::FailedEverything,
            turn if turn < self.served_before => Evidence::ServedOthers,
            _ => Evidence::None,
        }
    }

    pub fn still_serving(&mut self, turn: Turn) {
        self.served_before = self.served_before.max(turn + 1);
    }

    pub fn served(&mut self, history: &History) {
        self.served = self.served.saturating_add(1);
        self.count_outcome(false);
        self.fails_when_full |= history.overloaded_at.is_some();
        self.refuses_healthy_files |= history.refusals > 0 || history.overloaded_at.is_some();
        self.denies_when_full |= history.refusals > 0 && history.was_denied;
    }

    fn count_outcome(&mut self, has_failed: bool) {
        self.failing_share += (f32::from(u8::from(has_failed)) - self.failing_share) / 32.0;
    }

    /// Whether a failure that may pass is taken for a sign of too much load.
    fn suggests_overload(&self, case: &Case) -> bool {
        let is_common = if self.fails_at_random {
            self.failing_share > 0.6
        } else {
            self.fails_when_full || self.failing_share > 0.1
        };
        let is_hopeless = !case.has_server_worked && case.history.overloaded_at.is_some();
        is_common
            && case.company > if self.has_met_overload { 0 } else { BELIEVED_AFTER as usize }
            && case.gain == Gain::Nothing
            && case.is_persistent
            && !is_hopeless
            && (self.fails_when_full || !case.has_used_a_retry)
    }

    /// Whether the failure shows that having fewer under way was no cure.
    pub fn disproves_overload(&mut self, case: &Case) -> bool {
        let is_disproof = case.fault == Fault::Transient
            && case.company < 3
            && self.has_met_overload
            && case.history.overloaded_at.is_none();
        is_disproof && !std::mem::replace(&mut self.fails_at_random, true)
    }

    pub fn end_outage(&mut self, next_turn: Turn) {
        (self.cleared_before, self.failing_share, self.fails_at_random) = (next_turn, 0.0, false);
    }

    pub fn gave_a_file(&mut self) {
        self.true_denials = 0;
    }

    /// No failure before this turn is held against its file.
    pub fn clear_files(&mut self, next_turn: Turn) {
        self.cleared_before = next_turn;
    }

    /// It refused a check or a part, which is of a file that it has served.
    pub fn refused_healthy_file(&mut self) {
        self.refuses_healthy_files = true;
    }

    pub fn blame(&mut self, case: &Case) -> Blame {
        let Case { fault, work, history, .. } = *case;
        match fault {
            Fault::Busy { retry_after } if retry_after > LONGEST_RETRY_AFTER => Blame::Postponement,
            Fault::Busy { retry_after } if retry_after.is_zero() => Blame::Load(Charge::Refusal),
            Fault::Busy { .. } => Blame::Load(Charge::Deferral),
            Fault::Crowded | Fault::Unreachable
                if case.has_company && (case.was_never_alive || history.refusals < BELIEVED_AFTER) =>
            {
                Blame::Load(Charge::None)
            }
            Fault::Denied | Fault::Declined if self.may_mean_full(case) && work != Work::Check => {
                Blame::Load(Charge::Denial)
            }
            Fault::Denied | Fault::Declined if self.denies_when_full => Blame::Load(Charge::Denial),
            Fault::Transient if work < Work::Part => {
                self.count_outcome(true);
                let is_overload = self.suggests_overload(case);
                self.has_met_overload |= is_overload;
                if is_overload { Blame::Overload } else { blame_passing_failure(case) }
            }
            Fault::Crowded | Fault::Unreachable | Fault::Declined | Fault::Transient => blame_passing_failure(case),
            Fault::Unknown => Blame::File { may_pass: true },
            Fault::Denied | Fault::Permanent | Fault::Untrusted | Fault::Fatal => Blame::File { may_pass: false },
        }
    }

    fn may_mean_full(&mut self, case: &Case) -> bool {
        // For a moment, a server may still count the transfers that it has just turned down.
        let is_too_soon =
            case.fault == Fault::Declined && self.refused_files > 0 && case.history.refusals < BELIEVED_AFTER;
        let is_believed = (case.ran_alone && !is_too_soon) || self.true_denials >= BELIEVED_AFTER;
        let may_mean_full = self.denies_when_full || case.work == Work::Part || !is_believed;
        self.true_denials = self.true_denials.saturating_add(u32::from(!may_mean_full));
        may_mean_full
    }

    /// Notes a refusal in the file's history. `due_at` is the end of a wait that the server named, or else now.
    pub fn charge(&mut self, history: &mut History, charge: Charge, fault: Fault, next_turn: Turn, due_at: Duration) {
        if history.refusals == 0 {
            self.refused_files += 1;
            history.refused_since = due_at.as_secs_f64().ceil() as u32;
        }
        history.refusals = history.refusals.saturating_add(1);
        history.was_denied |= matches!(fault, Fault::Denied | Fault::Declined);
        (history.may_pass, history.charge, history.charged_at) = (fault == Fault::Declined, charge, next_turn);
    }

    pub fn judge(&self, history: &mut History, hearing: Hearing) -> Verdict {
        let charge = std::mem::take(&mut history.charge);
        history.charges = history.charges.saturating_add(u8::from(charge != Charge::None));
        // A server that keeps coming and going never shows whose fault it is, but the run has to end.
        if history.charges >= 8 * CHANCES && hearing.is_out_of_patience && !hearing.is_server_in_doubt {
            return Verdict::Fail;
        }
        let refuses_often = self.refuses_healthy_files || self.served / usize::from(CHANCES) < self.refused_files;
        let chances = match charge {
            _ if hearing.evidence != Evidence::ServedOthers => return Verdict::AskAgain,
            Charge::None => return Verdict::AskAgain,
            Charge::Failure if history.overloaded_at.is_some_and(|company| usize::from(company) >= hearing.limit) => {
                return Verdict::AskAgain;
            }
            Charge::Failure => return Verdict::UseRetry { may_pass: true },
            Charge::Denial if self.denies_when_full => Some(2 * CHANCES),
            Charge::Denial => Some(2),
            // Where one failure ends the run, nothing is gained by haste.
            Charge::Refusal if hearing.stops_on_error => None,
            Charge::Refusal if !refuses_often => Some(CHANCES),
            // Until the pace is right, it may have come right behind another request each time.
            Charge::Refusal if hearing.is_pace_unsure => None,
            Charge::Refusal if hearing.is_paced => Some(2 * CHANCES),
            Charge::Refusal => Some(4 * CHANCES),
            Charge::Deferral => None,
        };
        history.strikes = history.strikes.saturating_add(u8::from(history.refusals > 1));
        match chances.map_or(hearing.is_out_of_patience && history.strikes >= 2, |most| history.strikes >= most) {
            false => Verdict::AskAgain,
            true if charge == Charge::Denial => Verdict::UseRetry { may_pass: history.may_pass },
            true => Verdict::Fail,
        }
    }
}

/// For a failure that another attempt may not meet.
fn blame_passing_failure(case: &Case) -> Blame {
    let is_repeat =
        (case.gain == Gain::Answer && case.history.was_cut) || (case.has_used_a_retry && !case.is_server_in_doubt);
    match case.work {
        Work::Part | Work::Check => Blame::Unsure,
        _ if !case.is_persistent => Blame::File { may_pass: true },
        _ if case.gain == Gain::Bytes => Blame::Link,
        _ if is_repeat || !case.has_server_worked => Blame::File { may_pass: true },
        _ => Blame::Unsure,
    }
}

/// Whether a file has had so many chances that the last ones should come after a longer wait.
pub fn is_late(history: &History) -> bool {
    history.strikes > CHANCES
}
