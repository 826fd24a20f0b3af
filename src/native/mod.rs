//! Carries out a scheduler's commands on tokio, from `http` straight to `directory`.

mod transfer;
mod worker;

use std::collections::HashMap;
use std::io;
use std::sync::Arc;

use tokio::runtime::Handle;
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

use crate::directory::{Folder, Target};
use crate::failure::Result;
use crate::http::{Client, Connection};
use crate::pool::{Item, Slot};
use crate::threads;
use worker::Order;

/// An item that cannot be understood still takes its turn, and fails then.
pub type Task = Result<Arc<Target>>;

pub enum Report {
    Ended(Slot, Item, Result<()>),
    Closed(Slot),
}

pub struct Transfers {
    client: Arc<Client>,
    folder: Arc<Folder>,
    threads: Vec<Handle>,
    connects: usize,
    tasks: HashMap<Item, Task>,
    added: Item,
    workers: HashMap<Slot, UnboundedSender<Order>>,
}

impl Transfers {
    /// Starts every thread that the run can need, so that nothing later can fail for want of one.
    pub fn new(client: Arc<Client>, folder: Arc<Folder>, max: usize) -> io::Result<Self> {
        threads::timers()?;
        let threads =
            (0..max.clamp(1, threads::worker_count())).map(|_| threads::worker()).collect::<io::Result<_>>()?;
        Ok(Self { client, folder, threads, connects: 0, tasks: HashMap::new(), added: 0, workers: HashMap::new() })
    }

    pub fn add(&mut self, tasks: Vec<Task>) {
        for task in tasks {
            self.tasks.insert(self.added, task);
            self.added += 1;
        }
    }

    pub fn forget(&mut self, item: Item) {
        self.tasks.remove(&item);
    }

    pub fn connect(&mut self, slot: Slot, report: impl Fn(Report) + Send + 'static) {
        let (orders, inbox) = unbounded_channel();
        let transferrer = transfer::Transferrer::new(Connection::new(self.client.clone()), self.folder.clone());
        self.threads[self.connects % self.threads.len()].spawn(worker::work(slot, transferrer, inbox, report));
        self.connects += 1;
        self.workers.insert(slot, orders);
    }

    pub fn download(&self, slot: Slot, item: Item) {
        if let Some(task) = self.tasks.get(&item) {
            self.order(slot, Order::Download(item, task.clone()));
        }
    }

    pub fn expire(&self, slot: Slot) {
        self.order(slot, Order::Expire);
    }

    pub fn close(&mut self, slot: Slot) {
        self.workers.remove(&slot);
    }

    fn order(&self, slot: Slot, order: Order) {
        if let Some(worker) = self.workers.get(&slot) {
            // A worker listens for as long as its sender is in the table.
            let _ = worker.send(order);
        }
    }
}
