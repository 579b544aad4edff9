//! How fast a stage goes, from the updates that a terminal has seen of it.

use indicatif::HumanBytes;
use mr_core::{Millis, StageStatus};

use crate::stage::{StageRole, TaskProgress};
use crate::{counter, text};

/// A stage that has not moved for this long has no rate worth showing.
const STALLED_AFTER: Millis = 3_000;

/// What has been seen of one stage.
#[derive(Default)]
pub(crate) struct StageTimer {
    /// When it was first seen running. The wait for a worker before that says nothing of its rate.
    start: Option<Observation>,
    /// When it last read anything, or last had no running task.
    last_move: Option<Observation>,
    finished_at: Option<Millis>,
}

#[derive(Clone, Copy)]
struct Observation {
    at: Millis,
    fraction: f64,
    weight: u64,
}

impl Observation {
    fn of(stage: &StageStatus, at: Millis) -> Self {
        let fraction = TaskProgress::of(stage).progress;
        Self {
            at,
            fraction,
            weight: stage.weight_done,
        }
    }
}

impl StageTimer {
    pub(crate) fn observe(&mut self, stage: &StageStatus, now: Millis) {
        let latest = Observation::of(stage, now);
        let is_running = stage.tasks.running > 0;
        if is_running && self.start.is_none() {
            self.start = Some(latest);
        }
        let has_moved = self
            .last_move
            .is_none_or(|last| last.weight != latest.weight);
        if has_moved || !is_running {
            self.last_move = Some(latest);
        }
        if !stage.is_finished {
            self.finished_at = None;
        } else if self.finished_at.is_none() {
            self.finished_at = Some(now);
        }
    }

    /// The rate and the time left, once the stage has moved.
    pub(crate) fn rate(&self, stage: &StageStatus, now: Millis) -> Option<String> {
        let start = self.start.filter(|_| stage.tasks.running > 0)?;
        let still_for = now.saturating_sub(self.last_move?.at);
        if StageRole::of(stage) == StageRole::Map && still_for > STALLED_AFTER {
            return Some(format!("no input read for {}", text::duration(still_for)));
        }
        if still_for > STALLED_AFTER {
            // The time left would be that of a rate which no longer holds.
            return None;
        }
        let latest = Observation::of(stage, now);
        let millis = now.saturating_sub(start.at) as f64;
        let gain = latest.fraction - start.fraction;
        if millis == 0.0 || gain <= 0.0 {
            return None;
        }
        let left = text::duration(((1.0 - latest.fraction) * millis / gain) as Millis);
        let mut words = format!("about {left} left");
        if weighs_bytes(stage) {
            let bytes = latest.weight.saturating_sub(start.weight) as f64;
            words += &format!(" at {}/s", HumanBytes((bytes * 1000.0 / millis) as u64));
        }
        Some(words)
    }

    /// How long it ran. That is an estimate, since its start and its end fall between updates.
    pub(crate) fn took(&self) -> Option<String> {
        let millis = self.finished_at?.saturating_sub(self.start?.at);
        Some(format!("about {}", text::duration(millis)))
    }
}

/// The tasks of a list weigh their items, so a rate in bytes would be false for them.
fn weighs_bytes(stage: &StageStatus) -> bool {
    let mut counters = stage.counters.iter();
    StageRole::of(stage) == StageRole::Reduce
        || counters.any(|all| all.contains_key(counter::BYTES_IN))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::{mapping_job, reading};

    #[test]
    fn the_time_left_and_the_time_taken_are_estimates() {
        let mut stage = mapping_job().stages.remove(0);
        let mut timer = StageTimer::default();
        stage.weight_done = 0;
        timer.observe(&stage, 1000);
        stage.weight_done = stage.weight_total / 4;
        timer.observe(&stage, 2000);
        assert_eq!(timer.rate(&stage, 2000).unwrap(), "about 3.0 s left");
        assert_eq!(timer.took(), None);
        timer.observe(&reading("map", 8, 8), 3000);
        assert_eq!(timer.took().unwrap(), "about 2.0 s");
    }
}
