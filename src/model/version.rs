//! What a server says about which state of a file this is.

use std::time::SystemTime;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Version {
    /// Of the whole file, as it is to be saved.
    pub length: Option<u64>,
    pub modified: Option<SystemTime>,
    /// The same only for the same bytes: a strong ETag, or a date that has settled. Without one,
    /// a file is neither resumed nor split, and is compared byte for byte. It has no line break.
    pub validator: Option<String>,
    /// Whatever else must be equal, such as a weak ETag, or where a redirect led. Mostly empty.
    pub context: String,
}

impl Version {
    /// Whether both are shown to be of the same bytes.
    pub fn is_same_as(&self, other: &Self) -> bool {
        self.validator.is_some()
            && (&self.validator, &self.context) == (&other.validator, &other.context)
            && self.length.zip(other.length).is_none_or(|(ours, theirs)| ours == theirs)
    }
}
