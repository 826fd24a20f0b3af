//! What the store is told, and what it reports.

use std::path::PathBuf;

/// What to do about a file that is already there and differs.
#[derive(Clone, Copy, PartialEq, strum::EnumString)]
#[strum(serialize_all = "kebab-case")]
pub enum Existing {
    Fail,
    KeepBoth,
    Overwrite,
    Skip,
}

/// Where the name of an item without a `path` comes from.
#[derive(Clone, Copy, PartialEq, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Names {
    Url,
    Server,
}

pub struct Settings {
    pub path: PathBuf,
    pub existing: Existing,
    pub names: Names,
    pub fsync: bool,
    /// False when `save` is called by hand, where a second save of an item is not one list naming it twice.
    pub is_one_run: bool,
    /// Naming and judging then leave the disk as it is.
    pub is_dry_run: bool,
    /// Whether a file counts as unchanged only once it has been fetched and compared, since its source is to go.
    pub trusts_only_bytes: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Status {
    Downloaded,
    Unchanged,
    /// Something has its name, and was not compared.
    Skipped,
}

#[derive(Clone)]
pub struct Saved {
    /// Relative to the directory, with `/` between its parts.
    pub path: String,
    pub status: Status,
    /// The length of the file.
    pub bytes: u64,
}
