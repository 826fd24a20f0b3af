//! How long a server asks to be left alone.

use std::time::{Duration, UNIX_EPOCH};

use http::header::{self, HeaderMap, HeaderName};

use super::version::{date, server_time, text};

/// A larger number of seconds is a date, and not a wait: this one is in 2001.
const EARLIEST_DATE: f64 = 1e9;

fn seconds(count: f64) -> Duration {
    Duration::from_secs_f64(count.clamp(0.0, u32::MAX.into()))
}

fn number(text: &str) -> Option<f64> {
    text.trim().parse().ok().filter(|number| *number >= 0.0)
}

/// A date is measured against the server's own clock, which may differ from ours.
pub fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let until = || Some(date(headers, header::RETRY_AFTER)?.duration_since(server_time(headers)).unwrap_or_default());
    number(text(headers, header::RETRY_AFTER)?).map(seconds).or_else(until)
}

/// Until every quota that is used up has been renewed. The IETF's drafts of `RateLimit` have had three forms:
/// `"name";r=0;t=30`, `remaining=0, reset=30`, and a header for each number.
pub fn until_quota_returns(headers: &HeaderMap) -> Option<Duration> {
    let quota = |text: &str, names: [&str; 2]| {
        let pairs = || text.split([';', ',']).filter_map(|pair| pair.split_once('='));
        names.map(|name| pairs().find(|(key, _)| key.trim() == name).and_then(|(_, value)| number(value)))
    };
    let lines = || headers.get_all("ratelimit").iter().filter_map(|line| line.to_str().ok());
    let named = lines().flat_map(|line| line.split(',')).map(|policy| quota(policy, ["r", "t"]));
    let joined = lines().map(|line| quota(line, ["remaining", "reset"]));
    let apart = [["ratelimit-remaining", "ratelimit-reset"], ["x-ratelimit-remaining", "x-ratelimit-reset"]]
        .map(|names| names.map(|name| text(headers, HeaderName::from_static(name)).and_then(number)));
    let now = || server_time(headers).duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64();
    let waits = named.chain(joined).chain(apart).filter(|[left, _]| *left == Some(0.0)).filter_map(|[_, reset]| {
        Some(seconds(match reset? {
            milliseconds if milliseconds >= EARLIEST_DATE * 1000.0 => milliseconds / 1000.0 - now(),
            date if date >= EARLIEST_DATE => date - now(),
            wait => wait,
        }))
    });
    waits.max()
}
