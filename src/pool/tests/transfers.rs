//! A simulated download, from its request to its save.

use std::time::Duration;

use super::engine::{Engine, Happening};
use super::world::{BUSY, Reply, Request, key, ms, secs};
use crate::model::Fault;
use crate::pool::{ConnectionId, Event, FIRST_FOUND, Gain, ItemId, Operation, RunEvent, ServerId, Work};

/// When a source gives up on a server that sends nothing.
pub const STALL: Duration = secs(30);
const PIECE: Duration = ms(100);
const FLOW: Duration = ms(5);

#[derive(Clone, Copy, PartialEq)]
pub enum Stage {
    Arrive,
    /// A second has passed.
    Listen,
    /// A piece of a large file has come.
    Piece,
    /// Some bytes have crossed the link.
    Flow,
    /// The server is done, and the last byte is on its way.
    Sent,
    End,
}

pub struct Transfer {
    number: u64,
    item: ItemId,
    work: Work,
    server: ServerId,
    reply: Reply,
    /// Whether the server counts it against its limit.
    is_served: bool,
    is_streaming: bool,
    was_silent: Option<bool>,
    began: Duration,
    answered_at: Duration,
}

impl Engine {
    pub fn start(&mut self, id: ConnectionId, item: ItemId, work: Work) {
        let (operation, number, server) = ((id, Some(item)), self.number(), self.sockets[id].server);
        assert!(matches!(work, Work::Part | Work::Check) || self.item(item).at == server, "the wrong server");
        let reply = Reply::Silence;
        let transfer = Transfer {
            number,
            item,
            work,
            server,
            reply,
            is_served: false,
            is_streaming: false,
            was_silent: None,
            began: self.now,
            answered_at: Duration::MAX,
        };
        self.transfers.insert(operation, transfer);
        let journey = self.journey(server);
        self.after(journey, Happening::Transfer(operation, number, Stage::Arrive));
        if self.config.built_in {
            self.after(secs(1), Happening::Transfer(operation, number, Stage::Listen));
        }
    }

    fn journey(&mut self, server: ServerId) -> Duration {
        self.world.hosts[server].round_trip / 2 + self.up_to(self.world.hosts[server].jitter)
    }

    pub fn advance(&mut self, operation: Operation, number: u64, stage: Stage) {
        if self.transfers.get(&operation).is_none_or(|transfer| transfer.number != number) {
            return;
        }
        let mut transfer = self.transfers.remove(&operation).expect("a transfer");
        let (delay, next) = match stage {
            Stage::Arrive => self.arrive(operation.0, &mut transfer),
            Stage::Piece => self.piece(operation.0, &transfer),
            Stage::Flow => self.flow(&mut transfer),
            Stage::Listen => {
                let is_silent = matches!(transfer.reply, Reply::Silence | Reply::Late(_) | Reply::Fail(_))
                    || (transfer.is_streaming && self.rng.bool());
                if transfer.was_silent.replace(is_silent) != Some(is_silent) {
                    self.tell(Event::Silent(operation, is_silent));
                }
                (secs(1), Stage::Listen)
            }
            Stage::Sent => {
                self.release(&mut transfer);
                (self.journey(transfer.server), Stage::End)
            }
            Stage::End => return self.end(operation.0, transfer),
        };
        self.transfers.insert(operation, transfer);
        self.after(delay, Happening::Transfer(operation, number, next));
    }

    fn arrive(&mut self, id: ConnectionId, transfer: &mut Transfer) -> (Duration, Stage) {
        let Transfer { item, work, server, .. } = *transfer;
        let (host, load, state) =
            (&mut self.world.hosts[server], &mut self.loads[server], self.items.entry(item).or_default());
        let asked_for = if work == Work::Check { load.known_good.expect("a file to check") } else { key(item) };
        let request = Request { now: self.now, item: asked_for, work, earlier: state.requests, sockets: load.sockets };
        state.requests += u32::from(!matches!(work, Work::Part | Work::Check));
        let held = host.rate.as_mut().map_or(Some(Duration::ZERO), |rate| rate.admit(self.now));
        let reply = match held {
            None => Reply::Fail(BUSY),
            Some(_) if load.downloads >= host.most_downloads.0 => Reply::Fail(host.most_downloads.1),
            Some(_) => (self.world.reply)(request, &mut self.rng),
        };
        transfer.reply = match (reply, work) {
            (Reply::Fail(_) | Reply::Cut(_) | Reply::Silence, _) | (_, Work::File | Work::MirroredFile) => reply,
            (_, Work::Part) => Reply::Large(Duration::ZERO),
            _ => Reply::Body,
        };
        transfer.answered_at = self.now + held.unwrap_or_default() + host.round_trip / 2;
        if let Reply::Late(mut length) = transfer.reply {
            load.workers.resize(host.workers.unwrap_or(0), Duration::ZERO);
            if let Some(free_at) = load.workers.iter_mut().min() {
                *free_at = self.now.max(*free_at) + length;
                length = *free_at - self.now;
            }
            transfer.answered_at += length;
            transfer.reply = if length < STALL { Reply::Late(length) } else { Reply::Silence };
        }
        let length = match transfer.reply {
            Reply::Fail(_) => return (host.refuses_after, Stage::Sent),
            Reply::Redirect(_) | Reply::Stale => return (Duration::ZERO, Stage::Sent),
            Reply::Silence => STALL,
            Reply::Slow(length) | Reply::Late(length) => length,
            Reply::Large(_) => PIECE,
            _ => host.transfer,
        };
        (transfer.is_served, load.downloads) = (true, load.downloads + 1);
        match transfer.reply {
            Reply::Large(length) => {
                state.left = if work == Work::Part { state.left } else { length };
                return (PIECE, Stage::Piece);
            }
            Reply::Bytes(_) => {
                self.flows += 1;
                return (FLOW, Stage::Flow);
            }
            Reply::Stream { .. } if !self.runs[item.run].is_aborted => {
                transfer.is_streaming = true;
                self.tell(Event::Streaming(id, item));
            }
            Reply::Resize(width) => self.tell(Event::Resized(id, width)),
            _ => {}
        }
        (held.unwrap_or_default() + length, Stage::Sent)
    }

    fn flow(&mut self, transfer: &mut Transfer) -> (Duration, Stage) {
        let Reply::Bytes(left) = &mut transfer.reply else { unreachable!() };
        let rate = self.world.hosts[transfer.server].cap.min(self.world.link / self.flows as f64);
        let bytes = ((rate * FLOW.as_secs_f64()) as u64).min(*left);
        *left -= bytes;
        self.loads[transfer.server].sent += bytes;
        if *left > 0 { (FLOW, Stage::Flow) } else { (Duration::ZERO, Stage::Sent) }
    }

    fn piece(&mut self, connection: ConnectionId, transfer: &Transfer) -> (Duration, Stage) {
        let (item, state) = (transfer.item, self.item(transfer.item));
        state.left = state.left.saturating_sub(PIECE);
        let left = state.left.as_millis() as u64;
        if left == 0 {
            return (Duration::ZERO, Stage::Sent);
        }
        if transfer.work != Work::Part {
            self.tell(Event::Splittable { connection, item, left, parts: left as usize / 500 });
        }
        (PIECE, Stage::Piece)
    }

    fn release(&mut self, transfer: &mut Transfer) {
        self.flows -= usize::from(transfer.is_served && matches!(transfer.reply, Reply::Bytes(_)));
        self.loads[transfer.server].downloads -= usize::from(std::mem::take(&mut transfer.is_served));
    }

    fn end(&mut self, id: ConnectionId, mut transfer: Transfer) {
        self.release(&mut transfer);
        let Transfer { item, work, server, reply, .. } = transfer;
        if !self.config.built_in && self.runs[item.run].is_aborted && !transfer.is_streaming {
            return;
        }
        let broken = if self.config.built_in { Fault::Transient } else { Fault::Unknown };
        let known_good = &mut self.loads[server].known_good;
        match reply {
            _ if work > Work::Folder => {}
            Reply::Fail(Fault::Permanent) if work < Work::Folder => *known_good = known_good.or(Some(key(item))),
            Reply::Fail(_) | Reply::Silence | Reply::Cut(_) | Reply::Redirect(_) | Reply::Stale => {}
            _ if work == Work::Folder => *known_good = known_good.or(Some(key(item))),
            _ => *known_good = Some(key(item)),
        }
        match reply {
            Reply::Fail(fault) => self.tell(Event::DownloadFailed(id, item, fault, Gain::Nothing)),
            Reply::Silence => self.tell(Event::DownloadFailed(id, item, broken, Gain::Nothing)),
            Reply::Cut(gain) => {
                self.tell(Event::Lost(id));
                self.tell(Event::DownloadFailed(id, item, broken, gain));
            }
            Reply::Stream { .. } if !transfer.is_streaming => {
                self.tell(Event::DownloadFailed(id, item, broken, Gain::Nothing))
            }
            Reply::Stream { breaks: true } => {
                self.tell(Event::SaveAbandoned(id, item));
                self.tell(Event::DownloadFailed(id, item, broken, Gain::Nothing));
            }
            Reply::Stream { breaks: false } => self.save(id, item),
            Reply::Redirect(to) => {
                self.item(item).at = to;
                self.tell(Event::Moved(id, item, to));
            }
            Reply::Stale => {
                self.tell(Event::Lost(id));
                self.tell(Event::Moved(id, item, server));
            }
            Reply::Body | Reply::Slow(_) | Reply::Late(_) | Reply::Bytes(_) | Reply::Large(_) | Reply::Resize(_) => {
                if self.config.built_in {
                    self.tell(Event::Answered(id, item, transfer.answered_at.min(self.now) - transfer.began));
                }
                if work == Work::Folder {
                    self.find_items(item, server);
                }
                self.tell(Event::Downloaded(id, item));
                if matches!(work, Work::File | Work::MirroredFile) {
                    self.save(id, item);
                }
            }
        }
    }

    fn find_items(&mut self, folder: ItemId, server: ServerId) {
        let (count, run) = (self.rng.u64(..6), folder.run);
        self.take(folder);
        self.tell(Event::Run(run, RunEvent::Found(count)));
        for _ in 0..count {
            let index = FIRST_FOUND + self.runs[run].found;
            self.runs[run].found += 1;
            let work = if self.rng.u8(..5) == 0 { Work::Folder } else { Work::File };
            self.queue(ItemId { run, index }, server, work);
        }
    }

    fn save(&mut self, id: ConnectionId, item: ItemId) {
        let (delay, fault) = (self.world.save)((), &mut self.rng);
        self.after(
            delay,
            Happening::Tell(fault.map_or(Event::Saved(id, item), |fault| Event::SaveFailed(id, item, fault))),
        );
    }

    /// One that has just finished wins the race.
    fn has_just_finished(&mut self, transfer: &Transfer) -> bool {
        matches!(transfer.reply, Reply::Body | Reply::Slow(_)) && transfer.work != Work::Folder && self.rng.u8(..4) == 0
    }

    pub fn expire_transfer(&mut self, operation: Operation) {
        if self.transfers.get(&operation).is_some_and(|transfer| !transfer.is_streaming) {
            let mut transfer = self.transfers.remove(&operation).expect("a transfer");
            if !self.has_just_finished(&transfer) {
                transfer.reply = Reply::Silence;
            }
            self.end(operation.0, transfer);
        }
    }

    pub fn cancel_transfer(&mut self, operation: Operation) {
        self.expire_transfer(operation);
        self.transfers.remove(&operation).into_iter().for_each(|stream| self.end(operation.0, stream));
    }

    pub fn stop_transfers(&mut self, id: ConnectionId) {
        while let Some((&operation, _)) = self.transfers.range((id, None)..(id + 1, None)).next() {
            let mut transfer = self.transfers.remove(&operation).expect("a transfer");
            self.release(&mut transfer);
            if transfer.is_streaming {
                self.end(id, transfer);
            }
        }
    }
}
