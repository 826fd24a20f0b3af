//! Which of a folder's files are wanted, by size and by age.

use std::ops::RangeInclusive;
use std::time::{Duration, SystemTime};

/// A listing may give only the day, and in any zone.
const ROUGHNESS: Duration = Duration::from_secs(2 * 24 * 3600);

#[derive(Default)]
pub struct Choice {
    pub sizes: Option<RangeInclusive<u64>>,
    pub ages: Option<RangeInclusive<Duration>>,
    /// Whether the user's `filter` has the last word.
    pub asks_user: bool,
}

#[derive(Clone, Copy)]
pub struct Facts {
    pub length: Option<u64>,
    pub time: Option<SystemTime>,
    pub is_time_rough: bool,
}

/// What has to be known of each file, for the user's sake.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
pub enum Detail {
    #[default]
    None,
    Length,
    LengthAndTime,
}

impl Facts {
    pub fn detail(&self) -> Detail {
        match (self.length, self.time.filter(|_| !self.is_time_rough)) {
            (None, _) => Detail::None,
            (Some(_), None) => Detail::Length,
            (Some(_), Some(_)) => Detail::LengthAndTime,
        }
    }
}

impl Choice {
    /// `None` if it takes more facts to tell.
    pub fn admits(&self, facts: Facts, now: SystemTime) -> Option<bool> {
        let by_size = self.sizes.as_ref().map_or(Some(true), |sizes| Some(sizes.contains(&facts.length?)));
        let by_age = self.ages.as_ref().map_or(Some(true), |ages| {
            let age = now.duration_since(facts.time?).unwrap_or_default();
            let doubt = if facts.is_time_rough { ROUGHNESS } else { Duration::ZERO };
            let (least, most) = (age.saturating_sub(doubt), age.saturating_add(doubt));
            let is_inside = ages.contains(&least) && ages.contains(&most);
            (is_inside || most < *ages.start() || least > *ages.end()).then_some(is_inside)
        });
        if [by_size, by_age].contains(&Some(false)) { Some(false) } else { by_size.and(by_age) }
    }
}
