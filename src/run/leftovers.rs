//! What a run leaves on disk while its job can be resumed, and how that is removed.

use std::fs;
use std::path::{Path, PathBuf};

use mr_coordinator::State;
use mr_core::{JobId, JobStatus};
use mr_protocol::JobSpec;

use super::options::Options;
use crate::error::{RunError, cannot};
use crate::node::host_name;

/// Where the workers on this machine make their scratch folders.
///
/// A worker takes what it finds there and does not know for litter. So a job that can be resumed has
/// a place of its own: beside its journal if it can, or else a folder with its id.
pub(super) fn scratch_dir(options: &Options, job: JobId) -> PathBuf {
    match &options.state {
        None => options.resources.dir(),
        Some(state) if options.resources.dir.is_none() && state.is_dir() => state.clone(),
        Some(_) => options.resources.dir().join(own_folder(job)),
    }
}

/// Brings along the outputs that an earlier run of the job kept under another `--dir`. It blocks.
pub(super) fn follow_scratch(options: &Options, earlier: &JobSpec) -> Result<(), RunError> {
    let Some(old) = earlier.scratch.as_ref().map(Path::new) else {
        return Ok(());
    };
    let new = scratch_dir(options, earlier.id);
    if options.has_local_workers()
        && old.exists()
        && old.canonicalize().ok() != new.canonicalize().ok()
    {
        mr_worker::move_outputs(old, &new).map_err(cannot("move the finished tasks' outputs"))?;
        sweep(old, earlier.id)?;
    }
    Ok(())
}

fn own_folder(job: JobId) -> String {
    format!("mr-job-{job}")
}

/// The name of the folder in which hosts keep the outputs of the job whose journal is at `state`. It
/// follows the journal and not the job, so that a job which starts over clears its predecessor's.
pub(super) fn folder_on_hosts(state: &Path) -> String {
    let journal = state.canonicalize().unwrap_or(state.into());
    let mut identity = host_name().into_bytes();
    identity.extend(journal.as_os_str().as_encoded_bytes());
    format!("mr-state-{:016x}", xxhash_rust::xxh3::xxh3_64(&identity))
}

/// Whether a job has finished a task, and so has something to lose.
pub(super) fn has_finished_tasks(job: &JobStatus) -> bool {
    // Tasks whose outputs a recovery has yet to find do not count as completed, but their counters do.
    !job.counters.is_empty() || job.stages.iter().any(|stage| stage.tasks.completed > 0)
}

/// Removes what a job no longer needs once its output is there, and what earlier jobs staged for
/// that output before the user deleted their journals. It blocks.
pub(super) fn tidy_after_success(options: &Options, job: &JobSpec) -> Result<(), RunError> {
    remove(options, job.id)?;
    job.destination.remove_orphans();
    Ok(())
}

/// Removes the journal, if there is one, and the scratch files of workers that are gone. It blocks.
fn remove(options: &Options, job: JobId) -> Result<(), RunError> {
    if let Some(state) = &options.state {
        State::remove(state)?;
    }
    let dir = scratch_dir(options, job);
    if options.has_local_workers() {
        sweep(&dir, job)?;
    }
    Ok(())
}

fn sweep(dir: &Path, job: JobId) -> Result<(), RunError> {
    if dir.exists() {
        mr_worker::sweep(dir).map_err(cannot("remove scratch files"))?;
        if dir.ends_with(own_folder(job)) {
            fs::remove_dir_all(dir).map_err(cannot("remove scratch files"))?;
        }
    }
    Ok(())
}

/// Removes all that a job which will never finish has left, its staged output too. It blocks.
pub(super) fn discard(options: &Options, job: &JobSpec) -> Result<(), RunError> {
    // The journal goes first, so that none ever names staged files that are gone.
    remove(options, job.id)?;
    if let Some(dir) = &job.scratch {
        sweep(Path::new(dir), job.id)?;
    }
    Ok(job.destination.abort()?)
}
