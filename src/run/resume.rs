//! Starts a job afresh, or goes on with the one in the journal if it is the same.
//!
//! Finished tasks are discarded only at the user's word. So a run that differs from the journal's job
//! is refused, and the message offers the flags that say what to do.

use std::collections::BTreeSet;
use std::path::Path;

use mr_coordinator::{EarlierJob, State};
use mr_core::JobId;
use mr_data::Reading;
use mr_protocol::{Fingerprint, JobSpec, Python, SideFile};
use mr_store::{Destination, Journal};

use super::leftovers;
use super::options::Options;
use super::plan::{Draft, Planned};
use crate::error::RunError;
use crate::logging::USER_TARGET;

/// How many changed things a refusal names.
const NAMED_CHANGES: usize = 5;

/// Stages the job's output, unless the journal holds this job, which has done that. It blocks.
pub(super) fn plan(mut draft: Draft, options: &Options) -> Result<Planned, RunError> {
    let Some(path) = &options.state else {
        return plan_without_journal(draft, options);
    };
    let lock = Journal::lock(path)?;
    let mut state = State::open(path)?;
    if state.is_of_a_cluster() {
        let path = path.display();
        return Err(RunError::Usage(format!(
            "{path} holds the journal of a cluster; pass another `--state`, or `--coordinator`"
        )));
    }
    let earlier = state.last_job();
    let resumed = match &earlier {
        Some(earlier) => resume(&mut draft, options, earlier)?,
        None => None,
    };
    let mut spec = match resumed {
        Some(spec) => spec,
        None => {
            // A job that cannot even start should neither cost the old one's work nor leave a journal.
            check_output(&draft, options)?;
            if let Some(earlier) = earlier {
                leftovers::discard(options, &earlier.spec)?;
                state = State::open(path)?;
            }
            let id = state.reserve_id()?;
            draft.spec(id, prepare_output(&draft, options, id)?, options)
        }
    };
    spec.destination.note_journal(path)?;
    spec.fingerprints = fingerprints(&draft, spec.id);
    if options.has_local_workers() {
        let scratch = std::path::absolute(leftovers::scratch_dir(options, spec.id));
        spec.scratch = scratch.ok().map(Into::into);
    }
    Ok(Planned {
        state: Some(state),
        locks: vec![lock],
        ..draft.into_planned(spec, options)
    })
}

fn plan_without_journal(draft: Draft, options: &Options) -> Result<Planned, RunError> {
    let id = JobId(fastrand::u64(..));
    if options.is_on_cluster() {
        let spec = draft.spec(id, prepare_output(&draft, options, id)?, options);
        return Ok(draft.into_planned(spec, options));
    }
    let (destination, lock) =
        Destination::prepare_for_process(options.output(), options.overwrite, &draft.inputs)?;
    let spec = draft.spec(id, destination, options);
    Ok(Planned {
        locks: vec![lock],
        ..draft.into_planned(spec, options)
    })
}

fn prepare_output(draft: &Draft, options: &Options, id: JobId) -> Result<Destination, RunError> {
    Ok(Destination::prepare(
        options.output(),
        id.0,
        options.overwrite,
        &draft.inputs,
    )?)
}

fn check_output(draft: &Draft, options: &Options) -> Result<(), RunError> {
    let (destination, _lock) =
        Destination::prepare_for_process(options.output(), options.overwrite, &draft.inputs)?;
    Ok(destination.abort()?)
}

/// The spec with which the earlier job goes on, or nothing if this run is to start over.
fn resume(
    draft: &mut Draft,
    options: &Options,
    earlier: &EarlierJob,
) -> Result<Option<JobSpec>, RunError> {
    let EarlierJob {
        spec: earlier,
        status,
    } = earlier;
    // A run can be killed between its job's success and the removal of its journal.
    let has_succeeded = status.outcome.is_some();
    if options.start_over || has_succeeded && !earlier.destination.is_published()? {
        return Ok(None);
    }
    let refuse = |difference, can_keep_finished| RunError::OtherJob {
        state: options.state.clone().unwrap_or_default(),
        difference,
        can_keep_finished,
    };
    let other_task = difference_in_task(draft, options, earlier);
    let other_code = difference_in_code(draft, earlier).filter(|_| !options.keep_finished);
    let can_keep_finished = other_task.is_none();
    if let Some(difference) = other_task.or(other_code) {
        if has_succeeded {
            return Ok(None);
        }
        return Err(refuse(difference, can_keep_finished));
    }

    let destination =
        match earlier
            .destination
            .resume(earlier.id.0, options.overwrite, &draft.inputs)
        {
            Err(mr_store::Error::StagingGone { .. }) => {
                return Err(refuse("staged output that has been removed".into(), false));
            }
            resumed => resumed?,
        };
    leftovers::follow_scratch(options, earlier)?;
    tracing::info!(target: USER_TARGET, "resuming job {}; its finished tasks are kept", earlier.id);
    draft.keep_tasks_of(earlier);
    let fresh = draft.spec(earlier.id, destination, options);
    Ok(Some(JobSpec {
        naming: earlier.naming.clone(),
        ..fresh
    }))
}

/// How this run asks for another result, or another layout of it, than the finished tasks are part of.
fn difference_in_task(draft: &Draft, options: &Options, earlier: &JobSpec) -> Option<String> {
    if draft.code.name != earlier.code.name {
        return Some(format!(
            "other code or options (it is {})",
            earlier.code.name
        ));
    }
    for (now, then) in draft.inputs.iter().zip(earlier.inputs.iter()) {
        let is_same = now.name == then.name
            && now.location == then.location
            && now.len == then.len
            && now.version == then.version
            && draft.tags[now.argument] == earlier.tags[then.argument];
        if !is_same {
            return Some(format!(
                "other input: {} is new or has changed",
                now.name.display()
            ));
        }
    }
    if draft.inputs.len() != earlier.inputs.len() {
        return Some("other input files".into());
    }
    let output = earlier.destination.location();
    if !is_same_place(options.output(), output) {
        return Some(format!("the output {}", output.display()));
    }

    if options.writing != earlier.writing {
        return Some("another `--format`, `--output-columns` or `--partition-by`".into());
    }

    let names_splits =
        options.whole_files || options.split_size.is_some() || options.split_lines.is_some();
    let shape = draft.runner.shape();
    let names_reducers = options.reducers.or(shape.reducers).is_some();
    let has_same_stages = || {
        let stages = draft.runner.stages(&earlier.splits, earlier.reducers);
        stages
            .iter()
            .map(|stage| &stage.plan.name)
            .eq(&earlier.stages)
    };
    // The finished tasks have skipped no more rows than a higher limit allows.
    let same_reading = Reading {
        skip_bad: earlier.reading.skip_bad.max(options.reading.skip_bad),
        ..earlier.reading.clone()
    };
    let difference = if options.reading != same_reading {
        "other options for reading its input"
    } else if options.compress != earlier.naming.compression {
        "another `--compress`"
    } else if names_reducers && draft.reducers != earlier.reducers
        || (draft.reducers == 0) != (earlier.reducers == 0)
    {
        return Some(format!("`--reducers {}`", earlier.reducers));
    } else if names_splits && draft.splits != earlier.splits {
        "another `--split-size`, `--split-lines` or `--whole-files`"
    } else if earlier.feed.is_some() && earlier.feed != draft.feed()
        || earlier.splits.len() != shape.sources.len()
        || !has_same_stages()
    {
        "code that takes its input in another form, or has other stages"
    } else {
        return None;
    };
    Some(difference.into())
}

/// How this run's code differs. The user may know that the finished tasks are right all the same.
fn difference_in_code(draft: &Draft, earlier: &JobSpec) -> Option<String> {
    let code = &earlier.code;
    if draft.code.version == code.version && draft.code.options != code.options {
        return Some(format!("other options of `{}` itself", code.name));
    }
    if draft.code != *code {
        return Some(format!(
            "other code or options ({}, from {})",
            code.name, code.version
        ));
    }
    if users_files(&draft.side_files) != users_files(&earlier.side_files) {
        return Some("other side files".into());
    }
    let now: BTreeSet<_> = fingerprints(draft, earlier.id).into_iter().collect();
    let then: BTreeSet<_> = earlier.fingerprints.iter().cloned().collect();
    let changed: BTreeSet<&str> = now
        .symmetric_difference(&then)
        .map(|changed| changed.name.as_str())
        .collect();
    let named: Vec<&str> = changed.iter().copied().take(NAMED_CHANGES).collect();
    match changed.len() - named.len() {
        _ if changed.is_empty() => None,
        0 => Some(format!("a difference in {}", named.join(", "))),
        more => Some(format!(
            "a difference in {} and {more} more",
            named.join(", ")
        )),
    }
}

fn users_files(side_files: &[SideFile]) -> Vec<&SideFile> {
    let is_users = |file: &&SideFile| !Path::new(&file.name).starts_with(Python::FOLDER);
    side_files.iter().filter(is_users).collect()
}

/// Only hashes are stored, and each with the job's id, so that no table of common values finds them.
fn fingerprints(draft: &Draft, job: JobId) -> Vec<Fingerprint> {
    let fingerprint = |(name, value): (String, Vec<u8>)| Fingerprint {
        name,
        hash: xxhash_rust::xxh3::xxh3_64_with_seed(blake3::hash(&value).as_bytes(), job.0),
    };
    draft
        .runner
        .fingerprints()
        .into_iter()
        .map(fingerprint)
        .collect()
}

/// Whether `typed` leads to `resolved`, which need not exist yet.
fn is_same_place(typed: &Path, resolved: &Path) -> bool {
    let by_parent = || {
        let parent = std::path::absolute(typed)
            .ok()?
            .parent()?
            .canonicalize()
            .ok()?;
        Some(parent.join(typed.file_name()?))
    };
    typed == resolved
        || typed
            .canonicalize()
            .ok()
            .or_else(by_parent)
            .is_some_and(|path| path == resolved)
}
