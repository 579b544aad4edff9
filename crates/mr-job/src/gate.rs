//! Numbers the items of a flow's unit, lets those of the attempt's stretch through, and stops the
//! attempt early if they are slow.
//!
//! A quick item costs one comparison. The clock is read after 1, 2, 4 and so on items, and after each
//! time that the engine has looked at the attempt's progress.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// This many bytes of text may take as long as one item.
const TEXT_BYTES_PER_ITEM: f64 = 100.0;
/// A task that was sized by an estimate stops again when it has taken this many times as long.
const OVERRUN: u32 = 2;

/// When a flow's tasks count as slow, and how they are then shared out.
#[derive(Clone, Copy, Debug)]
pub struct Pace {
    /// Items are slow if they take longer than this on average. The default is 1 ms.
    pub slow_item: Duration,
    /// A task with slow items stops after this long. The default is half a second.
    pub stop_after: Duration,
    /// The tasks that share its other items take about this long each. The default is 2 seconds.
    pub task: Duration,
    /// They take longer if that would give more than this part of their time to finding their items,
    /// and a task stops no sooner than it has spent as long on items as on that. The default is 0.1.
    pub most_overhead: f64,
}

impl Default for Pace {
    fn default() -> Self {
        Self {
            slow_item: Duration::from_millis(1),
            stop_after: Duration::from_millis(500),
            task: Duration::from_secs(2),
            most_overhead: 0.1,
        }
    }
}

impl Pace {
    fn task_time(&self, overhead: Duration) -> Duration {
        let least = Duration::try_from_secs_f64(overhead.as_secs_f64() / self.most_overhead);
        self.task.max(least.unwrap_or(Duration::MAX))
    }
}

/// What to do with an item.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// Run the steps on it.
    Take,
    /// It is another task's.
    Pass,
    /// It is another task's, and so are all after it.
    End,
}

/// What an attempt that stopped early has left of a unit.
#[derive(Clone, Debug)]
pub struct Left {
    /// The positions of the items.
    pub items: Range<u64>,
    /// How many tasks they are worth.
    pub tasks: u64,
    /// How many positions a step takes at a time.
    pub grain: u64,
    /// How many positions an item has, about.
    pub item_size: u64,
}

/// One attempt's gate. Only the thread that runs the steps passes items through it.
#[derive(Debug, Default)]
pub struct Gate {
    /// That of the next item.
    position: AtomicU64,
    /// The items before this position are taken without a look at the clock.
    take_before: AtomicU64,
    /// Those before this one are passed over, if they are not taken.
    pass_before: AtomicU64,
    /// Whether the latest item was another task's.
    is_passing: AtomicBool,
    state: Mutex<GateState>,
}

#[derive(Debug, Default)]
struct GateState {
    /// It is set while the attempt may stop.
    pace: Option<Pace>,
    /// The attempt's items in the current unit.
    items: Range<u64>,
    began: Option<Instant>,
    /// The time and the position at the last look at the clock, from the unit's first item on.
    last_look: Option<(Instant, u64)>,
    /// The time that the unit took to come to its first item.
    overhead: Duration,
    window: Window,
    batch_size: u64,
    /// The bytes of the latest text that was taken.
    text_len: u64,
    stopped_at: Option<u64>,
    has_ended: bool,
}

/// The work since the items were last found to be quick. It may span several units.
#[derive(Debug, Default)]
struct Window {
    time: Duration,
    positions: u64,
    /// How many more items than positions that work counts as.
    extra_items: f64,
}

impl GateState {
    fn is_whole(&self) -> bool {
        self.items == (0..u64::MAX)
    }

    fn look(&mut self, now: Instant, position: u64) {
        if let Some((then, earlier)) = self.last_look.replace((now, position)) {
            self.window.time += now - then;
            self.window.positions += position - earlier;
        } else if let Some(began) = self.began {
            self.overhead = now - began;
        }
    }

    fn should_stop(&mut self) -> bool {
        let Some(pace) = self.pace else {
            return false;
        };
        let task_time = pace.task_time(self.overhead);
        let limit = if self.is_whole() {
            pace.stop_after.max(self.overhead.min(task_time))
        } else {
            task_time.saturating_mul(OVERRUN)
        };
        if self.window.time < limit || self.window.positions == 0 {
            return false;
        }
        let items = self.window.positions as f64 + self.window.extra_items;
        let is_slow = self.window.time.as_secs_f64() > items * pace.slow_item.as_secs_f64();
        if !is_slow {
            self.window = Window::default();
        }
        is_slow
    }
}

impl Gate {
    /// Lets the attempt stop early at this pace, or not at all.
    pub fn set_pace(&self, pace: Option<Pace>) {
        self.state().pace = pace;
    }

    /// Starts a unit, of which the attempt has the items at these positions.
    pub fn begin_unit(&self, items: Range<u64>) {
        self.position.store(0, Relaxed);
        self.take_before.store(0, Relaxed);
        self.pass_before.store(items.start, Relaxed);
        self.is_passing.store(items.start > 0, Relaxed);
        let mut state = self.state();
        state.items = items;
        state.began = Some(Instant::now());
        state.last_look = None;
        state.has_ended = false;
    }

    /// Decides on the next item.
    #[inline(always)]
    pub fn admit(&self) -> Verdict {
        let position = self.position.load(Relaxed);
        self.position.store(position + 1, Relaxed);
        if position < self.take_before.load(Relaxed) {
            return Verdict::Take;
        }
        self.decide(position)
    }

    /// Decides on some whole lines, which have a position for each byte. So the positions do not depend
    /// on how many lines come at a time.
    pub fn admit_text(&self, len: usize) -> Verdict {
        let position = self.position.load(Relaxed);
        self.position.store(position + len as u64, Relaxed);
        let verdict = self.decide(position);
        if verdict == Verdict::Take {
            let mut state = self.state();
            state.text_len = len as u64;
            state.window.extra_items += len as f64 / TEXT_BYTES_PER_ITEM - len as f64;
        }
        verdict
    }

    #[cold]
    fn decide(&self, position: u64) -> Verdict {
        if position < self.pass_before.load(Relaxed) {
            return Verdict::Pass;
        }
        let mut state = self.state();
        let is_first = state.last_look.is_none();
        if position < state.items.end && state.stopped_at.is_none() {
            state.look(Instant::now(), position);
            if is_first || !state.should_stop() {
                let taken = (position - state.items.start).max(1);
                let take_before = state.items.end.min(position + taken);
                self.take_before.store(take_before, Relaxed);
                self.is_passing.store(false, Relaxed);
                return Verdict::Take;
            }
            state.stopped_at = Some(position);
        }
        self.take_before.store(0, Relaxed);
        self.is_passing.store(true, Relaxed);
        if state.items.end == u64::MAX {
            // The other items are counted.
            self.pass_before.store(u64::MAX, Relaxed);
            return Verdict::Pass;
        }
        state.has_ended = true;
        Verdict::End
    }

    /// Lets the latest item take as long as this many more, because it is large.
    pub fn allow(&self, items: f64) {
        if !self.is_passing() {
            self.state().window.extra_items += items;
        }
    }

    /// Notes that a step works on this many items at once.
    pub fn note_batch(&self, size: usize) {
        if size > 1 && !self.is_passing() {
            self.state().batch_size = size as u64;
            // The end of a batch is the best place to stop.
            self.wake();
        }
    }

    /// Whether the attempt began with all items of the unit.
    pub fn has_whole_unit(&self) -> bool {
        self.state().is_whole()
    }

    /// Whether it has said [`Verdict::End`] in this unit.
    pub fn has_ended(&self) -> bool {
        self.state().has_ended
    }

    /// Ends a unit, and tells what is left of it if the attempt has stopped there.
    pub fn end_unit(&self) -> Option<Left> {
        let mut state = self.state();
        let now = Instant::now();
        let position = self.position.load(Relaxed);
        let Some(start) = state.stopped_at else {
            if state.last_look.is_some() {
                state.look(now, position);
            }
            return None;
        };
        let end = match state.items.end {
            u64::MAX => position,
            end => end,
        };
        let time_each = state.window.time.as_secs_f64() / state.window.positions as f64;
        let task_time = state.pace?.task_time(state.overhead).as_secs_f64();
        let item_size = state.text_len.max(1);
        Some(Left {
            items: start..end,
            tasks: ((end - start) as f64 * time_each / task_time).ceil() as u64,
            grain: state.batch_size.max(1) * item_size,
            item_size,
        })
    }

    /// Whether the units so far were so slow that the attempt should begin no other.
    pub fn should_stop(&self) -> bool {
        self.state().should_stop()
    }

    /// Whether the latest item was another task's.
    pub(crate) fn is_passing(&self) -> bool {
        self.is_passing.load(Relaxed)
    }

    /// Makes the next item look at the clock.
    pub(crate) fn wake(&self) {
        self.take_before.store(0, Relaxed);
    }

    fn state(&self) -> MutexGuard<'_, GateState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
