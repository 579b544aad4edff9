//! Running a job in a unit test.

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
    mr_data::run_in_memory(job, input.as_ref()).map_err(|error| {
        let message = error.to_string();
        RunError::Job {
            cause: mr_core::JobError::Aborted(message.clone()).into(),
            message,
        }
    })
}
