//! The task behind one native connection. It closes when its channel does.

use tokio::sync::mpsc::UnboundedReceiver;

use super::transfer::Transferrer;
use super::{Report, Task};
use crate::failure::{Code, Failure};
use crate::pool::{Fault, Item, Slot};

pub enum Order {
    Download(Item, Task),
    Expire,
}

pub async fn work(
    slot: Slot,
    mut transferrer: Transferrer,
    mut inbox: UnboundedReceiver<Order>,
    report: impl Fn(Report),
) {
    while let Some(order) = inbox.recv().await {
        // An `Expire` here is for a transfer that finished first.
        let Order::Download(item, task) = order else { continue };
        // Dropping a transfer is safe at any await: a file gets its name in one step.
        let result = tokio::select! {
            biased;
            order = inbox.recv() => match order {
                Some(_) => Err(Failure::new(Code::Timeout, "The download timed out").with_fault(Fault::Transient)),
                None => break,
            },
            result = async { transferrer.transfer(&task?).await } => result,
        };
        report(Report::Ended(slot, item, result));
    }
    drop(transferrer);
    report(Report::Closed(slot));
}
