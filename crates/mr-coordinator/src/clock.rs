//! The scheduler's time: milliseconds since 1970, less any time for which this process was frozen.
//!
//! A coordinator that wakes from a freeze has heard nobody, and must not take them all for dead.

use std::time::{Duration, SystemTime};

use mr_core::Millis;
use tokio::time::Instant;

/// The driver reads the clock at least this often.
const PULSE: Duration = Duration::from_millis(250);

/// So a much longer gap is a freeze, and counts as only this.
const LONGEST_STEP: Duration = PULSE.saturating_mul(3);

pub(crate) struct Clock {
    now: Duration,
    read_at: Instant,
}

impl Clock {
    pub(crate) fn new() -> Self {
        Self {
            now: SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default(),
            read_at: Instant::now(),
        }
    }

    pub(crate) fn now(&mut self) -> Millis {
        let before = std::mem::replace(&mut self.read_at, Instant::now());
        self.now += (self.read_at - before).min(LONGEST_STEP);
        self.now.as_millis() as Millis
    }

    /// When to wake for `deadline`, or sooner to keep the pulse.
    pub(crate) fn wake_at(&self, deadline: Option<Millis>) -> Instant {
        self.read_at
            + deadline.map_or(PULSE, |at| {
                Duration::from_millis(at)
                    .saturating_sub(self.now)
                    .min(PULSE)
            })
    }
}
