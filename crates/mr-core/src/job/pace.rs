//! How long a stage's tasks usually take, and so which attempts straggle.

use alloc::{collections::VecDeque, vec::Vec};

use crate::Millis;

const WINDOW: usize = 31;
const SLOWDOWN: u128 = 3;

/// The durations and weights of the latest winners.
#[derive(Debug, Default)]
pub struct Pace {
    latest: VecDeque<(Millis, u64)>,
    medians: Option<(Millis, u64)>,
}

impl Pace {
    pub fn record(&mut self, took: Millis, weight: u64) {
        if self.latest.len() == WINDOW {
            self.latest.pop_front();
        }
        self.latest.push_back((took, weight));
        self.medians = None;
    }

    /// A heavy task is allowed more time than the median one, but a light task no less, because
    /// much of a task's time does not depend on its weight.
    pub fn straggles(&mut self, elapsed: Millis, weight: u64) -> bool {
        if self.latest.is_empty() {
            return false;
        }
        let (usual_time, usual_weight) = *self.medians.get_or_insert_with(|| {
            let (times, weights) = self.latest.iter().copied().unzip();
            (median(times).max(1), median(weights).max(1))
        });
        let allowed = u128::from(usual_time) * u128::from(weight.max(usual_weight))
            / u128::from(usual_weight);
        u128::from(elapsed) > allowed.saturating_mul(SLOWDOWN)
    }
}

/// The lower one of an even count, so that one straggler in two does not set the pace.
fn median(mut values: Vec<u64>) -> u64 {
    let middle = (values.len() - 1) / 2;
    *values.select_nth_unstable(middle).1
}
