//! From a user's options to a job that a coordinator can take.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use mr_coordinator::State;
use mr_core::{Counters, JobId, JobPlan, Millis};
use mr_data::formats::{Feed, likely_text_len};
use mr_data::{PlannedStage, Runner, Shape, Splits};
use mr_job::engine::counter;
use mr_protocol::{Code, Executable, JobSpec, Naming, SideFile, Submission};
use mr_store::{BlobId, Destination, InputFile, InputList, Lock};

use super::options::Options;
use super::shaping::Requested;
use super::{collect, side_files, splits};
use crate::app::{self, BuiltJob};
use crate::error::RunError;
use crate::node;

const MAX_REDUCERS: u32 = 50_000;
const MAX_DEFAULT_REDUCERS: u64 = 1000;
/// A partition of this size is sorted within the processor's caches, and without spilling.
const PARTITION_BYTES: u64 = 32 << 20;
/// A reducer for less than this costs more than it saves.
const LEAST_PARTITION_BYTES: u64 = 1 << 20;
/// The fewest cores that are planned for when the workers are elsewhere.
const CLUSTER_CORES: u64 = 16;
/// A task waits this long after its first failure, and twice as long after each further one.
const RETRY_DELAY: Millis = 250;
/// A timeout this long never ends, and can still be added to a time.
const LONGEST_TIMEOUT: Millis = 1 << 48;

/// A job that is planned, but has touched nothing yet.
pub(super) struct Draft {
    pub(super) runner: Arc<dyn Runner>,
    pub(super) code: Code,
    pub(super) inputs: InputList,
    pub(super) tags: Vec<String>,
    pub(super) side_files: Vec<SideFile>,
    pub(super) splits: Splits,
    pub(super) reducers: u32,
    /// They follow from the splits and the reducers.
    stages: Vec<PlannedStage>,
    blobs: Vec<Bytes>,
}

/// A job whose output is staged.
pub(super) struct Planned {
    pub(super) spec: JobSpec,
    pub(super) submission: Submission,
    pub(super) state: Option<State>,
    /// These keep other runs from the journal or the staging.
    pub(super) locks: Vec<Lock>,
}

impl Draft {
    /// `names` has the names to show for files that hold what came from a pipe. It blocks.
    pub(super) fn new(
        job: Requested,
        options: &mut Options,
        names: &HashMap<PathBuf, PathBuf>,
    ) -> Result<Self, RunError> {
        let untagged = options
            .inputs
            .iter()
            .map(|path| (String::new(), path.clone()));
        let (tags, paths): (Vec<_>, Vec<_>) =
            untagged.chain(options.tagged.iter().cloned()).unzip();
        let rename = |mut input: InputFile| {
            input.name = names.get(&input.name).cloned().unwrap_or(input.name);
            input
        };
        let mut inputs = InputList::of(&paths)?;
        if !names.is_empty() {
            inputs = inputs.iter().map(rename).collect();
        }

        let BuiltJob { runner, mut code } = job.build(options, &inputs, &tags)?;

        let (side_files, mut blobs) = side_files::read(&options.files)?;
        code.python.clone_from(&options.python);
        if options.is_on_cluster()
            && options.transport_of_caller.is_none()
            && code.python.is_none()
            && !is_built_in(&code)
        {
            let program = app::read_this_program()?;
            code.executable = Some(Executable {
                blob: BlobId::of(&program),
                platform: Executable::this_platform(),
            });
            blobs.push(program.into());
        }

        let shape = runner.shape();
        let cores = cores(options);
        let splits = splits::plan(&inputs, &tags, &shape.sources, options, cores)?;
        let reducers = options
            .reducers
            .or(shape.reducers)
            .unwrap_or_else(|| default_reducers(&inputs, &shape, cores));
        if reducers > MAX_REDUCERS {
            return Err(RunError::Usage(format!(
                "`--reducers` must be at most {MAX_REDUCERS}"
            )));
        }
        if reducers == 0 && shape.reducers != Some(0) && shape.must_shuffle {
            return Err(RunError::Usage(
                "this job groups or sorts, so `--reducers` must be at least 1".into(),
            ));
        }
        Ok(Self {
            stages: runner.stages(&splits, reducers),
            runner,
            code,
            inputs,
            tags,
            side_files,
            splits,
            reducers,
            blobs,
        })
    }

    /// Takes the splits and the reducers of an earlier run, on which its finished tasks rely.
    pub(super) fn keep_tasks_of(&mut self, earlier: &JobSpec) {
        self.splits = earlier.splits.clone();
        self.reducers = earlier.reducers;
        self.stages = self.runner.stages(&self.splits, self.reducers);
    }

    /// The spec of this job with a staged output.
    pub(super) fn spec(&self, id: JobId, destination: Destination, options: &Options) -> JobSpec {
        let stages = &self.stages;
        let files = stages
            .iter()
            .map(|stage| stage.file_numbers)
            .max()
            .unwrap_or(0);
        let digits = files.saturating_sub(1).to_string().len();
        let origin = std::env::current_dir().ok().filter(|_| options.is_local());
        JobSpec {
            id,
            code: self.code.clone(),
            fingerprints: Vec::new(),
            inputs: self.inputs.clone(),
            tags: self.tags.clone(),
            reading: options.reading.clone(),
            feed: self.feed(),
            splits: self.splits.clone(),
            stages: stages.iter().map(|stage| stage.plan.name.clone()).collect(),
            stage_sources: stages.iter().map(|stage| stage.source).collect(),
            reducers: self.reducers,
            side_files: self.side_files.clone(),
            origin: origin.map(Into::into),
            scratch: None,
            destination,
            naming: Naming {
                prefix: options.output_names.prefix.into(),
                digits: digits.max(options.output_names.least_digits),
                compression: options.compress,
            },
            writing: options.writing.clone(),
        }
    }

    /// The form in which the job takes its first source.
    pub(super) fn feed(&self) -> Option<Feed> {
        Some(self.runner.shape().sources.first()?.needs.feed)
    }

    /// Makes a [`spec`](Self::spec) of this draft a job for the scheduler.
    pub(super) fn into_planned(self, spec: JobSpec, options: &Options) -> Planned {
        let stages = self.stages.into_iter().map(|stage| stage.plan).collect();
        let output = spec.destination.location().display().to_string();
        let mut plan = JobPlan {
            output: (!options.is_to_stdout()).then_some(output),
            retry_delay: RETRY_DELAY,
            backups: !options.no_backups && !self.runner.shape().refuses_backups,
            resumable: options.state.is_some(),
            counter_limits: counter_limits(options),
            spec: spec.encode(),
            ..JobPlan::of_stages(spec.id, &spec.code.name, stages)
        };
        if let Some(attempts) = options.max_attempts {
            plan.max_attempts = attempts;
        }
        if let Some(timeout) = options.task_timeout {
            plan.task_timeout = timeout.as_millis().min(LONGEST_TIMEOUT.into()) as Millis;
        }
        Planned {
            spec,
            submission: Submission {
                plan,
                blobs: self.blobs,
            },
            state: None,
            locks: Vec::new(),
        }
    }
}

/// Whether stock workers have this job.
#[cfg(feature = "builtin")]
fn is_built_in(code: &Code) -> bool {
    mr_worker::Catalog::load(&crate::App::with_builtin_jobs(), code).is_ok()
}

#[cfg(not(feature = "builtin"))]
fn is_built_in(_: &Code) -> bool {
    false
}

fn counter_limits(options: &Options) -> Counters {
    let mut limits = Counters::new();
    if options.reading.skip_bad > 0 {
        limits.insert(counter::SKIPPED.into(), options.reading.skip_bad);
    }
    if options.is_collected {
        limits.insert(counter::BYTES_OUT.into(), collect::MAX_BYTES);
    }
    limits
}

/// How many tasks are expected to run at once.
fn cores(options: &Options) -> u64 {
    if !options.is_local() {
        // Hosts are likely to resemble this machine.
        let each_host = options.resources.slots.unwrap_or(node::cores());
        return CLUSTER_CORES.max((each_host * options.hosts.len()) as u64);
    }
    let workers = options.workers.unwrap_or(1);
    match options.resources.slots {
        Some(slots) => (slots * workers) as u64,
        None => node::cores().max(workers) as u64,
    }
}

/// Enough for partitions of a good size, and the same number for each core.
fn default_reducers(inputs: &InputList, shape: &Shape, cores: u64) -> u32 {
    let mut total = 0;
    inputs.for_each(|input| total += likely_text_len(&input.name.to_string_lossy(), input.len));
    let reducers = total.div_ceil(PARTITION_BYTES).next_multiple_of(cores);
    let least = if shape.has_own_items { cores } else { 1 };
    reducers
        .min(total.div_ceil(LEAST_PARTITION_BYTES))
        .max(least)
        .min(MAX_DEFAULT_REDUCERS) as u32
}
