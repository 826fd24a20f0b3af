//! Lists a folder by its index page. The page is read a piece at a time, and only its entries are kept.

mod page;
mod row;
#[cfg(test)]
mod tests;

use crate::model::{Code, Failure, Item, Result};
use crate::source::{Listing, ListingBudget, Reply, Request, Session};
use page::Page;

/// Of entries in memory, and of the page, whose rows may have a KiB of icons and styles each.
const LARGEST_LISTING: usize = 256 << 20;
const LARGEST_PAGE: u64 = 2 << 30;

pub async fn list(session: &impl Session, request: Request<'_>, budget: &ListingBudget) -> Result<Reply<Listing>> {
    // Whatever the folder is called, a page is what is wanted.
    let item = &Item { path: Some("index.html".into()), ..Item::new(request.item.location.clone()) };
    let mut body = match session.read(Request { item, ..request }).await? {
        Reply::Moved(url) => return Ok(Reply::Moved(url)),
        Reply::Here(content) => content.body,
    };
    let (mut page, mut allowance, mut length) = (Page::new(request.url), budget.allowance(), 0);
    while let Some(chunk) = body.chunk().await? {
        length += chunk.len() as u64;
        if length > LARGEST_PAGE {
            return Err(Failure::new(
                Code::TooLarge,
                format!("The folder's page is larger than {} GiB", LARGEST_PAGE >> 30),
            ));
        }
        allowance.grow(page.feed(&chunk)?, LARGEST_LISTING).await?;
    }
    page.finish().map(Reply::Here)
}
