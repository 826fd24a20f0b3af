//! Puts a staged file together from one or more answers.

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::gathering::Gathering;
use super::joints::{Joints, Step};
use super::plan::{ClaimId, Plan, Terms};
use crate::engine::request::link::{Link, OVERLAP, Stop};
use crate::engine::request::meter::{Meter, Tally};
use crate::model::{Code, Failure, Fault, Remedy, Result, Version};
use crate::source::{Content, Part, Start};
use crate::store::{Gauge, StagedFile};

/// Speeds change without any event, so the plan is looked at this often.
const REVIEW_INTERVAL: Duration = Duration::from_millis(50);

pub struct Assembly {
    pub version: Version,
    state: Mutex<Pieces>,
    changes: Notify,
    writing: Gauge,
}

struct Pieces {
    /// `None` once it has been taken out.
    file: Option<(StagedFile, Tally)>,
    plan: Plan,
    /// Two answers disagreed.
    is_spoilt: bool,
    write_failure: Option<Failure>,
    other_form_matches: bool,
    has_had_help: bool,
}

pub enum Status {
    Whole { other_form_matches: bool },
    Spoilt,
    Unfinished { is_being_fetched: bool },
}

/// A claim on some bytes. Dropped, it leaves the rest to others.
pub struct Piece<'a> {
    assembly: &'a Arc<Assembly>,
    id: ClaimId,
    /// What to ask for: the bytes, and an overlap on either side.
    request: Range<u64>,
}

impl Start for Assembly {
    fn starts_with(&self, bytes: &[u8]) -> bool {
        self.state.lock().file.as_ref().is_some_and(|(file, _)| file.holds(0, bytes).unwrap_or(false))
    }
}

impl Assembly {
    pub fn new(file: StagedFile, meter: &Arc<Meter>) -> Arc<Self> {
        let (version, writing) = (file.version().clone(), file.gauge());
        let plan = Plan::new(&file.written(), version.length.unwrap_or(u64::MAX));
        let file =
            Some((file, meter.expect(version.length.unwrap_or(u64::MAX).saturating_sub(plan.left()), version.length)));
        let state = Pieces {
            file,
            plan,
            is_spoilt: false,
            write_failure: None,
            other_form_matches: false,
            has_had_help: false,
        };
        Arc::new(Self { version, state: Mutex::new(state), changes: Notify::new(), writing })
    }

    pub fn with_plan<T>(&self, action: impl FnOnce(&mut Plan) -> T) -> T {
        action(&mut self.state.lock().plan)
    }

    pub fn status(&self) -> Result<Status> {
        let state = self.state.lock();
        state.write_failure.clone().map_or(Ok(()), Err)?;
        Ok(match (state.is_spoilt, state.plan.is_done()) {
            (true, _) => Status::Spoilt,
            (_, true) => Status::Whole { other_form_matches: state.other_form_matches },
            _ => Status::Unfinished { is_being_fetched: state.plan.is_being_fetched() },
        })
    }

    /// Has the whole file checked against the digest of this answer.
    pub fn expect(&self, version: &Version) {
        self.state.lock().file.iter().for_each(|(file, _)| file.expect(version));
    }

    /// Whether another connection has been given a part of it.
    pub fn has_had_help(&self) -> bool {
        self.state.lock().has_had_help
    }

    /// For another connection: fetches one piece, if any is worth it.
    pub async fn help(self: &Arc<Self>, link: &mut Link<'_>) -> Result<()> {
        let Some(piece) = self.with_plan(|plan| plan.is_open()).then(|| self.take_piece()).flatten() else {
            return Ok(());
        };
        match piece.while_wanted(link.read(Some(piece.part()))).await {
            None => return Ok(()),
            Some(Ok(content)) if piece.is_answered_by(&content) => {
                self.state.lock().has_had_help = true;
                return piece.fill(content).await;
            }
            Some(Err(Stop::Failed(failure))) if failure.fault != Fault::Permanent => return Err(failure),
            Some(_) => {}
        }
        self.with_plan(|plan| plan.share_on(Terms::default()));
        Ok(())
    }

    /// Ends all work on it.
    pub fn take_file(&self) -> Option<StagedFile> {
        let file = self.state.lock().file.take();
        self.changes.notify_waiters();
        file.map(|(file, _)| file)
    }

    /// The bytes that it lacks and the requests that would pay. `None` once it is over.
    pub fn demand(&self) -> Option<(u64, usize)> {
        let state = self.state.lock();
        state.is_active().then(|| (state.plan.left(), state.plan.wanted(Instant::now())))
    }

    /// Waits until the plan may have changed.
    pub async fn review(&self) {
        let _ = tokio::time::timeout(REVIEW_INTERVAL, self.changes.notified()).await;
    }

    pub fn take_piece(self: &Arc<Self>) -> Option<Piece<'_>> {
        let state = &mut *self.state.lock();
        let claim = if state.is_active() { state.plan.take(Instant::now())? } else { return None };
        let request = claim.range.start.saturating_sub(OVERLAP)..claim.reach;
        self.changes.notify_waiters();
        Some(Piece { assembly: self, id: claim.id, request })
    }
}

impl Pieces {
    fn is_active(&self) -> bool {
        self.file.is_some() && !self.is_spoilt && self.write_failure.is_none()
    }

    /// Writes what the claim lacks and compares the rest. Returns whether it wants more.
    fn accept(&mut self, id: ClaimId, joints: &mut Joints, mut at: u64, mut bytes: &[u8]) -> Result<bool> {
        loop {
            while !bytes.is_empty()
                && self.plan.claim(id).is_some_and(|claim| claim.held_from() == at)
                && self.plan.extend(id)
            {}
            let (Some((file, tally)), Some(claim)) = (&mut self.file, self.plan.claim(id)) else { return Ok(false) };
            let wants_more = at < claim.needs_until() && !self.is_spoilt;
            if bytes.is_empty() || !wants_more {
                return Ok(wants_more);
            }
            let Step { taken, written, fits } = joints.take(file, claim, at, bytes)?;
            claim.advance(written, Instant::now());
            tally.add(written);
            (at, bytes, self.is_spoilt) = (at + taken as u64, &bytes[taken..], !fits);
        }
    }
}

impl Piece<'_> {
    pub fn part(&self) -> Part<'_> {
        let of = &self.assembly.version;
        Part {
            start: self.request.start,
            end: Some(self.request.end).filter(|end| *end < of.length.unwrap_or(u64::MAX)),
            of,
            held: &**self.assembly,
        }
    }

    /// Whether this is the answer that `part` asks for.
    pub fn is_answered_by(&self, content: &Content) -> bool {
        let state = self.assembly.state.lock();
        content.start == self.request.start && state.file.as_ref().is_some_and(|(file, _)| file.is_of(&content.version))
    }

    /// Gives `None` as soon as the piece is no longer wanted, as when another has taken it over.
    pub async fn while_wanted<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let unwanted = async {
            // A change counts from when `notified` is called, so none is missed after the look.
            while let Some(change) = Some(self.assembly.changes.notified()).filter(|_| self.is_wanted()) {
                change.await;
            }
        };
        tokio::select! {
            biased;
            result = work => Some(result),
            () = unwanted => None,
        }
    }

    fn is_wanted(&self) -> bool {
        let mut state = self.assembly.state.lock();
        state.is_active() && state.plan.claim(self.id).is_some()
    }

    pub async fn fill(self, content: Content) -> Result<()> {
        let Content { version: Version { length, .. }, start: mut at, body, .. } = content;
        let mut body = Gathering::new(body);
        let file_end = length.unwrap_or(u64::MAX);
        let pump = async {
            let mut joints = Joints::default();
            while let Some(chunk) = body.next(self.assembly.writing.is_slow()).await? {
                let from = at;
                at = at.saturating_add(chunk.len() as u64);
                // The last piece reads on to the end, where the server may yet take it all back.
                if at > file_end || (!self.accept(&mut joints, from, chunk).await? && at < file_end) {
                    return check_length(at, length.filter(|_| at > file_end)).map(|()| false);
                }
            }
            check_length(at, length).map(|()| true)
        };
        let Some(has_ended) = self.while_wanted(pump).await.transpose()? else { return Ok(()) };
        {
            let state = &mut *self.assembly.state.lock();
            state.is_spoilt |= state.plan.claim(self.id).is_some_and(|claim| at < claim.range.start);
            state.other_form_matches |= has_ended && body.other_form_matches();
            state.plan.release(self.id, true, Instant::now());
        }
        if !has_ended && at == self.request.end {
            // Reading the end of the answer keeps its socket for the next request.
            let _ = body.next(false).await;
        }
        Ok(())
    }

    async fn accept(&self, joints: &mut Joints, at: u64, bytes: Bytes) -> Result<bool> {
        let (assembly, id, mut own_joints) = (self.assembly.clone(), self.id, std::mem::take(joints));
        let accepting = self.assembly.writing.run(bytes.len(), move || {
            let mut state = assembly.state.lock();
            let accepted = state.accept(id, &mut own_joints, at, &bytes);
            Ok((accepted.inspect_err(|failure| state.write_failure = Some(failure.clone()))?, own_joints))
        });
        let wants_more;
        (wants_more, *joints) = accepting.await?;
        Ok(wants_more)
    }
}

impl Drop for Piece<'_> {
    fn drop(&mut self) {
        self.assembly.state.lock().plan.release(self.id, false, Instant::now());
        self.assembly.changes.notify_waiters();
    }
}

pub fn check_length(received: u64, announced: Option<u64>) -> Result<()> {
    announced.filter(|announced| *announced != received).map_or(Ok(()), |announced| {
        let message = format!("The server announced a file of {announced} bytes, and sent up to byte {received}");
        Err(Failure::new(Code::BadResponse, message).with_fault(Fault::Transient).with_remedy(Remedy::IgnoreSize))
    })
}
