//! The kept-alive sockets to each origin. A connection has at most one, so `max` bounds them.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use url::Url;

use super::socket::Socket;

pub type Owner = usize;

pub fn same_origin(a: &Url, b: &Url) -> bool {
    a.scheme() == b.scheme() && a.host_str() == b.host_str() && a.port() == b.port()
}

#[derive(Default)]
pub struct Shelves {
    by_origin: Mutex<HashMap<String, Weak<Shelf>>>,
    owners: AtomicUsize,
}

impl Shelves {
    pub fn new_owner(&self) -> Owner {
        self.owners.fetch_add(1, Relaxed)
    }

    pub fn shelf_for(&self, url: &Url) -> Arc<Shelf> {
        let origin = url.origin().ascii_serialization();
        let mut by_origin = self.by_origin.lock();
        if let Some(shelf) = by_origin.get(&origin).and_then(Weak::upgrade) {
            return shelf;
        }
        if by_origin.len() == by_origin.capacity() {
            by_origin.retain(|_, shelf| shelf.strong_count() > 0);
        }
        let shelf = Arc::new(Shelf {
            origin: origin.clone(),
            example: url.clone(),
            idle: Mutex::default(),
            lent: 0.into(),
            is_crowded: false.into(),
        });
        by_origin.insert(origin, Arc::downgrade(&shelf));
        shelf
    }
}

pub struct Shelf {
    pub origin: String,
    example: Url,
    idle: Mutex<HashMap<Owner, Socket>>,
    lent: AtomicUsize,
    is_crowded: AtomicBool,
}

impl Shelf {
    pub fn serves(&self, url: &Url) -> bool {
        same_origin(&self.example, url)
    }

    /// Lends `owner` its own socket. Once the server has been full, any idle one will do, since
    /// those may be what fills it.
    pub fn borrow(self: &Arc<Self>, owner: Owner) -> (Loan, Option<Socket>) {
        self.lent.fetch_add(1, Relaxed);
        let mut idle = self.idle.lock();
        let socket = idle.remove(&owner).or_else(|| {
            let other = *idle.keys().next().filter(|_| self.is_crowded.load(Relaxed))?;
            idle.remove(&other)
        });
        (Loan { shelf: self.clone(), owner }, socket)
    }

    pub fn close_socket_of(&self, owner: Owner) {
        self.idle.lock().remove(&owner);
    }
}

/// One connection's use of an origin, from before it dials until its response has ended.
pub struct Loan {
    shelf: Arc<Shelf>,
    owner: Owner,
}

impl Loan {
    pub fn give_back(&self, socket: Socket) {
        if socket.is_open() {
            self.shelf.idle.lock().insert(self.owner, socket);
        }
    }

    pub fn mark_crowded(&self) {
        self.shelf.is_crowded.store(true, Relaxed);
    }

    pub fn has_company(&self) -> bool {
        self.shelf.lent.load(Relaxed) > 1 || !self.shelf.idle.lock().is_empty()
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        self.shelf.lent.fetch_sub(1, Relaxed);
    }
}
