//! A job of five stages, for the tests that kill its workers. Its input is lines of `key<TAB>number`.
//!
//! ```text
//! read ─┬─ total ──┐
//!       ├─ count ──┼─ join ── write
//!       └──────────┘
//! ```
//!
//! `join` gives each line its key's total plus the count of all lines, and `write` adds those up by
//! the line's last digit. A key with many lines is spread in `total` and in `join`.

use std::path::Path;
use std::sync::Arc;

use mr::{Emit, Feed, Input, Job, Output, Result, Values};
use mr_core::{Edge, StagePlan, Tasks};
use mr_data::{Error, MAP_STAGE, Runner, Shape, ShuffleWriter, Split, Task, TaskOutput};

/// Small enough that the tests' partitions are merged and spread.
const MERGE_BELOW: u64 = 8 << 10;
const SPREAD_ABOVE: u64 = 16 << 10;

/// The pairs of every stage: a text and a number, which are added up if `COMBINES`.
struct Numbers<const COMBINES: bool>;
type Lines = Numbers<false>;
type Sums = Numbers<true>;

impl<const COMBINES: bool> Job for Numbers<COMBINES> {
    type Key = str;
    type Value = u64;
    const COMBINE: Option<fn(&mut u64, u64)> = if COMBINES {
        Some(|sum, number| *sum += number)
    } else {
        None
    };

    fn map(&self, line: Input<'_>, out: &mut impl Emit<Self>) -> Result<()> {
        let Some((key, number)) = line.text()?.split_once('\t') else {
            mr::bail!("a line has no tab");
        };
        out.emit(key, number.parse()?);
        Ok(())
    }

    fn reduce(&self, key: &str, numbers: Values<'_, Self>, out: &mut Output) -> Result<()> {
        out.row((key, numbers.sum::<u64>()))
    }
}

struct FiveStages;

impl Runner for FiveStages {
    fn shape(&self) -> Shape {
        Shape {
            needs: Feed::Lines.into(),
            must_shuffle: true,
            reducers: None,
            version: Some("1".into()),
        }
    }

    fn stages(&self, splits: &[Split], partitions: u32) -> Vec<StagePlan> {
        let shuffled = |name| {
            StagePlan::with_tasks(
                name,
                Tasks::ByPartition {
                    merge_below: MERGE_BELOW,
                },
            )
        };
        vec![
            StagePlan::new("read", splits.len() as u32).with_partitions(partitions),
            shuffled("total")
                .reading(Edge::spread(0, SPREAD_ABOVE))
                .with_partitions(partitions),
            shuffled("count").reading(Edge::shuffle(0)),
            shuffled("join")
                .reading(Edge::spread(0, SPREAD_ABOVE))
                .reading(Edge::shuffle(1))
                .reading(Edge::broadcast(2))
                .with_partitions(partitions),
            shuffled("write").reading(Edge::shuffle(3)),
        ]
    }

    fn fingerprints(&self) -> Vec<(String, Vec<u8>)> {
        Vec::new()
    }

    fn prepare(self: Arc<Self>, _: &Path) -> Result<Arc<dyn Runner>, Error> {
        Ok(self)
    }

    fn run(&self, task: &Task) -> Result<TaskOutput, Error> {
        match task.stage.as_str() {
            "read" => Numbers::<false>.run(&Task {
                stage: MAP_STAGE.into(),
                ..task.clone()
            }),
            "total" => task.call(|| total(task)),
            "count" => task.call(|| count(task)),
            "join" => task.call(|| join(task)),
            _ => Numbers::<true>.run(task),
        }
    }
}

/// Calls `visit` with each key of the task's partitions along an edge.
fn for_each_key<J: Job<Key = str>>(
    task: &Task,
    edge: usize,
    mut visit: impl FnMut(&str, Values<'_, J>),
) -> Result<()> {
    let mut reader = task.read_partitions(edge)?;
    for partition in task.partitions(edge) {
        task.sort::<J>(reader.take(partition))?
            .groups
            .for_each(|key, values| {
                visit(key, values);
                Ok(())
            })?;
    }
    Ok(())
}

fn total(task: &Task) -> Result<TaskOutput> {
    let mut totals = ShuffleWriter::<Sums>::new(task, &Numbers)?;
    for_each_key::<Lines>(task, 0, |key, numbers| {
        totals.emitter().emit(key, numbers.sum())
    })?;
    Ok(totals.finish()?)
}

fn count(task: &Task) -> Result<TaskOutput> {
    let mut lines = 0;
    for_each_key::<Lines>(task, 0, |_, numbers| lines += numbers.count())?;
    let result = lines.to_string().into();
    Ok(TaskOutput {
        result,
        ..TaskOutput::default()
    })
}

fn join(task: &Task) -> Result<TaskOutput> {
    let mut lines = 0;
    for count in task.upstream.results(2)? {
        lines += String::from_utf8(count)?.parse::<u64>()?;
    }
    let mut totals = std::collections::HashMap::<String, u64>::new();
    for_each_key::<Sums>(task, 1, |key, parts| {
        totals.insert(key.into(), parts.sum());
    })?;

    let mut by_digit = ShuffleWriter::<Sums>::new(task, &Numbers)?;
    for_each_key::<Lines>(task, 0, |key, numbers| {
        for number in numbers {
            by_digit
                .emitter()
                .emit((number % 10).to_string(), totals[key] + lines);
        }
    })?;
    Ok(by_digit.finish()?)
}

fn main() -> std::process::ExitCode {
    mr::App::new().runner("five-stages", FiveStages).run()
}
