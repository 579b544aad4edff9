//! Runs a job's tasks. This is where its types are erased: once a task, never once a record.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::Arc;

use mr_formats::{InputSet, Needs, SampleReader, SplitReader};
use mr_job::engine::{Files, Located, Stopped};
use mr_job::{BadRecord, Context, Fatal, Groups, Inputs, Job, Output, Partition};

use crate::map::{Emitter, Pairs, Partitioner, Sample, Scatter, Unshuffled};
use crate::read::{TaskSource, input_set};
use crate::{Body, Error, Open, Reading, Scratch, Shuffle, Split, decode_first};

/// All that one attempt works with.
#[derive(Clone)]
pub struct Task {
    /// What the job's code sees of it.
    pub context: Arc<Context>,
    /// How the input is written.
    pub reading: Reading,
    /// The input files.
    pub inputs: Arc<dyn Open>,
    /// Where its output files are made. Skipped records go to the folder `_skipped`.
    pub outputs: Arc<dyn Files>,
    /// Where its intermediate data goes.
    pub scratch: Scratch,
}

/// What planning must know of a job.
#[derive(Clone, Debug)]
pub struct Shape {
    /// What it wants of its input.
    pub needs: Needs,
    /// Whether it partitions by range, and so starts with a sample.
    pub is_sampled: bool,
    /// Whether it combines values.
    pub combines: bool,
    /// The number of reducers that it asks for.
    pub reducers: Option<u32>,
    /// The version that it declares.
    pub version: Option<String>,
}

/// Any [`Job`], ready to run tasks. A panic in its code comes back as an error.
pub trait Runner: Send + Sync {
    /// What planning must know.
    fn shape(&self) -> Shape;

    /// The job's [`Job::fingerprints`].
    fn fingerprints(&self) -> Vec<(String, Vec<u8>)>;

    /// Lets the job load its side data, and gives the runner to use from then on.
    fn prepare(self: Arc<Self>, files: &Path) -> Result<Arc<dyn Runner>, Error>;

    /// Maps a sample of all splits, and gives the ranges that each map task needs.
    fn run_sample(&self, task: &Task, splits: &[Split]) -> Result<Vec<u8>, Error>;

    /// Maps one split. Without reducers it writes output and gives no body.
    fn run_map(&self, task: &Task, split: &Split, ranges: &[u8]) -> Result<Option<Body>, Error>;

    /// Decodes one of the [`files_to_decode`](crate::files_to_decode) into a body that has a
    /// partition for each split.
    fn run_decode(&self, task: &Task, splits: &[Split], file: u32) -> Result<Body, Error>;

    /// Like [`run_map`](Self::run_map), for a split that [is decoded](Split::is_decoded). `text` is
    /// the partition that has the split's index.
    fn run_decoded_map(
        &self,
        task: &Task,
        split: &Split,
        ranges: &[u8],
        text: &mut (dyn Shuffle + Send),
    ) -> Result<Option<Body>, Error>;

    /// Reduces one partition, and gives the key that had the most values, with their number.
    fn run_reduce(
        &self,
        task: &Task,
        shuffle: &mut dyn Shuffle,
    ) -> Result<Option<(String, u64)>, Error>;
}

impl<J: Job> Runner for J {
    fn shape(&self) -> Shape {
        Shape {
            needs: needs(self),
            is_sampled: matches!(J::PARTITION, Partition::Range),
            combines: J::COMBINE.is_some(),
            reducers: self.reducers(),
            version: self.version().map(str::to_owned),
        }
    }

    fn fingerprints(&self) -> Vec<(String, Vec<u8>)> {
        Job::fingerprints(self)
    }

    fn prepare(self: Arc<Self>, files: &Path) -> Result<Arc<dyn Runner>, Error> {
        let loaded = guard(&Context::default(), || self.setup(files));
        let job: Arc<Self> = loaded
            .map_err(|error| explain(error, "the job's setup"))?
            .map_or(self, Arc::new);
        Ok(job)
    }

    fn run_sample(&self, task: &Task, splits: &[Split]) -> Result<Vec<u8>, Error> {
        let reducers = task.context.task().reducers;
        let inputs = input_set(task, needs(self));
        let source = TaskSource::new(task, &inputs, SampleReader::new(&inputs, splits, reducers));
        map(self, task, source, Sample::<J>::new(), |keys| {
            keys.finish(reducers)
        })
    }

    fn run_map(&self, task: &Task, split: &Split, ranges: &[u8]) -> Result<Option<Body>, Error> {
        map_split(self, task, ranges, |inputs| SplitReader::new(inputs, split))
    }

    fn run_decode(&self, task: &Task, splits: &[Split], file: u32) -> Result<Body, Error> {
        decode_first::decode(task, &input_set(task, needs(self)), splits, file)
    }

    fn run_decoded_map(
        &self,
        task: &Task,
        split: &Split,
        ranges: &[u8],
        text: &mut (dyn Shuffle + Send),
    ) -> Result<Option<Body>, Error> {
        decode_first::with_text(&task.context, text, |text| {
            map_split(self, task, ranges, |inputs| {
                SplitReader::of_decoded(inputs, split, text)
            })
        })
    }

    fn run_reduce(
        &self,
        task: &Task,
        shuffle: &mut dyn Shuffle,
    ) -> Result<Option<(String, u64)>, Error> {
        let mut groups = None;
        let reduced = guard(&task.context, || {
            let sorted = crate::reduce::sorted::<J>(task, shuffle)?;
            let mut output = output(task);
            self.reduce_task(
                groups.insert(Groups::new(sorted, &task.context)),
                &mut output,
            )?;
            Ok(output.finish()?)
        });
        let key = groups.as_ref().and_then(Groups::current);
        let at = key.map_or("the reducer".into(), |key| format!("key {key}"));
        reduced.map_err(|error| explain(error, &at))?;
        Ok(groups.and_then(|groups| groups.heaviest()))
    }
}

fn needs(job: &impl Job) -> Needs {
    Needs {
        feed: job.feed(),
        columns: job.columns(),
        rejects_records: job.rejects_records(),
    }
}

fn map_split<J: Job>(
    job: &J,
    task: &Task,
    ranges: &[u8],
    reader: impl FnOnce(&InputSet) -> SplitReader,
) -> Result<Option<Body>, Error> {
    let inputs = input_set(task, needs(job));
    let source = TaskSource::new(task, &inputs, reader(&inputs));
    match task.context.task().reducers {
        0 => map(
            job,
            task,
            source,
            Unshuffled::new(job, output(task)),
            Unshuffled::finish,
        )
        .map(|()| None),
        reducers => {
            let scatter = Scatter::new(task, Partitioner::new(job, reducers, ranges)?);
            map(job, task, source, scatter, Scatter::finish).map(Some)
        }
    }
}

fn output(task: &Task) -> Output {
    Output::new(task.outputs.clone(), task.context.clone())
}

fn map<J: Job, P: Pairs, T>(
    job: &J,
    task: &Task,
    mut reader: TaskSource<'_>,
    pairs: P,
    finish: impl FnOnce(P) -> Result<T, Error>,
) -> Result<T, Error> {
    let mapped = guard(&task.context, || {
        let mut emitter = Emitter::new(&task.context, pairs);
        job.map_task(
            &mut Inputs::new(&mut reader, &task.context, job.feed()),
            &mut emitter,
        )?;
        reader.finish()?;
        Ok(finish(emitter.finish())?)
    });
    mapped.map_err(|error| match error.downcast_ref::<Located>() {
        Some(located) => {
            let at = reader.describe(&located.place);
            Error::Job {
                message: format!("{at}: {located}\n  {}", located.excerpt),
                fatal: located.is_bad_record() || is_fatal(&located.cause),
            }
        }
        None => explain(error, &reader.name()),
    })
}

/// Runs job code. A fault of the engine outranks whatever that code made of it.
fn guard<T>(context: &Context, code: impl FnOnce() -> mr_job::Result<T>) -> mr_job::Result<T> {
    let result =
        catch_unwind(AssertUnwindSafe(code)).unwrap_or_else(|panic| Err(panicked(&*panic)));
    match (context.take_fault(), context.check()) {
        (Some(fault), _) => Err(fault),
        (None, Err(stopped)) => Err(stopped.into()),
        (None, Ok(())) => result,
    }
}

fn panicked(payload: &(dyn Any + Send)) -> mr_job::Error {
    let text = payload
        .downcast_ref::<&str>()
        .copied()
        .or(payload.downcast_ref::<String>().map(String::as_str));
    mr_job::anyhow!("the job's code panicked: {}", text.unwrap_or("no message"))
}

fn is_fatal(error: &mr_job::Error) -> bool {
    error
        .chain()
        .any(|cause| cause.is::<Fatal>() || cause.is::<BadRecord>())
}

fn explain(error: mr_job::Error, at: &str) -> Error {
    let error = match error.downcast::<Error>() {
        Ok(error) => return error,
        Err(error) if error.is::<Stopped>() => return Error::Cancelled,
        Err(error) => error,
    };
    match error.downcast::<mr_job::engine::Unwritten>() {
        Ok(unwritten) => Error::Output(unwritten.0),
        Err(error) => Error::Job {
            message: format!("{at}: {error:#}"),
            fatal: is_fatal(&error),
        },
    }
}
