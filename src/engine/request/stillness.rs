//! Whether a file that may be in the middle of its upload has held still for long enough to be saved.

use std::time::{Duration, Instant, SystemTime};

use crate::model::{Clock, Code, Failure, Item, Remedy, Result, Version, Zone};

/// A file that has been seen to change is looked at this many times in `still_for`, to see soon when it stops.
const LOOKS: u32 = 5;
/// A listing in local time has no seconds.
const LISTING_GRAIN: Duration = Duration::from_secs(60);

#[derive(Clone, Copy)]
pub struct Stillness {
    /// Zero turns all of this off.
    pub still_for: Duration,
    pub give_up_after: Duration,
    /// Whether a file whose time is old need not be watched.
    pub trusts_clock: bool,
}

/// What a server has shown so far.
#[derive(Default)]
pub struct Uploads {
    pub clock: Clock,
    pub has_answered: bool,
    /// Whether it has ever described a file that was not open.
    pub describes_paths: bool,
    last_fresh: Option<Instant>,
}

/// The state in which a file was last seen.
pub struct Sighting {
    version: Version,
    seen_since: Instant,
    /// `None` once it has held still, and for one that was old to begin with.
    pub unsettled_since: Option<Instant>,
    /// Since when it has kept changing, at most `still_for` before the first change was seen.
    restless_since: Instant,
    pub changes: u32,
    pub has_been_opened: bool,
}

impl Sighting {
    /// Since when the file has been seen as it is described here.
    pub fn since(&self, version: &Version) -> Option<Instant> {
        (!self.version.contradicts(version)).then_some(self.seen_since)
    }
}

impl Stillness {
    pub fn is_on(&self) -> bool {
        !self.still_for.is_zero()
    }

    /// Whether a round trip is worth it, to see the file's time before opening it.
    pub fn is_worth_a_look(&self, item: &Item, server: &Uploads, zone: Zone) -> bool {
        if !self.trusts_clock {
            return true;
        }
        if item.listed.is_none()
            && (!server.has_answered || server.last_fresh.is_some_and(|at| at.elapsed() < self.still_for))
        {
            return true;
        }
        let span = self.still_for + if zone == Zone::Utc { Duration::ZERO } else { LISTING_GRAIN };
        let modified = item.listed.as_ref().map_or(item.modified, |listed| listed.modified);
        modified.is_some_and(|time| server.clock.may_be_fresh(time, span, zone, SystemTime::now()))
    }

    /// Takes in what the server has just said of the file. Fails if that has kept changing for too long.
    pub fn observe(
        &self,
        last: &mut Option<Box<Sighting>>,
        version: &Version,
        server: &mut Uploads,
        zone: Zone,
    ) -> Result<()> {
        let (modified, now, today) = (version.modified, Instant::now(), SystemTime::now());
        let sighting = last.get_or_insert_with(|| {
            let (version, changes, has_been_opened) = Default::default();
            let unsettled_since = (!self.trusts_clock).then_some(now);
            Box::new(Sighting {
                version,
                seen_since: now,
                unsettled_since,
                restless_since: now,
                changes,
                has_been_opened,
            })
        });
        let before = std::mem::replace(
            &mut sighting.version,
            Version { length: version.length, modified, ..Version::default() },
        );
        if before.modified.is_none()
            && modified.is_some_and(|time| server.clock.may_be_fresh(time, self.still_for, zone, today))
        {
            sighting.unsettled_since = Some(now);
        }
        modified.into_iter().for_each(|time| server.clock.saw(time, today));
        if version.contradicts(&before) {
            modified.into_iter().for_each(|time| server.clock.saw_change_at(time, today));
            (sighting.seen_since, sighting.unsettled_since, sighting.changes) = (now, Some(now), sighting.changes + 1);
            if sighting.changes == 1 {
                sighting.restless_since = now - (now - sighting.restless_since).min(self.still_for);
            } else if now - sighting.restless_since + self.step() > self.give_up_after {
                let message = format!(
                    "The file is still being written: it has not held still for {} ms",
                    self.still_for.as_millis()
                );
                return Err(Failure::new(Code::StillChanging, message).with_remedy(Remedy::IgnoreSize));
            }
        }
        sighting.unsettled_since.take_if(|since| now - *since >= self.still_for);
        server.has_answered = true;
        server.last_fresh = sighting.unsettled_since.map(|_| now).or(server.last_fresh);
        Ok(())
    }

    /// The time until the next look, if the file has yet to settle.
    pub fn wait(&self, sighting: &Sighting) -> Option<Duration> {
        let left = self.still_for.saturating_sub(sighting.unsettled_since?.elapsed());
        let is_pressed = sighting.changes > 0 || self.give_up_after < self.still_for * 2;
        Some(if is_pressed { left.min(self.step()) } else { left })
    }

    pub fn step(&self) -> Duration {
        self.still_for / LOOKS
    }
}
