//! A file that was cut is worth another request for as long as each gets further than all before it.

#[derive(Clone, Copy, Default)]
pub struct Headway {
    most: u64,
}

impl Headway {
    /// `bytes` are those that another request would go on from.
    pub fn is_made(&mut self, bytes: u64) -> bool {
        let has_gained = bytes > self.most;
        self.most = self.most.max(bytes);
        has_gained
    }
}
