//! Learns from a job's fetches how far ahead to ask, and whether the link is slow enough to compress.
//!
//! [`LinkMeter`] measures the rate at which bytes arrive from other machines. It adds up all fetches,
//! since they share the link. Its clock runs only while some fetch waits for bytes that its holder
//! may send, so a task that is slow to read does not pass for a slow link. Each megabyte gives one
//! sample of that rate, and [`RateHistory`] judges the link by the recent samples.

use std::collections::{HashMap, VecDeque};
use std::time::{Duration, Instant};

use mr_core::WorkerId;

/// Below this many bytes a second, a core compresses text faster than the link would have sent it.
const SLOW_RATE: f64 = 200e6;
/// A sample is complete once this much has arrived, in no less than a round trip.
const SAMPLE_BYTES: usize = 1 << 20;

/// On a busy machine a fast link looks slow too, but not as steadily. So the link is slow only if
/// nearly all of its recent samples were.
const RECENT_SAMPLES: usize = 16;
const MIN_SLOW_SAMPLES: usize = 14;
/// A link seldom changes, and a machine may be busy for long. So the link is not slow either if more
/// than a few samples of a longer past were fast.
const KEPT_SAMPLES: usize = 64;
const MAX_FAST_SAMPLES: usize = 8;
/// Compression can itself be what keeps the rate low. So after this many samples it stops, until new
/// ones show that the link is still slow.
const RETRIAL_SAMPLES: usize = 256;

/// What a holder may always send ahead of the task that reads it.
pub(super) const MIN_WINDOW: u64 = 2 << 20;
/// A distant holder may send enough more to keep up this many bytes a second.
const WANTED_RATE: f64 = 500e6;

#[derive(Default)]
pub(super) struct LinkMeter {
    /// The shortest time in which each holder has begun to answer.
    latencies: HashMap<WorkerId, Duration>,
    /// How many fetches wait for bytes that their holders may send.
    waiting_fetches: usize,
    /// When that number last changed.
    changed_at: Option<Instant>,
    sample: RateSample,
    history: RateHistory,
}

/// The bytes that have arrived since the last complete sample, and how long they were waited for.
#[derive(Default)]
struct RateSample {
    bytes: usize,
    waited: Duration,
}

#[derive(Default)]
struct RateHistory {
    /// Whether each of the kept samples was slow, with the newest first.
    were_slow: VecDeque<bool>,
    samples_since_retrial: usize,
    is_link_slow: bool,
}

impl LinkMeter {
    pub(super) fn should_compress(&self) -> bool {
        self.history.is_link_slow
    }

    /// How many bytes `holder` may send ahead, if the task can spare `memory` for them.
    pub(super) fn window(&self, holder: WorkerId, memory: u64) -> u64 {
        let in_flight = (self.latency(holder).as_secs_f64() * WANTED_RATE) as u64;
        memory.clamp(MIN_WINDOW, MIN_WINDOW + in_flight)
    }

    pub(super) fn record_latency(&mut self, holder: WorkerId, latency: Duration) {
        let shortest = self.latencies.entry(holder).or_insert(latency);
        *shortest = latency.min(*shortest);
    }

    pub(super) fn start_wait(&mut self, now: Instant) {
        self.add_waited_time(now);
        self.waiting_fetches += 1;
    }

    /// Ends a wait, in which `bytes` have arrived.
    pub(super) fn end_wait(&mut self, now: Instant, holder: WorkerId, bytes: usize) {
        self.add_waited_time(now);
        self.waiting_fetches -= 1;
        self.sample.bytes += bytes;
        // After a loss, a whole round trip's bytes arrive at once, so a shorter sample would look fast.
        if self.sample.bytes >= SAMPLE_BYTES && self.sample.waited >= self.latency(holder) {
            self.history.add(std::mem::take(&mut self.sample));
        }
    }

    fn latency(&self, holder: WorkerId) -> Duration {
        self.latencies.get(&holder).copied().unwrap_or_default()
    }

    /// Adds the time since the last change to the sample, if any fetch has waited through it.
    fn add_waited_time(&mut self, now: Instant) {
        if let Some(since) = self.changed_at
            && self.waiting_fetches > 0
        {
            self.sample.waited += now.saturating_duration_since(since);
        }
        self.changed_at = Some(now);
    }
}

impl RateHistory {
    fn add(&mut self, sample: RateSample) {
        let is_slow = (sample.bytes as f64) < SLOW_RATE * sample.waited.as_secs_f64();
        self.were_slow.push_front(is_slow);
        self.were_slow.truncate(KEPT_SAMPLES);
        self.samples_since_retrial = (self.samples_since_retrial + 1) % RETRIAL_SAMPLES;

        let recent_count = RECENT_SAMPLES.min(self.samples_since_retrial);
        let recent = self.were_slow.iter().take(recent_count);
        let slow = recent.filter(|&&was_slow| was_slow).count();
        let fast = self.were_slow.iter().filter(|&&was_slow| !was_slow).count();
        self.is_link_slow = slow >= MIN_SLOW_SAMPLES && fast <= MAX_FAST_SAMPLES;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const GIGABIT: f64 = 125e6;
    const CHUNK: usize = 64 << 10;

    struct Bench {
        meter: LinkMeter,
        now: Instant,
    }

    impl Bench {
        fn new() -> Self {
            Self {
                meter: LinkMeter::default(),
                now: Instant::now(),
            }
        }

        /// Has one sample's worth arrive at `rate`, over `fetches` at once, with a pause after each
        /// chunk. It says whether the next would be compressed.
        fn sample(&mut self, rate: f64, fetches: usize, pause: Duration) -> bool {
            for _ in 0..SAMPLE_BYTES / CHUNK / fetches {
                for _ in 0..fetches {
                    self.meter.start_wait(self.now);
                }
                for _ in 0..fetches {
                    self.now += Duration::from_secs_f64(CHUNK as f64 / rate);
                    self.meter.end_wait(self.now, WorkerId(1), CHUNK);
                }
                self.now += pause;
            }
            self.meter.should_compress()
        }

        fn at(&mut self, rate: f64) -> bool {
            self.sample(rate, 1, Duration::ZERO)
        }
    }

    #[test]
    fn a_gigabit_is_compressed_until_the_link_proves_faster() {
        let mut bench = Bench::new();
        let first = (1..100).find(|_| bench.at(GIGABIT));
        assert_eq!(first, Some(MIN_SLOW_SAMPLES));
        assert!((0..10).all(|_| bench.at(GIGABIT)));
        let decisions = [(); 3].map(|()| bench.at(10.0 * GIGABIT));
        assert_eq!(decisions, [true, true, false]);
    }

    #[test]
    fn a_fast_link_is_not_compressed_for_a_slow_reader_for_sharing_or_for_a_busy_machine() {
        let mut bench = Bench::new();
        assert!(!(0..50).any(|_| bench.sample(10.0 * GIGABIT, 1, Duration::from_secs(1))));
        assert!(!(0..50).any(|_| bench.sample(10.0 * GIGABIT, 16, Duration::ZERO)));
        let speeds = [0.5, 1.0, 0.1, 10.0].repeat(20);
        assert!(!speeds.iter().any(|speed| bench.at(speed * GIGABIT)));
    }

    #[test]
    fn a_link_that_has_been_fast_takes_longer_to_count_as_slow() {
        let mut bench = Bench::new();
        assert!(!(0..20).any(|_| bench.at(10.0 * GIGABIT)));
        let first = (1..100).find(|_| bench.at(GIGABIT));
        assert_eq!(first, Some(KEPT_SAMPLES - MAX_FAST_SAMPLES));
    }

    #[test]
    fn bursts_within_a_round_trip_do_not_pass_for_a_fast_link() {
        let mut bench = Bench::new();
        let latency = Duration::from_millis(20);
        bench.meter.record_latency(WorkerId(1), latency);
        for speed in [0.2, 100.0, 100.0].repeat(20) {
            bench.at(speed * GIGABIT);
        }
        assert!(bench.meter.should_compress());
    }

    #[test]
    fn compression_that_hides_a_fast_link_ends_and_on_a_slow_one_goes_on() {
        let mut bench = Bench::new();
        let compressed = (0..1000).filter(|_| bench.at(GIGABIT)).count();
        assert!(compressed > 900, "{compressed}");

        let mut is_compressing = true;
        for _ in 0..RETRIAL_SAMPLES {
            let speed = if is_compressing { 1.0 } else { 10.0 };
            is_compressing = bench.at(speed * GIGABIT);
        }
        assert!(!is_compressing);
    }

    #[test]
    fn a_window_follows_the_latency_within_the_memory() {
        let mut meter = LinkMeter::default();
        let far = WorkerId(1);
        meter.record_latency(far, Duration::from_millis(20));
        meter.record_latency(far, Duration::from_secs(1));
        assert_eq!(meter.window(far, u64::MAX), MIN_WINDOW + 10_000_000);
        assert_eq!(meter.window(far, 5 << 20), 5 << 20);
        assert_eq!(meter.window(far, 0), MIN_WINDOW);
        assert_eq!(meter.window(WorkerId(2), u64::MAX), MIN_WINDOW);
    }
}
