//! Tells the job in a journal from another one.

use std::path::Path;

use mr_coordinator::State;
use mr_protocol::JobSpec;
use mr_store::{Journal, Lock};

use super::Options;
use super::plan::Draft;
use crate::RunError;

/// The journal, if the run has one, with the lock on it.
pub(super) fn open(options: &Options) -> Result<Option<(State, Lock)>, RunError> {
    let Some(path) = &options.state else {
        return Ok(None);
    };
    let lock = Journal::lock(path)?;
    Ok(Some((State::open(path)?, lock)))
}

/// Gives `earlier` back if the user asks for the same result from the same files.
pub(super) fn same_job(
    draft: &Draft,
    options: &Options,
    earlier: JobSpec,
) -> Result<JobSpec, RunError> {
    let changed = draft
        .inputs
        .iter()
        .zip(earlier.inputs.iter())
        .find(|(now, then)| now != then)
        .map(|(now, _)| now.name);
    let output = options.output.as_deref().unwrap_or(Path::new(""));
    let difference = if draft.code != earlier.code {
        format!(
            "other code or options ({}, from {})",
            earlier.code.name, earlier.code.version
        )
    } else if let Some(name) = changed {
        format!("other input: {} is new or has changed", name.display())
    } else if draft.inputs.len() != earlier.inputs.len() || draft.tags != earlier.tags {
        "other input files".into()
    } else if draft.side_files != earlier.side_files {
        "other side files".into()
    } else if !is_same_place(output, earlier.destination.location()) {
        format!("the output {}", earlier.destination.location().display())
    } else if draft.reading != earlier.reading
        || options.compress != earlier.naming.compression
        || options
            .reducers
            .is_some_and(|reducers| reducers != earlier.reducers)
        || (options.whole_files || options.split_size.is_some() || options.split_lines.is_some())
            && draft.splits != earlier.splits
    {
        "other options".into()
    } else {
        return Ok(earlier);
    };
    Err(RunError::OtherJob {
        state: options.state.clone().unwrap_or_default(),
        difference,
    })
}

/// Whether `typed` leads to `resolved`, which need not exist yet.
fn is_same_place(typed: &Path, resolved: &Path) -> bool {
    let by_parent = || {
        Some(
            std::path::absolute(typed)
                .ok()?
                .parent()?
                .canonicalize()
                .ok()?
                .join(typed.file_name()?),
        )
    };
    typed == resolved
        || typed
            .canonicalize()
            .ok()
            .or_else(by_parent)
            .is_some_and(|path| path == resolved)
}
