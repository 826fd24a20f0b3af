//! What a server says about which state of a file this is.

use std::borrow::Cow;
use std::time::SystemTime;

use super::{Checksum, place};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Version {
    /// Of the whole file, as it is to be saved.
    pub length: Option<u64>,
    pub modified: Option<SystemTime>,
    /// The same only for the same bytes: a strong ETag, or a date that has settled. Without one,
    /// a file is neither resumed nor split, and is compared byte for byte. It has no line break.
    pub validator: Option<String>,
    /// Whatever else must be equal: a weak ETag, and after a space where a redirect led. Mostly empty.
    pub context: String,
    /// A weak ETag as it would be if it were strong. Compression weakens a tag, so this stands as the validator of
    /// a compressed answer: good enough to ask for a range by, but proof of a file only together with its time.
    pub weak_tag: Option<Box<str>>,
    /// Of the whole file, if the server sent one.
    pub digest: Option<Box<Checksum>>,
}

impl Version {
    /// Whether their lengths or their times show them to differ.
    pub fn contradicts(&self, other: &Self) -> bool {
        self.length.zip(other.length).is_some_and(|(ours, theirs)| ours != theirs)
            || self.modified.zip(other.modified).is_some_and(|(ours, theirs)| ours != theirs)
    }

    /// The version that a compressed answer with this weak tag would have.
    pub fn as_compressed(&self) -> Option<Self> {
        let context = self.place().map(|place| format!(" {place}")).unwrap_or_default();
        Some(Self { validator: Some(self.weak_tag.as_deref()?.into()), context, ..self.clone() })
    }

    pub fn has_weak_validator(&self) -> bool {
        self.weak_tag.is_some() && self.weak_tag.as_deref() == self.validator.as_deref()
    }

    /// Where a redirect led.
    pub fn place(&self) -> Option<&str> {
        Some(self.context.rsplit_once(' ')?.1)
    }

    /// Only a hash vouches for a file at another URL. Many files have the same date, or the same tag of time and size.
    pub fn outweighs_tokens(&self) -> bool {
        self.validator.as_ref().is_some_and(|validator| place::has_run(validator, 16, char::is_ascii_alphanumeric))
    }

    /// The context as it is the same for every request.
    pub fn steady_context(&self) -> Cow<'_, str> {
        match self.context.rsplit_once(' ').filter(|_| self.outweighs_tokens()) {
            Some((tag, place)) => format!("{tag} {}", place::without_tokens(place)).into(),
            None => self.context.as_str().into(),
        }
    }
    /// Whether both are shown to be of the same bytes.
    pub fn is_same_as(&self, other: &Self) -> bool {
        self.validator.is_some()
            && (&self.validator, &self.context) == (&other.validator, &other.context)
            && self.length.zip(other.length).is_none_or(|(ours, theirs)| ours == theirs)
    }
}
