//! Stops a file at the first byte beyond its item's `size`, or beyond `maxFileSize`.

use async_trait::async_trait;
use bytes::Bytes;

use crate::model::{Code, Failure, Item, Remedy, Result};
use crate::source::{Body, Content};

pub fn check_largest(length: u64, largest: Option<u64>) -> Result<()> {
    largest.filter(|largest| length > *largest).map_or(Ok(()), |largest| {
        Err(Failure::new(Code::TooLarge, format!("The file has more than {largest} bytes"))
            .with_remedy(Remedy::MaxFileSize))
    })
}

/// Fails at once if the announced length already tells.
pub fn bound(content: Content, item: &Item, largest: Option<u64>) -> Result<Content> {
    if item.size.or(largest).is_none() {
        return Ok(content);
    }
    if let Some(length) = content.version.length {
        check_largest(length, largest)?;
        content.body.other_form_length().map_or_else(|| item.check_size(length), |_| Ok(()))?;
    }
    let body = Box::new(Bounded { body: content.body, position: content.start, size: item.size, largest });
    Ok(Content { body, ..content })
}

struct Bounded {
    body: Box<dyn Body>,
    position: u64,
    size: Option<u64>,
    largest: Option<u64>,
}

#[async_trait]
impl Body for Bounded {
    async fn chunk(&mut self) -> Result<Option<Bytes>> {
        let chunk = self.body.chunk().await?;
        self.position += chunk.as_ref().map_or(0, Bytes::len) as u64;
        check_largest(self.position, self.largest)?;
        let shorter_form = self.position.min(self.body.other_form_length().unwrap_or(u64::MAX));
        match self.size.filter(|size| shorter_form > *size) {
            Some(size) => Err(Failure::new(Code::Checksum, format!("Expected {size} bytes, got more"))),
            None => Ok(chunk),
        }
    }

    fn other_form_matches(&self) -> bool {
        self.body.other_form_matches()
    }
}
