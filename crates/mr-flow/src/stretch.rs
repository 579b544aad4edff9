//! The items of a task that has only a stretch of a planned one, and what a slow task leaves.
//!
//! A *root item* is one that a source or a shuffle gives. Its position for the scheduler has its unit's
//! place in the planned task as its high bits, and its own place in that unit as its low bits.

use std::ops::Range;

use mr_core::Rest;
use mr_job::engine::{Left, Verdict};
use mr_job::{Context, Result};

use crate::work::Enough;

const ITEM_BITS: u32 = 40;
/// An estimate from the first items may be far off, so it makes no more tasks than this. One that then
/// has too many items is cut again.
const MOST_TASKS: u64 = 64;

/// A task's positions, with the units of its planned task.
pub(crate) struct Positions {
    pub(crate) planned_units: Range<u32>,
    pub(crate) own: Range<u64>,
}

impl Positions {
    fn start_of(&self, unit: u32) -> u64 {
        u64::from(unit - self.planned_units.start) << ITEM_BITS
    }

    /// The units of which the task has any items.
    pub(crate) fn units(&self) -> Range<u32> {
        let Range { start, end } = self.planned_units;
        let unit_at = |position: u64| start + (position >> ITEM_BITS) as u32;
        unit_at(self.own.start)..end.min(unit_at(self.own.end - 1) + 1)
    }

    /// The task's items in a unit. They end at `u64::MAX` if it has the last.
    pub(crate) fn items_of(&self, unit: u32) -> Range<u64> {
        let base = self.start_of(unit);
        let start = self.own.start.saturating_sub(base);
        if self.own.end < self.start_of(unit + 1) {
            start..self.own.end - base
        } else {
            start..u64::MAX
        }
    }

    /// Some items of a unit, and a task for each later unit.
    pub(crate) fn rest_within(&self, unit: u32, left: &Left) -> Rest {
        let base = self.start_of(unit);
        let later_units = unit + 1..self.units().end;
        Rest {
            done: left.items.start - self.items_of(unit).start,
            items: base + left.items.start..base + left.items.end,
            tasks: left.tasks.min(MOST_TASKS) as u32,
            grain: left.grain,
            item_size: left.item_size,
            uncounted: later_units.map(|unit| self.start_of(unit)).collect(),
        }
    }

    /// A task for this unit, and one for each later unit.
    pub(crate) fn rest_from(&self, unit: u32) -> Rest {
        let left = Left {
            items: 0..1,
            tasks: 1,
            grain: 1,
            item_size: 1,
        };
        Rest {
            done: (unit - self.units().start).into(),
            item_size: 0,
            ..self.rest_within(unit, &left)
        }
    }
}

/// Whether the steps are to run on the next root item.
#[inline(always)]
pub(crate) fn admit(context: &Context) -> Result<bool> {
    is_taken(context.gate().admit())
}

#[inline(always)]
pub(crate) fn is_taken(verdict: Verdict) -> Result<bool> {
    match verdict {
        Verdict::Take => Ok(true),
        Verdict::Pass => Ok(false),
        Verdict::End => Err(Enough.into()),
    }
}
