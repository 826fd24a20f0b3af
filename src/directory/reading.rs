//! Reads files back in blocks, yielding between them so that the work can be cancelled.

use std::fs::File;
use std::io::{self, Read, Seek};

use crate::item::Checksum;

const BLOCK: u64 = 256 * 1024;

async fn next_block(file: &File, block: &mut Vec<u8>) -> io::Result<bool> {
    tokio::task::yield_now().await;
    block.clear();
    Ok(file.take(BLOCK).read_to_end(block)? > 0)
}

pub async fn add_to_checksum(mut file: &File, checksum: &mut Checksum) -> io::Result<()> {
    file.rewind()?;
    let mut block = Vec::new();
    while next_block(file, &mut block).await? {
        checksum.update(&block);
    }
    Ok(())
}

pub async fn have_same_bytes(mut a: &File, mut b: &File) -> io::Result<bool> {
    if a.metadata()?.len() != b.metadata()?.len() {
        return Ok(false);
    }
    a.rewind()?;
    b.rewind()?;
    let (mut block_a, mut block_b) = (Vec::new(), Vec::new());
    while block_a == block_b && next_block(a, &mut block_a).await? {
        next_block(b, &mut block_b).await?;
    }
    Ok(block_a == block_b || block_a.is_empty())
}
