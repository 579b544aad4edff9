//! From a user's options to a job that a coordinator can take.

use std::collections::HashMap;
use std::path::PathBuf;

use bytes::Bytes;
use mr_coordinator::State;
use mr_core::{JobId, JobPlan};
use mr_data::formats::likely_text_len;
use mr_data::{Reading, Shape, Split};
use mr_job::engine::counter;
use mr_protocol::{Code, Executable, JobSpec, Naming, SideFile, Submission};
use mr_store::{BlobId, Destination, InputFile, InputList, Lock};

use super::{Options, resume, side_files, splits};
use crate::{App, RunError, app, node};

const MAX_REDUCERS: u32 = 50_000;
/// A partition of this size is sorted within the processor's caches, and without spilling.
const PARTITION: u64 = 32 << 20;
/// The cores that are planned for when the workers are elsewhere.
const CLUSTER_CORES: u64 = 16;

/// A job that is planned, but has touched nothing yet.
pub(super) struct Draft {
    pub(super) code: Code,
    pub(super) inputs: InputList,
    pub(super) tags: Vec<String>,
    pub(super) reading: Reading,
    pub(super) side_files: Vec<SideFile>,
    pub(super) splits: Vec<Split>,
    reducers: u32,
    is_sampled: bool,
    blobs: Vec<Bytes>,
}

impl Draft {
    /// `names` has the names to show for files that hold what came from a pipe.
    pub(super) fn new(
        mut code: Code,
        shape: &Shape,
        options: &Options,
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
        let (side_files, mut blobs) = side_files::read(&options.files)?;
        if !options.coordinator.is_empty() && App::with_builtin_jobs().load(&code).is_err() {
            let program = app::program()?;
            code.executable = Some(Executable {
                blob: BlobId::of(&program),
                platform: Executable::this_platform(),
            });
            blobs.push(program.into());
        }
        let slots = options
            .resources
            .slots
            .map(|slots| slots * options.workers.unwrap_or(1));
        let cores = slots.unwrap_or(node::cores().max(options.workers.unwrap_or(0))) as u64;
        let cores = if options.is_local() {
            cores.max(1)
        } else {
            CLUSTER_CORES
        };
        let splits = splits::plan(&inputs, &shape.needs, options, cores)?;
        let reducers = options
            .reducers
            .or(shape.reducers)
            .unwrap_or_else(|| reducers(&inputs, cores));
        if reducers > MAX_REDUCERS {
            return Err(RunError::Usage(format!(
                "`--reducers` must be at most {MAX_REDUCERS}"
            )));
        } else if reducers == 0 && shape.reducers != Some(0) && (shape.combines || shape.is_sampled)
        {
            return Err(RunError::Usage(
                "this job groups or sorts, so `--reducers` must be at least 1".into(),
            ));
        }
        Ok(Self {
            code,
            inputs,
            tags,
            reading: options.reading.clone(),
            side_files,
            splits,
            reducers,
            is_sampled: shape.is_sampled,
            blobs,
        })
    }

    /// Stages the output, unless the journal holds this job, which has done that. The lock ties
    /// the staging to this process, if the job cannot outlive it.
    pub(super) fn commit(
        self,
        options: &Options,
        state: Option<&mut State>,
    ) -> Result<(JobSpec, Submission, Option<Lock>), RunError> {
        let mut staging_lock = None;
        let spec = match state.as_deref().and_then(State::last_job) {
            Some(earlier) => resume::same_job(&self, options, earlier)?,
            None => {
                let id = state.map_or_else(|| Ok(JobId(fastrand::u64(..))), State::reserve_id)?;
                let output = options.output.clone().unwrap_or_default();
                let files = if self.reducers > 0 {
                    self.reducers as usize
                } else {
                    self.splits.len()
                };
                let (prefix, digits) = options.naming.unwrap_or(("mr-out-", 1));
                let digits = digits.max(files.saturating_sub(1).to_string().len());
                let destination = if options.state.is_none() && options.coordinator.is_empty() {
                    let (destination, lock) =
                        Destination::prepare_for_process(output, options.overwrite, &self.inputs)?;
                    staging_lock = Some(lock);
                    destination
                } else {
                    Destination::prepare(output, id.0, options.overwrite, &self.inputs)?
                };
                JobSpec {
                    id,
                    destination,
                    code: self.code,
                    inputs: self.inputs,
                    tags: self.tags,
                    reading: self.reading,
                    splits: self.splits,
                    reducers: self.reducers,
                    skip_bad: options.reading.skip_bad,
                    side_files: self.side_files,
                    origin: std::env::current_dir()
                        .ok()
                        .filter(|_| options.is_local())
                        .map(Into::into),
                    naming: Naming {
                        prefix: prefix.into(),
                        digits,
                        compression: options.compress,
                    },
                }
            }
        };
        let defaults = JobPlan::new(spec.id, &spec.code.name, 0, spec.reducers);
        let plan = JobPlan {
            map_weights: spec
                .splits
                .iter()
                .map(|split| split.size().max(1))
                .collect(),
            sample: self.is_sampled && spec.reducers > 1 && !spec.splits.is_empty(),
            max_attempts: options.max_attempts.unwrap_or(defaults.max_attempts),
            backups: !options.no_backups,
            task_timeout: options.task_timeout.map_or(defaults.task_timeout, |time| {
                time.as_millis().min(1 << 48) as u64
            }),
            counter_limit: (spec.skip_bad > 0)
                .then(|| (counter::SKIPPED.to_owned(), spec.skip_bad)),
            spec: spec.encode(),
            ..defaults
        };
        Ok((
            spec,
            Submission {
                plan,
                blobs: self.blobs,
            },
            staging_lock,
        ))
    }
}

fn reducers(inputs: &InputList, cores: u64) -> u32 {
    let text_size = |input: InputFile| likely_text_len(&input.name.to_string_lossy(), input.len);
    let total: u64 = inputs.iter().map(text_size).sum();
    total
        .div_ceil(PARTITION)
        .next_multiple_of(cores)
        .min(total.div_ceil(1 << 20))
        .clamp(1, 1000) as u32
}
