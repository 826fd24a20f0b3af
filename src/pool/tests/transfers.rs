//! A simulated download, from its request to its save.

use std::time::Duration;

use super::engine::{Engine, Happening, Item};
use super::world::{BUSY, Reply, Request, ms, secs};
use crate::model::Fault;
use crate::pool::{ConnectionId, Event, Gain, ItemId, Operation, ServerId, Work};

/// When a source gives up on a server that sends nothing.
pub const STALL: Duration = secs(30);
const PIECE: Duration = ms(100);

#[derive(Clone, Copy, PartialEq)]
pub enum Stage {
    Arrive,
    /// A second has passed.
    Listen,
    /// A piece of a large file has come.
    Piece,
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
}

impl Engine {
    pub fn start(&mut self, id: ConnectionId, item: ItemId, work: Work) {
        let (operation, number, server) = ((id, Some(item)), self.number(), self.sockets[id].server);
        assert!(matches!(work, Work::Part | Work::Check) || self.items[item as usize].at == server, "the wrong server");
        let reply = Reply::Silence;
        let transfer =
            Transfer { number, item, work, server, reply, is_served: false, is_streaming: false, was_silent: None };
        self.transfers.insert(operation, transfer);
        self.running(operation);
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
            Stage::Listen => {
                let is_silent = matches!(transfer.reply, Reply::Silence) || (transfer.is_streaming && self.rng.bool());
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
            (&mut self.world.hosts[server], &mut self.loads[server], &mut self.items[item as usize]);
        let request = Request { now: self.now, item, work, earlier: state.requests, sockets: load.sockets };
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
        let length = match transfer.reply {
            Reply::Fail(_) | Reply::Redirect(_) | Reply::Stale => return (Duration::ZERO, Stage::Sent),
            Reply::Silence => STALL,
            Reply::Slow(length) => length,
            Reply::Large(_) => PIECE,
            _ => host.transfer,
        };
        (transfer.is_served, load.downloads) = (true, load.downloads + 1);
        match transfer.reply {
            Reply::Large(length) => {
                state.left = if work == Work::Part { state.left } else { length };
                return (PIECE, Stage::Piece);
            }
            Reply::Stream { .. } => {
                transfer.is_streaming = true;
                self.tell(Event::Streaming(id, item));
            }
            Reply::Resize(width) => self.tell(Event::Resized(id, width)),
            _ => {}
        }
        (held.unwrap_or_default() + length, Stage::Sent)
    }

    fn piece(&mut self, connection: ConnectionId, transfer: &Transfer) -> (Duration, Stage) {
        let (item, state) = (transfer.item, &mut self.items[transfer.item as usize]);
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
        self.loads[transfer.server].downloads -= usize::from(std::mem::take(&mut transfer.is_served));
    }

    fn end(&mut self, id: ConnectionId, mut transfer: Transfer) {
        self.release(&mut transfer);
        let Transfer { item, work, server, reply, .. } = transfer;
        let broken = if self.config.built_in { Fault::Transient } else { Fault::Unknown };
        match reply {
            Reply::Fail(fault) => self.tell(Event::DownloadFailed(id, item, fault, Gain::Nothing)),
            Reply::Silence => self.tell(Event::DownloadFailed(id, item, broken, Gain::Nothing)),
            Reply::Cut(gain) => {
                self.tell(Event::Lost(id));
                self.tell(Event::DownloadFailed(id, item, broken, gain));
            }
            Reply::Stream { breaks: true } => {
                self.tell(Event::SaveAbandoned(id));
                self.tell(Event::DownloadFailed(id, item, broken, Gain::Nothing));
            }
            Reply::Stream { breaks: false } => self.save(id, item),
            Reply::Redirect(to) => {
                self.items[item as usize].at = to;
                self.tell(Event::Moved(id, item, to));
            }
            Reply::Stale => {
                self.tell(Event::Lost(id));
                self.tell(Event::Moved(id, item, server));
            }
            Reply::Body | Reply::Slow(_) | Reply::Large(_) | Reply::Resize(_) => {
                if work == Work::Folder {
                    self.find_items(server);
                }
                self.tell(Event::Downloaded(id, item));
                if matches!(work, Work::File | Work::MirroredFile) {
                    self.save(id, item);
                }
            }
        }
    }

    fn find_items(&mut self, server: ServerId) {
        let count = self.rng.u64(..6);
        self.tell(Event::Found(count));
        for _ in 0..count {
            self.items.push(Item::default());
            let work = if self.rng.u8(..5) == 0 { Work::Folder } else { Work::File };
            self.queue(self.items.len() as ItemId - 1, server, work);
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

    pub fn stop_transfers(&mut self, id: ConnectionId) {
        while let Some((&operation, _)) = self.transfers.range((id, None)..(id + 1, None)).next() {
            let mut transfer = self.transfers.remove(&operation).expect("a transfer");
            self.release(&mut transfer);
            if transfer.is_streaming || (self.has_just_finished(&transfer) && transfer.work == Work::File) {
                self.end(id, transfer);
            }
        }
    }
}
