//! Whether to ask one server for compression. It pays for data that shrinks, unless the link is faster than the
//! server can compress. Only trying both tells that, so a brisk server is now and then tried without.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use flate2::{Compress, FlushCompress};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;

use super::Body;
use crate::model::Result;
use crate::net::{Dialer, Stream};

/// A server within this round trip is on the local network, which is taken to be fast until it proves slow.
const NEAR: Duration = Duration::from_millis(2);
/// In bytes a second. Any server compresses at half of this, so below that the link is the bottleneck.
const COMPRESSOR_SPEED: f64 = 16e6;
/// Compressing an answer has a fixed cost, of about as many bytes.
const ANSWER_WEIGHT: usize = 16 * 1024;
/// A speed is taken over this much time with requests under way.
const READING: Duration = Duration::from_millis(400);
/// On a narrow link a trial costs time, so a short job gets none, and each waits four times as long as the last.
const FIRST_TRIAL: Duration = Duration::from_secs(5);
const SAMPLE: usize = 4096;
const SAMPLE_INTERVAL: Duration = Duration::from_millis(20);
/// TCP takes this long to bring a first 64 KiB.
const ROUND_TRIPS_TO_FIRST_DATA: u32 = 3;
const LEAST_SAVING: f64 = 0.05;

pub struct Compression {
    /// The user's `compress`.
    pub wish: Option<bool>,
    findings: Mutex<Findings>,
    first_sample: Notify,
}

struct Findings {
    /// Whether it would pay for data that shrinks.
    pays: bool,
    /// Whether something that it compressed could not be decoded.
    is_broken: bool,
    /// The share that compressing the latest samples saved.
    saving: Option<f64>,
    sample_at: Instant,
    reading: Reading,
    requests: usize,
    busy_since: Instant,
    /// The best of the latest readings since `pays` changed, and how many there have been.
    speed: f64,
    readings: u32,
    /// That with compression, if it has been measured.
    speed_to_beat: Option<f64>,
    trial_at: Instant,
    trials: u32,
    /// From when a session that was opened for the other choice is worth replacing.
    settled_at: Instant,
    changes: u32,
}

#[derive(Default)]
struct Reading {
    time: Duration,
    /// Of the requests that were made without compression, and with it.
    bytes: [usize; 2],
    answers: usize,
}

impl Compression {
    pub fn new(wish: Option<bool>) -> Arc<Self> {
        let now = Instant::now();
        let findings = Findings {
            pays: true,
            is_broken: false,
            saving: None,
            sample_at: now,
            reading: Reading::default(),
            requests: 0,
            busy_since: now,
            speed: 0.0,
            readings: 0,
            speed_to_beat: None,
            trial_at: now + FIRST_TRIAL,
            trials: 0,
            settled_at: now,
            changes: 0,
        };
        Arc::new(Self { wish, findings: findings.into(), first_sample: Notify::new() })
    }

    pub fn is_on(&self) -> bool {
        let findings = self.findings.lock();
        !findings.is_broken && self.wish.unwrap_or_else(|| findings.is_on())
    }

    /// For a protocol that agrees on it for a whole session. If the first data is on its way, that is worth a wait.
    pub async fn is_on_for_session(&self, round_trip: Duration) -> bool {
        let sampled = self.first_sample.notified();
        let is_blind = |findings: &Findings| findings.pays && findings.saving.is_none() && findings.requests > 0;
        if self.wish.is_none() && is_blind(&self.findings.lock()) {
            let _ = tokio::time::timeout(round_trip * ROUND_TRIPS_TO_FIRST_DATA, sampled).await;
        }
        self.is_on()
    }

    /// Dials the server, and notes how far away it is.
    pub async fn dial(&self, dialer: &Dialer, scheme: &str, host: &str, port: u16) -> Result<Box<dyn Stream>> {
        let began = Instant::now();
        let (stream, address) = dialer.dial(scheme, host, port).await?;
        let is_here = address.is_some_and(|address| address.ip().is_loopback());
        self.note_round_trip(if is_here { Duration::ZERO } else { began.elapsed() });
        Ok(stream)
    }

    /// Anything that took at least a round trip to the server.
    pub fn note_round_trip(&self, time: Duration) {
        let findings = &mut *self.findings.lock();
        findings.pays &= time > NEAR || findings.changes + findings.readings > 0;
    }

    pub fn is_worth_replacing(&self, is_compressed: bool) -> bool {
        let findings = self.findings.lock();
        let is_harmless = is_compressed && findings.speed < COMPRESSOR_SPEED / 2.0 && findings.pays;
        self.wish.is_none() && is_compressed != findings.is_on() && !is_harmless && findings.settled_at < Instant::now()
    }

    fn receive(&self, chunk: &[u8], is_compressed: bool) {
        let findings = &mut *self.findings.lock();
        let was_blind = findings.saving.is_none();
        findings.receive(chunk, is_compressed);
        if was_blind {
            self.first_sample.notify_waiters();
        }
    }

    /// Before a request is made.
    pub fn observe(self: &Arc<Self>, is_compressed: bool) -> Observation {
        let findings = &mut *self.findings.lock();
        if findings.requests == 0 {
            findings.busy_since = Instant::now();
        }
        findings.requests += 1;
        findings.reading.answers += 1;
        findings.reading.bytes[usize::from(is_compressed)] += ANSWER_WEIGHT;
        Observation { of: self.clone(), is_compressed }
    }
}

impl Findings {
    fn shrinks(&self) -> bool {
        self.saving.is_none_or(|saving| saving >= LEAST_SAVING)
    }

    fn is_on(&self) -> bool {
        self.pays && self.shrinks()
    }

    fn count_time(&mut self, now: Instant) {
        self.reading.time += now - std::mem::replace(&mut self.busy_since, now);
    }

    fn receive(&mut self, chunk: &[u8], is_compressed: bool) {
        let (now, was_on) = (Instant::now(), self.is_on());
        self.count_time(now);
        self.reading.bytes[usize::from(is_compressed)] += chunk.len();
        if now >= self.sample_at && chunk.len() >= SAMPLE / 4 {
            let saving = saving_of(&chunk[chunk.len().saturating_sub(SAMPLE)..]);
            self.saving = Some(self.saving.map_or(saving, |mean| mean + (saving - mean) / 8.0));
            self.sample_at = now + SAMPLE_INTERVAL;
        }
        if self.reading.time >= READING {
            self.conclude(now);
        }
        if self.is_on() != was_on {
            // A list of mixed files must not cost one login after another.
            self.settled_at = now + READING * 2u32.pow(self.changes.min(12));
            self.changes += 1;
        }
    }

    fn conclude(&mut self, now: Instant) {
        let Reading { time, bytes, answers } = std::mem::take(&mut self.reading);
        let (chosen, other) = (bytes[usize::from(self.pays)], bytes[usize::from(!self.pays)]);
        if chosen < 4 * other {
            return;
        }
        self.speed = ((chosen + other) as f64 / time.as_secs_f64()).max(self.speed * 0.9);
        self.readings = self.readings.saturating_add(1);
        if self.pays {
            // A trial with large files would last for as long as they do.
            if self.speed < COMPRESSOR_SPEED / 2.0 || now < self.trial_at || answers < 2 || !self.shrinks() {
                return;
            }
            self.trials += 1;
            (self.speed_to_beat, self.trial_at) = (Some(self.speed), now + FIRST_TRIAL * 4u32.pow(self.trials.min(6)));
        } else {
            // New sockets start slowly, so one reading does not end a trial.
            let has_settled = self.readings > u32::from(self.speed_to_beat.is_some());
            if !has_settled || self.speed >= 0.9 * self.speed_to_beat.unwrap_or(COMPRESSOR_SPEED) {
                return;
            }
        }
        (self.pays, self.speed, self.readings) = (!self.pays, 0.0, 0);
    }
}

fn saving_of(sample: &[u8]) -> f64 {
    let (mut compressor, mut output) = (Compress::new(flate2::Compression::default(), false), [0; 2 * SAMPLE]);
    let compressed = compressor.compress(sample, &mut output, FlushCompress::Finish);
    compressed.map_or(0.0, |_| 1.0 - compressor.total_out() as f64 / sample.len() as f64)
}

/// One request, until its body is dropped.
pub struct Observation {
    of: Arc<Compression>,
    is_compressed: bool,
}

impl Observation {
    /// `body` gives the bytes as they are saved.
    pub fn watch(self, body: Box<dyn Body>) -> Box<dyn Body> {
        if self.of.wish == Some(false) { body } else { Box::new(Observed { body, observation: self }) }
    }
}

impl Drop for Observation {
    fn drop(&mut self) {
        let findings = &mut *self.of.findings.lock();
        findings.count_time(Instant::now());
        findings.requests -= 1;
    }
}

struct Observed {
    body: Box<dyn Body>,
    observation: Observation,
}

#[async_trait]
impl Body for Observed {
    async fn chunk(&mut self) -> Result<Option<Bytes>> {
        let Observation { of, is_compressed } = &self.observation;
        let chunk = self.body.chunk().await.inspect_err(|failure| of.findings.lock().is_broken |= failure.taints)?;
        of.receive(chunk.as_deref().unwrap_or_default(), *is_compressed);
        Ok(chunk)
    }

    fn other_form_matches(&self) -> bool {
        self.body.other_form_matches()
    }

    fn other_form_length(&self) -> Option<u64> {
        self.body.other_form_length()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FAR: Duration = Duration::from_millis(40);
    const FILE: usize = 256 * 1024;

    /// The share of a minute's files that were asked for compressed, where each way has its bytes a second.
    async fn share_compressed(round_trip: Duration, speeds: [f64; 2], letters: u8) -> f64 {
        let rng = &mut fastrand::Rng::with_seed(1);
        let file: Vec<u8> = std::iter::repeat_with(|| rng.u8(..=letters)).take(FILE).collect();
        let (compression, began, mut counts) = (Compression::new(None), Instant::now(), [0.0; 2]);
        compression.note_round_trip(round_trip);
        while began.elapsed() < Duration::from_secs(60) {
            let is_on = compression.is_on();
            let _observation = compression.observe(is_on);
            tokio::time::advance(Duration::from_secs_f64(FILE as f64 / speeds[usize::from(is_on)])).await;
            compression.findings.lock().receive(&file, is_on);
            counts[usize::from(is_on)] += 1.0;
        }
        counts[1] / (counts[0] + counts[1])
    }

    #[tokio::test(start_paused = true)]
    async fn text_on_a_narrow_link_is_compressed_whether_far_or_near() {
        assert_eq!(share_compressed(FAR, [1e6, 4e6], 3).await, 1.0);
        assert!(share_compressed(FAR, [6e6, 24e6], 3).await > 0.98);
        assert!(share_compressed(Duration::ZERO, [6e6, 24e6], 3).await > 0.98);
    }

    #[tokio::test(start_paused = true)]
    async fn text_on_a_link_that_is_faster_than_the_compressor_is_not() {
        assert_eq!(share_compressed(Duration::ZERO, [120e6, 30e6], 3).await, 0.0);
        assert!(share_compressed(FAR, [120e6, 30e6], 3).await < 0.03);
    }

    #[tokio::test(start_paused = true)]
    async fn a_new_session_waits_a_little_for_data_that_is_on_its_way() {
        for (round_trips, is_on) in [(2, false), (4, true)] {
            let compression = Compression::new(None);
            let _observation = compression.observe(true);
            let noise: Vec<u8> = (0..SAMPLE as u64).map(|seed| fastrand::Rng::with_seed(seed).u8(..)).collect();
            let arrival = async {
                tokio::time::sleep(FAR * round_trips).await;
                compression.receive(&noise, true);
            };
            assert_eq!(tokio::join!(compression.is_on_for_session(FAR), arrival).0, is_on);
        }
    }

    #[tokio::test(start_paused = true)]
    async fn data_that_does_not_shrink_is_not() {
        assert!(share_compressed(FAR, [1e6, 1e6], 255).await < 0.01);
    }
}
