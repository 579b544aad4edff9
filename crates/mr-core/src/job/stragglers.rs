//! How long a stage's tasks usually take, and so which attempts straggle.

use alloc::{collections::VecDeque, vec::Vec};

use crate::Millis;

/// How many of the latest winners set the usual time.
const WINDOW: usize = 31;
/// An attempt straggles once it has taken this many times as long as is usual.
const SLOWDOWN: u128 = 3;

#[derive(Debug, Default)]
pub struct StragglerDetector {
    latest: VecDeque<Timing>,
    /// The medians of `latest`, once they have been asked for.
    usual: Option<Timing>,
}

#[derive(Clone, Copy, Debug)]
struct Timing {
    took: Millis,
    weight: u64,
}

impl StragglerDetector {
    pub fn record(&mut self, took: Millis, weight: u64) {
        if self.latest.len() == WINDOW {
            self.latest.pop_front();
        }
        self.latest.push_back(Timing { took, weight });
        self.usual = None;
    }

    /// A heavy task is allowed more time than the median one, but a light task no less, because
    /// much of a task's time does not depend on its weight.
    pub fn straggles(&mut self, elapsed: Millis, weight: u64) -> bool {
        if self.latest.is_empty() {
            return false;
        }
        let usual = *self.usual.get_or_insert_with(|| Timing {
            took: median(self.latest.iter().map(|timing| timing.took).collect()).max(1),
            weight: median(self.latest.iter().map(|timing| timing.weight).collect()).max(1),
        });
        let weight = weight.max(usual.weight);
        let expected = u128::from(usual.took) * u128::from(weight) / u128::from(usual.weight);
        u128::from(elapsed) > expected.saturating_mul(SLOWDOWN)
    }
}

/// Of an even count it takes the lower one, so that one straggler in two does not set the pace.
fn median(mut values: Vec<u64>) -> u64 {
    let middle = (values.len() - 1) / 2;
    *values.select_nth_unstable(middle).1
}
