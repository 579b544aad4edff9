//! A [`Job`] as stages: its maps and its reducers. Before them come a stage that decodes large
//! compressed files, if there are any, and a sample, if the job partitions by range.

use std::path::Path;
use std::sync::Arc;

use mr_core::{Edge, PartitionSummary, StagePlan, Tasks};
use mr_formats::{InputSet, Needs, SampleReader, SplitReader, find_damage};
use mr_job::engine::{AttemptControl, Located};
use mr_job::{Context, Inputs, Job, Partition};

use crate::job_code::{explain, guard, is_fatal};
use crate::map::{Emitter, Pairs, Sample, Scatter, Unshuffled};
use crate::read::{TaskSource, input_set};
use crate::shuffle::Chunks;
use crate::{Error, Runner, Shape, Split, Task, TaskOutput, decode_first};

/// The name of the stage that decodes each large compressed file once, for many maps to share.
const DECODE_STAGE: &str = "decode";
/// The name of the stage that finds the ranges of a job that partitions by range.
pub const SAMPLE_STAGE: &str = "sample";
/// The name of the stage whose tasks each read one split.
pub const MAP_STAGE: &str = "map";
/// The name of the stage whose tasks reduce the maps' partitions.
pub const REDUCE_STAGE: &str = "reduce";

/// Partitions share a task while they hold less than this. It is small enough to wait in the memory
/// of any slot, and large enough to be worth asking every holder for.
const MERGE_BELOW: u64 = 1 << 20;

impl<J: Job> Runner for J {
    fn shape(&self) -> Shape {
        Shape {
            needs: needs(self),
            must_shuffle: J::COMBINE.is_some() || matches!(J::PARTITION, Partition::Range),
            reducers: self.reducers(),
            version: self.version().map(str::to_owned),
        }
    }

    fn stages(&self, splits: &[Split], reducers: u32) -> Vec<StagePlan> {
        let mut stages = Vec::new();
        let weights = splits.iter().map(|split| split.size().max(1));
        let mut maps = StagePlan::with_tasks(MAP_STAGE, Tasks::Listed(weights.collect()));
        let decode_weights = decode_first::weights(splits);
        if !decode_weights.is_empty() {
            // Each map gets the partition with its index, which is empty unless its split is decoded.
            let tasks = Tasks::ByPartitionPlus(decode_first::undecoded_bytes(splits));
            maps = StagePlan::with_tasks(MAP_STAGE, tasks).reading(Edge::shuffle(0));
            stages.push(
                StagePlan::with_tasks(DECODE_STAGE, Tasks::Listed(decode_weights))
                    .with_partitions(splits.len() as u32),
            );
        }
        if matches!(J::PARTITION, Partition::Range) && reducers > 1 && !splits.is_empty() {
            maps = maps.reading(Edge::broadcast(stages.len() as u32));
            stages.push(StagePlan::new(SAMPLE_STAGE, 1));
        }
        let map_stage = stages.len() as u32;
        stages.push(maps.with_partitions(reducers));
        if reducers > 0 {
            let tasks = Tasks::ByPartition {
                merge_below: MERGE_BELOW,
            };
            stages
                .push(StagePlan::with_tasks(REDUCE_STAGE, tasks).reading(Edge::shuffle(map_stage)));
        }
        stages
    }

    fn fingerprints(&self) -> Vec<(String, Vec<u8>)> {
        Job::fingerprints(self)
    }

    fn prepare(self: Arc<Self>, files: &Path) -> Result<Arc<dyn Runner>, Error> {
        let loaded = guard(&Context::default(), || self.setup(files));
        match loaded.map_err(|error| explain(error, "the job's setup"))? {
            Some(job) => Ok(Arc::new(job)),
            None => Ok(self),
        }
    }

    fn run(&self, task: &Task) -> Result<TaskOutput, Error> {
        match task.stage.as_str() {
            DECODE_STAGE => {
                decode_first::decode(task, &input_set(task, needs(self)))?;
                Ok(TaskOutput::default())
            }
            SAMPLE_STAGE => Ok(TaskOutput {
                result: run_sample(self, task)?,
                ..TaskOutput::default()
            }),
            MAP_STAGE => run_map(self, task),
            _ => run_reduce(self, task),
        }
    }
}

fn needs(job: &impl Job) -> Needs {
    Needs {
        feed: job.feed(),
        columns: job.columns(),
        rejects_records: job.rejects_records(),
        is_quick: job.is_quick(),
    }
}

/// Maps a sample of all splits, and gives the ranges that each map task needs.
fn run_sample<J: Job>(job: &J, task: &Task) -> Result<Vec<u8>, Error> {
    let reducers = task.context.task().reducers;
    let inputs = input_set(task, needs(job));
    let source = TaskSource::new(
        task,
        &inputs,
        SampleReader::new(&inputs, &task.splits, reducers),
    );
    let ranges = map(job, task, source, Sample::<J>::new(), |keys| {
        keys.into_pairs().finish(reducers)
    })?;
    // The map tasks will read and count these records again.
    task.context.clear_counts();
    Ok(ranges)
}

fn run_map<J: Job>(job: &J, task: &Task) -> Result<TaskOutput, Error> {
    let split = &task.splits[task.assignment.task.index as usize];
    if !split.is_decoded() {
        return map_split(job, task, |inputs| SplitReader::new(inputs, split));
    }
    let mut chunks = task.upstream.fetch(0, task.partitions(0));
    decode_first::with_text(&task.context, &mut *chunks, |text| {
        map_split(job, task, |inputs| {
            SplitReader::of_decoded(inputs, split, text)
        })
    })
}

/// Maps what a reader gives. A task without partitions writes output.
fn map_split<J: Job>(
    job: &J,
    task: &Task,
    reader: impl FnOnce(&InputSet) -> SplitReader,
) -> Result<TaskOutput, Error> {
    let inputs = input_set(task, needs(job));
    let source = TaskSource::new(task, &inputs, reader(&inputs));
    if task.assignment.partitions == 0 {
        let pairs = Unshuffled::new(job, task.output());
        map(job, task, source, pairs, |emitter| {
            emitter.into_pairs().finish()
        })?;
        return Ok(TaskOutput::default());
    }
    let mut ranges = Vec::new();
    if let Some(sample) = task
        .assignment
        .inputs
        .iter()
        .position(|input| !input.results.is_empty())
    {
        ranges = task.upstream.results(sample)?.concat();
    }
    map(
        job,
        task,
        source,
        Scatter::new(task, job, &ranges)?,
        Emitter::finish,
    )
}

fn run_reduce<J: Job>(job: &J, task: &Task) -> Result<TaskOutput, Error> {
    let mut output = TaskOutput::default();
    let mut reader = task.read_partitions(0)?;
    for partition in task.partitions(0) {
        let part = task.for_partition(partition);
        output
            .read
            .push(reduce_partition(job, &part, reader.take(partition))?);
    }
    Ok(output)
}

fn reduce_partition<J: Job>(
    job: &J,
    task: &Task,
    chunks: Box<dyn Chunks + '_>,
) -> Result<PartitionSummary, Error> {
    let mut sorted = None;
    let reduced = guard(&task.context, || {
        let sorted = sorted.insert(task.sort::<J>(chunks)?);
        let mut output = task.output();
        job.reduce_task(&mut sorted.groups, &mut output)?;
        Ok(output.finish()?)
    });
    let key = sorted.as_ref().and_then(|sorted| sorted.groups.current());
    let at = key.map_or("the reducer".into(), |key| format!("key {key}"));
    reduced.map_err(|error| explain(error, &at))?;
    Ok(sorted.map(|sorted| sorted.summary()).unwrap_or_default())
}

fn map<'a, J: Job, P: Pairs, T>(
    job: &J,
    task: &'a Task,
    mut reader: TaskSource<'_>,
    pairs: P,
    finish: impl FnOnce(Emitter<'a, J, P>) -> Result<T, Error>,
) -> Result<T, Error> {
    let mapped = guard(&task.context, || {
        let mut emitter = Emitter::new(&task.context, pairs);
        job.map_task(
            &mut Inputs::new(&mut reader, &task.context, job.feed()),
            &mut emitter,
        )?;
        reader.finish()?;
        Ok(finish(emitter)?)
    });
    mapped.map_err(|error| match error.downcast_ref::<Located>() {
        Some(located) => {
            if located.is_bad_record()
                && let Some(damage) =
                    find_damage(&input_set(task, needs(job)), located.place.file())
            {
                return damage.into();
            }
            let at = reader.describe(&located.place);
            Error::Job {
                message: format!("{at}: {located}\n  {}", located.excerpt),
                fatal: located.is_bad_record() || is_fatal(&located.cause),
            }
        }
        None => explain(error, &reader.name()),
    })
}
