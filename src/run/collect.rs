//! A job's records, brought into the program's memory. They travel as the output of `-o -` does.

use serde::de::DeserializeOwned;

use super::builder::Run;
use super::options::Options;
use super::started::FinishedRun;
use super::summary::Summary;
use crate::error::RunError;
use crate::records::read_records;

/// The most bytes that a job may write for `collect`.
pub(super) const MAX_BYTES: u64 = 256 << 20;

/// The records of a job, and what else it came to.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Collected<T> {
    /// The records, in the order in which an output folder would have them.
    pub items: Vec<T>,
    /// The run's counters and time. Its `output` is `-`.
    pub summary: Summary,
}

impl Run {
    /// Runs a job that writes with [`Output::record`](crate::Output::record), and gives its
    /// records. It takes neither [`output`](Self::output) nor [`state`](Self::state), and leaves no
    /// folder. The job fails as soon as its finished tasks have written more than 256 MiB.
    pub fn collect<T: DeserializeOwned>(self) -> Result<Vec<T>, RunError> {
        Ok(self.collect_with_summary()?.items)
    }

    /// Like [`collect`](Self::collect), with the run's [`Summary`].
    pub fn collect_with_summary<T: DeserializeOwned>(mut self) -> Result<Collected<T>, RunError> {
        self.app.work_if_asked();
        check(&self.options)?;
        self.options.is_collected = true;
        let FinishedRun { summary, spool } = self.output("-").run_to_end()?;
        let output = spool.output().expect("the output `-` is spooled");

        let mut items = Vec::new();
        read_records(output, |item| items.push(item)).map_err(|error| {
            // The files are about to go, so their folder would tell the user nothing.
            let reason = error
                .to_string()
                .replace(&format!("{}/", output.display()), "");
            RunError::Collect(reason)
        })?;
        Ok(Collected { items, summary })
    }
}

fn check(options: &Options) -> Result<(), RunError> {
    let conflict = if options.output.is_some() {
        "`output`"
    } else if options.state.is_some() {
        "`state`"
    } else if options.writing.table_format().is_some() {
        "`format`, `output_columns` or `partition_by`"
    } else {
        return Ok(());
    };
    Err(RunError::Usage(format!(
        "`collect` keeps no files, so it does not go with {conflict}; leave that out, or `run` the \
         job with an `output` and read that folder"
    )))
}
