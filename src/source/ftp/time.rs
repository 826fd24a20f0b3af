//! Numbers and times in replies and listings, and when they can tell one version of a file from another.

use std::time::{Duration, SystemTime};

use chrono::{DateTime, Datelike, Month, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta, Utc};

use crate::model::{Version, Zone, has_settled};

pub const MINUTE: Duration = Duration::from_secs(60);
const DAY: TimeDelta = TimeDelta::days(1);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Listed {
    Exact(NaiveDateTime),
    /// In the server's zone, as is a `Day`.
    Minute(NaiveDateTime),
    Day(NaiveDateTime),
}

/// Digits and nothing else.
pub fn number(digits: &[u8]) -> Option<u64> {
    digits.iter().all(u8::is_ascii_digit).then(|| str::from_utf8(digits).ok()?.parse().ok())?
}

fn utc(time: SystemTime) -> NaiveDateTime {
    DateTime::<Utc>::from(time).naive_utc()
}

/// What is known of a server's clock when it gives a time.
#[derive(Clone, Copy)]
pub struct Present {
    pub now: SystemTime,
    pub zone: Zone,
    /// The latest time in the same listing.
    pub latest: Option<NaiveDateTime>,
}

impl Listed {
    pub fn start(self) -> NaiveDateTime {
        let (Self::Exact(time) | Self::Minute(time) | Self::Day(time)) = self;
        time
    }

    /// Whether a change to the file now would give it another time.
    fn has_settled(self, Present { now, zone, latest }: Present) -> bool {
        let is_further_than = |span| (self.start() - utc(now)).abs() > span;
        let is_over = |grain, zone| has_settled(self.start().and_utc().into(), grain, zone, now);
        match self {
            Self::Exact(_) => is_over(Duration::ZERO, zone),
            // Only the server can show that one of its own minutes is over, for its clock may be wrong by any amount.
            Self::Minute(time) => is_further_than(DAY) || (latest > Some(time) && is_over(MINUTE, Zone::Unknown)),
            Self::Day(_) => is_further_than(DAY * 2),
        }
    }
}

pub fn version(length: Option<u64>, time: Option<Listed>, present: Present) -> Version {
    let Some(listed) = time else { return Version { length, ..Version::default() } };
    let (time, precision) = match listed {
        Listed::Exact(time) => (time.and_utc(), ""),
        Listed::Minute(time) => (time.and_utc(), " minute"),
        Listed::Day(time) => (time.and_utc(), " day"),
    };
    let validator = length.filter(|_| listed.has_settled(present));
    Version {
        length,
        modified: Some(time.into()),
        validator: validator.map(|length| format!("{length} {}{precision}", time.timestamp_millis())),
        ..Version::default()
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
