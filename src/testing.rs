//! Running a job or a flow in a unit test.

use std::sync::Arc;

use mr_data::{InMemoryFile, InMemoryRun, Runner};
use mr_flow::{Ending, Flow, Pipeline};
use mr_job::Job;

use crate::RunError;

/// Runs a job on `input`, in memory and on this thread, and gives its text output.
///
/// There is one map task and at most one reducer. The input's name is `input.csv` if its first
/// line has a comma and no tab, and `input.txt` otherwise. [`Job::setup`] is not called.
///
/// ```
/// assert_eq!(mr::test(mr::jobs::WordCount, "b a b")?, "a 1\nb 2\n");
/// # Ok::<(), mr::RunError>(())
/// ```
pub fn test(job: impl Job, input: impl AsRef<[u8]>) -> Result<String, RunError> {
    let run = InMemoryRun::new(vec![InMemoryFile::new("", input.as_ref())]);
    run.run(&job).map_err(failed)
}

/// Runs a flow on `input` as [`test()`] runs a job. Its side data is loaded from the current folder.
///
/// ```
/// let longest = mr::test_flow(|flow| flow.lines().top(1, |line| line.len()).write_lines(), "a\nccc\nbb\n")?;
/// assert_eq!(longest, "ccc\n");
/// # Ok::<(), mr::RunError>(())
/// ```
pub fn test_flow(
    build: impl for<'a> FnOnce(Flow<'a>) -> Ending<'a>,
    input: impl AsRef<[u8]>,
) -> Result<String, RunError> {
    test_flow_on(build, &[("", input)])
}

/// The same for a flow whose inputs have [names](Flow::input), given each name with its contents.
pub fn test_flow_on(
    build: impl for<'a> FnOnce(Flow<'a>) -> Ending<'a>,
    inputs: &[(&str, impl AsRef<[u8]>)],
) -> Result<String, RunError> {
    let pipeline = Pipeline::new(|flow| Ok(build(flow))).map_err(failed)?;
    let pipeline = Arc::new(pipeline).prepare(".".as_ref()).map_err(failed)?;
    for source in pipeline.shape().sources {
        if !inputs.iter().any(|(name, _)| source.reads(name)) {
            let name = source.tag.unwrap_or_default();
            return Err(RunError::Usage(format!(
                "the flow reads the input {name:?}, and the test gives none"
            )));
        }
    }
    let files = inputs
        .iter()
        .map(|(name, bytes)| InMemoryFile::new(name, bytes.as_ref()));
    InMemoryRun::new(files.collect())
        .run(&*pipeline)
        .map_err(failed)
}

fn failed(error: impl ToString) -> RunError {
    let message = error.to_string();
    RunError::Job {
        cause: mr_core::JobError::Aborted(message.clone()).into(),
        message,
    }
}
