//! An item as JavaScript hands it over.

use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use napi::Either;
use napi_derive::napi;

use crate::engine::{Choice, Filter, Listed, Tree};
use crate::model::{Algorithm, Checksum, Code, Failure, Item, Location, Result, Withheld};

#[napi(object, object_to_js = false)]
pub struct ItemFields {
    pub url: String,
    pub path: Option<String>,
    /// Algorithms and their digests.
    pub checksums: Option<Vec<(String, String)>>,
    pub size: Option<f64>,
    pub modified: Option<f64>,
    pub mirrors: Option<Vec<String>>,
    pub without_secrets: Option<bool>,
    pub folder: Option<FolderFields>,
    /// Why the user's value is no item.
    pub problem: Option<String>,
}

#[napi(object, object_to_js = false)]
pub struct FolderFields {
    pub include: Vec<String>,
    pub exclude: Vec<String>,
    /// The least and the most, in bytes and in milliseconds.
    pub sizes: Option<(f64, f64)>,
    pub ages: Option<(f64, f64)>,
    pub has_filter: bool,
}

impl FolderFields {
    fn into_tree(self) -> Result<Arc<Tree>> {
        let age = |milliseconds: f64| Duration::try_from_secs_f64(milliseconds / 1000.0).unwrap_or(Duration::MAX);
        let choice = Choice {
            sizes: self.sizes.map(|(least, most)| least as u64..=most as u64),
            ages: self.ages.map(|(least, most)| age(least)..=age(most)),
            asks_user: self.has_filter,
        };
        Ok(Tree::new(Filter::parse(&self.include, &self.exclude)?, choice))
    }
}

pub type RawItem = Either<String, ItemFields>;

pub fn parse(item: RawItem) -> Result<Listed> {
    let fields = match item {
        Either::A(url) => {
            return Ok(Listed { item: Item::new(Location::parse(&url)?), mirrors: Vec::new(), tree: None });
        }
        Either::B(ItemFields { problem: Some(problem), .. }) => return Err(Failure::new(Code::InvalidItem, problem)),
        Either::B(fields) => fields,
    };
    let checksum = |(name, digest): &(String, String)| {
        let unknown = |_| Failure::new(Code::InvalidItem, format!("There is no checksum {name}"));
        Checksum::parse(name.parse::<Algorithm>().map_err(unknown)?, digest)
    };
    let item = Item {
        path: fields.path,
        checksums: fields.checksums.iter().flatten().map(checksum).collect::<Result<_>>()?,
        size: fields.size.map(|size| size as u64),
        modified: fields.modified.and_then(|time| UNIX_EPOCH.checked_add(Duration::from_millis(time as u64))),
        withheld: (fields.without_secrets == Some(true)).then_some(Withheld::OtherHost),
        ..Item::new(Location::parse(&fields.url)?)
    };
    let mirrors = fields.mirrors.iter().flatten().map(|mirror| Location::parse(mirror)).collect::<Result<_>>()?;
    Ok(Listed { item, mirrors, tree: fields.folder.map(FolderFields::into_tree).transpose()? })
}

/// For a connection that is used by hand, which gives one file for one item.
pub fn parse_file(item: RawItem) -> Result<Item> {
    match parse(item)? {
        Listed { item, tree: None, mirrors } if mirrors.is_empty() => Ok(item),
        _ => Err(Failure::new(
            Code::InvalidItem,
            "A folder, or a file with mirrors, needs the built-in connect function itself, not a wrapper",
        )),
    }
}
