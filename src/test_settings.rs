//! Numbers that the environment can give the tests, as the soak does for longer runs.

use std::str::FromStr;

pub fn setting<T: FromStr>(name: &str, usual: T) -> T {
    std::env::var(name).map_or(usual, |text| text.parse().unwrap_or_else(|_| panic!("{name} is not a number")))
}
