//! How a task that finds its items slow hands most of them on to new tasks.
//!
//! The scheduler does not know what an item is. It knows only that the items of a planned task have
//! positions, and it keeps the stretches of that task covering every position once. So they still fit
//! if the task's input is remade with other items.

use alloc::vec::Vec;
use core::ops::Range;

use serde::{Deserialize, Serialize};

/// The items that one task has of a task in its stage's plan.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stretch {
    /// The index of the planned task, whose input this one reads.
    pub planned: u32,
    /// The positions of its items. The last stretch of a planned task ends at `u64::MAX`.
    pub items: Range<u64>,
}

impl Stretch {
    /// All items of a planned task.
    pub fn whole(planned: u32) -> Self {
        Self {
            planned,
            items: 0..u64::MAX,
        }
    }
}

/// What an attempt that stopped early has left of its stretch. This is a part of the journal's format.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rest {
    /// How many items the attempt did, which decides its share of the task's weight.
    pub done: u64,
    /// The items that it has counted, from the first that it did not do.
    pub items: Range<u64>,
    /// How many tasks should share those. The scheduler makes more if slots would be idle.
    pub tasks: u32,
    /// Each of those tasks gets a multiple of this many items.
    pub grain: u64,
    /// How many positions the status shows as one item. With 0, it shows none of these.
    pub item_size: u64,
    /// The positions after `items` at which further tasks start, in order. Their items are not counted.
    pub uncounted: Vec<u64>,
}

impl Rest {
    /// Whether it leaves the attempt a start of this stretch, and names only later positions in it.
    pub(crate) fn fits(&self, stretch: &Stretch) -> bool {
        let mut end = self.items.end;
        for &start in &self.uncounted {
            if start < end {
                return false;
            }
            end = start.saturating_add(1);
        }
        stretch.items.start < self.items.start && !self.items.is_empty() && end <= stretch.items.end
    }

    /// The stretches of its tasks, in order, given the stretch that it was left of.
    pub fn stretches(&self, cut: &Stretch) -> Vec<Stretch> {
        let grain = self.grain.max(1);
        let grains = (self.items.end - self.items.start).div_ceil(grain);
        let count = u64::from(self.tasks).clamp(1, grains);
        let mut bounds = Vec::new();
        for task in 0..count {
            let grains_before = u128::from(grains) * u128::from(task) / u128::from(count);
            bounds.push(self.items.start + grains_before as u64 * grain);
        }
        bounds.extend(&self.uncounted);
        bounds.push(cut.items.end);
        let stretch = |pair: &[u64]| Stretch {
            planned: cut.planned,
            items: pair[0]..pair[1],
        };
        bounds.windows(2).map(stretch).collect()
    }

    /// How many items the status shows for some positions.
    pub(crate) fn shown(&self, positions: u64) -> u64 {
        positions.checked_div(self.item_size).unwrap_or(0)
    }

    /// How many of the counted positions a stretch has.
    pub(crate) fn counted_in(&self, stretch: &Stretch) -> u64 {
        let end = stretch.items.end.min(self.items.end);
        end.saturating_sub(stretch.items.start)
    }

    /// How many items one of its stretches has. One that is not counted is taken to have as many as
    /// all that were.
    pub(crate) fn size_of(&self, stretch: &Stretch) -> u128 {
        match self.counted_in(stretch) {
            0 => u128::from(self.done) + u128::from(self.items.end - self.items.start),
            counted => counted.into(),
        }
    }
}
