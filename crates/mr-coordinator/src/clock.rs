//! The scheduler's time: milliseconds since 1970, less any time for which this process was frozen.
//!
//! A coordinator that wakes from a freeze has heard nobody, and must not take them all for dead.
//! People are shown the time of day, with the freezes added again.

use std::time::{Duration, SystemTime};

use mr_core::{JobStatus, Millis, Status};
use tokio::time::Instant;

/// The driver reads the clock at least this often.
const PULSE: Duration = Duration::from_millis(250);

/// So a much longer gap is a freeze, and counts as only this.
const LONGEST_STEP: Duration = PULSE.saturating_mul(3);

/// Only so many freezes are remembered. A time before the oldest is shown uncorrected.
const MAX_FREEZES: usize = 1024;

pub(crate) struct Clock {
    now: Duration,
    read_at: Instant,
    /// The oldest comes first.
    freezes: Vec<Freeze>,
}

struct Freeze {
    /// The scheduler's time when it ended.
    ended: Millis,
    /// How far the scheduler's time has been behind since then.
    lag: Millis,
}

impl Clock {
    pub(crate) fn new() -> Self {
        Self {
            now: since_1970(),
            read_at: Instant::now(),
            freezes: Vec::new(),
        }
    }

    pub(crate) fn now(&mut self) -> Millis {
        let before = std::mem::replace(&mut self.read_at, Instant::now());
        self.advance(self.read_at - before, since_1970())
    }

    /// `elapsed` does not count the sleep of a laptop, so the lag is taken from the time of day.
    fn advance(&mut self, elapsed: Duration, time_of_day: Duration) -> Millis {
        self.now += elapsed.min(LONGEST_STEP);
        let now = self.now.as_millis() as Millis;
        let lag = time_of_day.saturating_sub(self.now).as_millis() as Millis;
        if lag > self.lag_at(now) + PULSE.as_millis() as Millis {
            if self.freezes.len() == MAX_FREEZES {
                self.freezes.remove(0);
            }
            self.freezes.push(Freeze { ended: now, lag });
        }
        now
    }

    fn lag_at(&self, time: Millis) -> Millis {
        let later = self.freezes.partition_point(|freeze| freeze.ended <= time);
        self.freezes[..later].last().map_or(0, |freeze| freeze.lag)
    }

    /// The time of day that one of the scheduler's times stands for.
    pub(crate) fn time_of_day(&self, time: Millis) -> Millis {
        time + self.lag_at(time)
    }

    /// Turns each time in a job's status into the time of day.
    pub(crate) fn correct_job(&self, job: &mut JobStatus) {
        job.started = self.time_of_day(job.started);
        job.ended = job.ended.map(|time| self.time_of_day(time));
    }

    /// The same for all of the scheduler's status.
    pub(crate) fn correct(&self, status: &mut Status) {
        status.now = self.time_of_day(status.now);
        for job in &mut status.jobs {
            self.correct_job(job);
        }
        for worker in &mut status.workers {
            worker.last_heard = self.time_of_day(worker.last_heard);
        }
        for attempt in &mut status.timeline {
            attempt.started = self.time_of_day(attempt.started);
            attempt.ended = attempt.ended.map(|time| self.time_of_day(time));
        }
        for failure in &mut status.failures {
            failure.at = self.time_of_day(failure.at);
        }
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

fn since_1970() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_freeze_is_hidden_from_the_scheduler_and_not_from_people() {
        let mut clock = Clock::new();
        let start = clock.now;
        let seconds = Duration::from_secs;
        let before = clock.advance(Duration::ZERO, start);
        let between = clock.advance(seconds(8), start + seconds(8));
        // The machine has slept.
        let after = clock.advance(PULSE, start + seconds(68));
        assert_eq!(after - before, (LONGEST_STEP + PULSE).as_millis() as Millis);
        let shown = [before, between, after].map(|time| clock.time_of_day(time) - before);
        assert_eq!(shown, [0, 8_000, 68_000]);
    }
}
