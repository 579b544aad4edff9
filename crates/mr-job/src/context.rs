//! What a running attempt shares with the engine: who it is, how far it got, and whether to stop.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use elsa::sync::FrozenVec;
use mr_formats::{FileInfo, FileList};

use crate::error::{Located, Skipped};
use crate::gate::Gate;
use crate::{Error, Fatal, Result};

const MAX_COUNTERS: usize = 1000;

/// The names of the counters that the engine keeps.
pub mod counter {
    /// What all of these names start with.
    pub const PREFIX: &str = "mr.";
    /// Lines, typed records or whole files read.
    pub const RECORDS_IN: &str = "mr.records_in";
    /// Bytes read, after decompression.
    pub const BYTES_IN: &str = "mr.bytes_in";
    /// Pairs that maps emitted.
    pub const PAIRS: &str = "mr.pairs";
    /// Records that maps left for reducers, after any combining.
    pub const RECORDS_SHUFFLED: &str = "mr.records_shuffled";
    /// Bytes that maps left for reducers.
    pub const BYTES_SHUFFLED: &str = "mr.bytes_shuffled";
    /// Sorted runs that reducers wrote to disk.
    pub const RUNS: &str = "mr.runs";
    /// Groups of values that reducers saw.
    pub const KEYS: &str = "mr.keys";
    /// Lines or typed records written.
    pub const RECORDS_OUT: &str = "mr.records_out";
    /// Bytes written, before compression.
    pub const BYTES_OUT: &str = "mr.bytes_out";
    /// Bad records that were skipped.
    pub const SKIPPED: &str = "mr.skipped";
}

/// Facts about a task.
#[derive(Clone, Debug, Default)]
pub struct TaskInfo {
    /// The job's id.
    pub job: u64,
    /// The task's number among the maps or among the reducers.
    pub index: u32,
    /// The attempt's id, which no other attempt shares.
    pub attempt: u64,
    /// How many reducers the job has.
    pub reducers: u32,
    /// All of the job's input files.
    pub files: FileList,
    /// The folder that holds the job's side data.
    pub folder: PathBuf,
    /// The folder in which the user started the job, if the job runs on that machine alone.
    pub origin: Option<PathBuf>,
    /// The bytes of memory that the task may use.
    pub memory: usize,
    /// How many bad records the job may skip.
    pub skip_bad: u64,
}

/// The error that job code gets once its attempt was cancelled or the engine failed.
#[derive(Debug, thiserror::Error)]
#[error("the attempt was stopped")]
pub struct Stopped;

/// A running attempt, which any of its threads may use.
#[derive(Default)]
pub struct Context {
    task: TaskInfo,
    files_read: FrozenVec<Box<FileInfo>>,
    attempt: Arc<RunningAttempt>,
}

/// What the contexts of one attempt share.
#[derive(Debug, Default)]
struct RunningAttempt {
    /// How far the job is into its current block. It is stored for each record, so it is apart.
    steps_taken: AtomicU64,
    /// What that was when the engine last looked for a sign of life.
    steps_seen: AtomicU64,
    progress: Mutex<InputProgress>,
    /// Whether the attempt has ticked since the engine last looked. A flag costs job code one store.
    has_ticked: AtomicBool,
    /// How often the engine has looked and found a tick.
    ticks_seen: AtomicU64,
    stopped: AtomicBool,
    notes: Mutex<Notes>,
    gate: Gate,
}

/// Bytes of input.
#[derive(Debug, Default)]
struct InputProgress {
    /// Those before the current block.
    done: u64,
    /// Those that the current block stands for, and the steps that it takes.
    block_bytes: u64,
    block_steps: u64,
    /// Those that the job was handed and has not worked on.
    backlog: u64,
}

#[derive(Debug, Default)]
struct Notes {
    counters: BTreeMap<String, u64>,
    status: Option<String>,
    skipped: Vec<Skipped>,
    fault: Option<Error>,
}

impl Context {
    /// Facts about the task.
    pub fn task(&self) -> &TaskInfo {
        &self.task
    }

    /// Adds to a counter. The job's total covers each task once, however often it ran.
    /// A task that uses more than 1,000 names fails.
    pub fn count(&self, name: &str, amount: u64) {
        let mut notes = self.notes();
        if let Some(total) = notes.counters.get_mut(name) {
            *total = total.saturating_add(amount);
        } else if notes.counters.len() < MAX_COUNTERS {
            notes.counters.insert(name.to_owned(), amount);
        } else {
            drop(notes);
            self.fail(Fatal(format!(
                "more than {MAX_COUNTERS} counters; emit such counts as pairs"
            )));
        }
    }

    /// Shows a short text beside the attempt, and counts as a sign of life.
    pub fn set_status(&self, text: &str) {
        self.notes().status = Some(text[..text.floor_char_boundary(200)].to_owned());
        self.tick();
    }

    /// Reports bytes of input that were really consumed. This is also a sign of life.
    pub fn advance(&self, bytes: u64) {
        lock(&self.attempt.progress).done += bytes;
        self.tick();
    }

    /// Says how many of the bytes that the job was handed still wait, as in a pipe. They do not
    /// count as progress.
    pub fn set_backlog(&self, bytes: u64) {
        lock(&self.attempt.progress).backlog = bytes;
    }

    /// Gives a sign of life without claiming that any input is done, so that a long call does not
    /// meet `--task-timeout`. It is cheap enough for an inner loop.
    #[inline(always)]
    pub fn tick(&self) {
        self.attempt.has_ticked.store(true, Relaxed);
    }

    /// Fails once the attempt's result is no longer wanted. Long calls should check it.
    #[inline(always)]
    pub fn check(&self) -> Result<(), Stopped> {
        if self.attempt.stopped.load(Relaxed) {
            Err(Stopped)
        } else {
            Ok(())
        }
    }

    /// Fails the attempt, whatever its code goes on to return. The first cause is kept.
    pub fn fail(&self, cause: impl Into<Error>) -> Stopped {
        self.notes().fault.get_or_insert_with(|| cause.into());
        self.cancel();
        Stopped
    }

    /// What decides which items of a flow are this attempt's.
    #[doc(hidden)]
    #[inline(always)]
    pub fn gate(&self) -> &Gate {
        &self.attempt.gate
    }

    /// Starts a block that stands for these bytes of input, and that takes this many steps.
    pub(crate) fn start_block(&self, bytes: u64, steps: u64) {
        let mut progress = lock(&self.attempt.progress);
        progress.block_bytes = bytes;
        progress.block_steps = steps;
    }

    /// Notes that the job has come this far into its block, and fails if it should go no further.
    #[inline(always)]
    pub(crate) fn reach(&self, steps: u64) -> Result<(), Stopped> {
        self.attempt.steps_taken.store(steps, Relaxed);
        self.check()
    }

    pub(crate) fn finish_block(&self) {
        let mut progress = lock(&self.attempt.progress);
        progress.done += std::mem::take(&mut progress.block_bytes);
        self.attempt.steps_taken.store(0, Relaxed);
        self.tick();
    }

    /// Keeps the description of a file that is being read, since job code may hold on to it.
    pub(crate) fn keep(&self, file: FileInfo) -> &FileInfo {
        self.files_read.push_get(Box::new(file))
    }

    /// Notes a bad record, or gives it back if the job may skip no more.
    pub(crate) fn skip(&self, record: Located) -> Result<()> {
        // The task that has the item before it answers for it.
        if self.gate().is_passing() {
            return Ok(());
        }
        if self.counter(counter::SKIPPED) >= self.task.skip_bad {
            return Err(record.into());
        }
        self.count(counter::SKIPPED, 1);
        // Only its text is needed, and an error may hold a whole backtrace.
        self.notes().skipped.push(Skipped {
            cause: record.to_string(),
            place: record.place,
            excerpt: record.excerpt,
        });
        Ok(())
    }

    /// Takes back a part of what was added to a counter.
    pub(crate) fn uncount(&self, name: &str, amount: u64) {
        if let Some(total) = self.notes().counters.get_mut(name) {
            *total = total.saturating_sub(amount);
        }
    }

    fn notes(&self) -> MutexGuard<'_, Notes> {
        lock(&self.attempt.notes)
    }
}

/// What the engine does with a [`Context`]. Job code has no use for it.
pub trait AttemptControl {
    /// The context for one attempt of a task.
    fn new(task: TaskInfo) -> Self;

    /// A context of the same attempt, for a part of its work that has facts of its own.
    fn for_part(&self, task: TaskInfo) -> Self;

    /// A number that is greater than at the last call if there was a sign of life in between.
    fn ticks(&self) -> u64;

    /// Asks the attempt to stop.
    fn cancel(&self);

    /// The cause that was given to [`fail`](Context::fail).
    fn take_fault(&self) -> Option<Error>;

    /// The bytes of input that were consumed so far.
    fn progress(&self) -> u64;

    /// The latest status text.
    fn status(&self) -> Option<String>;

    /// The counters so far.
    fn counters(&self) -> BTreeMap<String, u64>;

    /// One counter so far.
    fn counter(&self, name: &str) -> u64;

    /// Takes a counter back to an earlier total.
    fn reset_counter(&self, name: &str, total: u64);

    /// Forgets what was counted and skipped, for a task whose work another will repeat.
    fn clear_counts(&self);

    /// The bad records that were skipped since the last call.
    fn take_skipped(&self) -> Vec<Skipped>;
}

impl AttemptControl for Context {
    fn new(task: TaskInfo) -> Self {
        Self {
            task,
            ..Self::default()
        }
    }

    fn for_part(&self, task: TaskInfo) -> Self {
        Self {
            task,
            files_read: FrozenVec::new(),
            attempt: self.attempt.clone(),
        }
    }

    fn ticks(&self) -> u64 {
        self.gate().wake();
        let steps = self.attempt.steps_taken.load(Relaxed);
        let has_stepped = self.attempt.steps_seen.swap(steps, Relaxed) != steps;
        if self.attempt.has_ticked.swap(false, Relaxed) || has_stepped {
            self.attempt.ticks_seen.fetch_add(1, Relaxed);
        }
        self.attempt.ticks_seen.load(Relaxed)
    }

    fn cancel(&self) {
        self.attempt.stopped.store(true, Relaxed);
    }

    fn take_fault(&self) -> Option<Error> {
        self.notes().fault.take()
    }

    fn progress(&self) -> u64 {
        let progress = lock(&self.attempt.progress);
        let steps = self
            .attempt
            .steps_taken
            .load(Relaxed)
            .min(progress.block_steps);
        let within_block = steps * progress.block_bytes / progress.block_steps.max(1);
        (progress.done + within_block).saturating_sub(progress.backlog)
    }

    fn status(&self) -> Option<String> {
        self.notes().status.clone()
    }

    fn counters(&self) -> BTreeMap<String, u64> {
        self.notes().counters.clone()
    }

    fn counter(&self, name: &str) -> u64 {
        self.notes().counters.get(name).copied().unwrap_or(0)
    }

    fn reset_counter(&self, name: &str, total: u64) {
        self.uncount(name, self.counter(name).saturating_sub(total));
    }

    fn clear_counts(&self) {
        let mut notes = self.notes();
        notes.counters.clear();
        notes.skipped.clear();
    }

    fn take_skipped(&self) -> Vec<Skipped> {
        std::mem::take(&mut self.notes().skipped)
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Context")
            .field("task", &self.task)
            .finish_non_exhaustive()
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
