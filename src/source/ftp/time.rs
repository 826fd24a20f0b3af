//! Times in replies and listings, and when they can tell one version of a file from another.

use std::time::SystemTime;

use chrono::{DateTime, Datelike, Month, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta, Utc};

use super::reply::number;
use crate::model::Version;

/// File systems keep times to within two seconds at worst.
const TICK: TimeDelta = TimeDelta::seconds(2);
const MINUTE: TimeDelta = TimeDelta::minutes(1);
const DAY: TimeDelta = TimeDelta::days(1);
/// No local time is further from UTC.
const WIDEST_ZONE: TimeDelta = TimeDelta::hours(14);

/// How far the times of LIST are behind UTC, if that is known.
pub type Zone = Option<TimeDelta>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Listed {
    /// In UTC.
    Exact(NaiveDateTime),
    /// In the server's zone, as is a `Day`.
    Minute(NaiveDateTime),
    Day(NaiveDateTime),
}

fn utc(time: SystemTime) -> NaiveDateTime {
    DateTime::<Utc>::from(time).naive_utc()
}

impl Listed {
    /// The earliest time that it can stand for, and how much later the latest is.
    fn span(self, zone: Zone) -> (NaiveDateTime, TimeDelta) {
        match (self, zone) {
            (Self::Exact(time), _) => (time, TimeDelta::zero()),
            (Self::Minute(time), Some(zone)) => (time + zone, MINUTE),
            (Self::Minute(time), None) => (time - WIDEST_ZONE, MINUTE + WIDEST_ZONE * 2),
            (Self::Day(time), _) => (time - WIDEST_ZONE, DAY + WIDEST_ZONE * 2),
        }
    }

    /// Whether a change to the file now would give it another time. One that is a day ahead is no clock's error.
    pub fn has_settled(self, zone: Zone, now: SystemTime) -> bool {
        let (earliest, width) = self.span(zone);
        earliest + width + TICK <= utc(now) || earliest > utc(now) + DAY
    }
}

/// From one file's time in a listing and by MDTM. Zones are whole quarters of an hour.
pub fn zone(listed: NaiveDateTime, exact: NaiveDateTime) -> Zone {
    let minutes = (exact - listed).num_seconds().div_euclid(60);
    Some(TimeDelta::minutes(minutes)).filter(|zone| minutes % 15 == 0 && zone.abs() <= WIDEST_ZONE)
}

/// From SIZE and MDTM.
pub fn version(length: Option<u64>, modified: Option<NaiveDateTime>, now: SystemTime) -> Version {
    listed_version(length, modified.map(Listed::Exact), None, now)
}

pub fn listed_version(length: Option<u64>, time: Option<Listed>, zone: Zone, now: SystemTime) -> Version {
    let Some(listed) = time else { return Version { length, ..Version::default() } };
    let (time, precision) = match listed {
        Listed::Exact(time) => (time.and_utc(), ""),
        Listed::Minute(time) => (time.and_utc(), " minute"),
        Listed::Day(time) => (time.and_utc(), " day"),
    };
    let validator = length.filter(|_| listed.has_settled(zone, now));
    Version {
        length,
        modified: Some(time.into()),
        validator: validator.map(|length| format!("{length} {}{precision}", time.timestamp_millis())),
        context: String::new(),
    }
}

/// Every system's clock can hold these years. A file with no time of its own is often given year 1.
fn plausible(time: NaiveDateTime) -> Option<NaiveDateTime> {
    (1900..=9999).contains(&time.year()).then_some(time)
}

/// `20200203040506`, perhaps with a fraction (RFC 3659, 2.3).
pub fn parse_exact(text: &[u8]) -> Option<NaiveDateTime> {
    number(text.get(..14)?)?;
    plausible(NaiveDateTime::parse_from_str(str::from_utf8(text).ok()?, "%Y%m%d%H%M%S%.f").ok()?)
}

/// `Feb 3 2020`, or `Feb 3 04:05` for the latest such time that is not in the future. Or with the day first.
pub fn parse_unix(first: &[u8], second: &[u8], third: &[u8], now: SystemTime) -> Option<Listed> {
    let (month, day) = if number(first).is_some() { (second, first) } else { (first, second) };
    let month = str::from_utf8(month).ok()?.parse::<Month>().ok()?.number_from_month();
    let day = number(day)?.try_into().ok()?;
    let on = |year, clock| plausible(NaiveDate::from_ymd_opt(year, month, day)?.and_time(clock));
    if let Some(year) = number(third) {
        return on(year.try_into().ok()?, NaiveTime::MIN).map(Listed::Day);
    }
    let clock = NaiveTime::parse_from_str(str::from_utf8(third).ok()?, "%H:%M").ok()?;
    let latest = utc(now) + DAY;
    // 29 February may be eight years back.
    (0..=8).find_map(|back| on(latest.year() - back, clock).filter(|time| *time <= latest)).map(Listed::Minute)
}

/// `02-03-20`, `02-03-2020` or `2020-02-03`, and `04:05PM` or `16:05`.
pub fn parse_numeric(date: &[u8], clock: &[u8]) -> Option<Listed> {
    let format = match date {
        [_, _, b'-', _, _, b'-', _, _] => "%m-%d-%y",
        [_, _, b'-', _, _, b'-', _, _, _, _] => "%m-%d-%Y",
        [_, _, b'/', _, _, b'/', _, _, _, _] => "%m/%d/%Y",
        [_, _, _, _, b'-', _, _, b'-', _, _] => "%Y-%m-%d",
        _ => return None,
    };
    let date = NaiveDate::parse_from_str(str::from_utf8(date).ok()?, format).ok()?;
    let format = if clock.last()?.is_ascii_digit() { "%H:%M" } else { "%I:%M%p" };
    let clock = NaiveTime::parse_from_str(str::from_utf8(clock).ok()?, format).ok()?;
    plausible(date.and_time(clock)).map(Listed::Minute)
}
