//! Where a job's input is cut into map tasks.

use std::io;
use std::sync::Arc;

use mr_data::formats::{self, InputSet, Needs, Open, PlanError, Reading, Slots, Splitting, Stream};
use mr_data::{InputSource, Splits};
use mr_store::InputList;

use super::options::Options;
use crate::error::RunError;

/// The splits of each source. `tags` has the tag of each path that `inputs` were listed from.
pub(super) fn plan(
    inputs: &InputList,
    tags: &[String],
    sources: &[InputSource],
    options: &Options,
    cores: u64,
) -> Result<Splits, RunError> {
    let mut reading = options.reading.clone();
    reading.check_values().map_err(RunError::Usage)?;
    if options.python.is_some() {
        // Python sets items aside wherever they fail, so any source will do for that.
        reading.skip_bad = 0;
    }
    check_reading(&reading, sources)?;
    let splitting = if options.whole_files {
        Splitting::WholeFiles
    } else if let Some(lines) = options.split_lines {
        Splitting::Lines(lines)
    } else if let Some(bytes) = options.split_size {
        Splitting::Size(bytes as u64)
    } else {
        options.splitting
    };
    let slots = Slots {
        count: cores,
        can_decode_first: true,
    };
    let mut arguments = Vec::with_capacity(inputs.len());
    inputs.for_each(|file| arguments.push(file.argument));
    let mut splits = Vec::new();
    for source in sources {
        let files = (0..inputs.len()).filter(|&file| source.reads(&tags[arguments[file]]));
        let files: Vec<usize> = files.collect();
        let inputs = input_set(inputs, options.reading.clone(), source.needs.clone());
        for warning in formats::absent_column_warnings(&inputs, &files) {
            tracing::warn!("{warning}");
        }
        match formats::plan(&inputs, files.iter().copied(), splitting, slots) {
            Ok(planned) => splits.push(planned),
            Err(PlanError::Read(error)) => return Err(error.into()),
            Err(refusal) => return Err(RunError::Usage(refusal.to_string())),
        }
    }
    Ok(splits.into())
}

/// The options of reading hold for every source, and must suit at least one.
fn check_reading(reading: &Reading, sources: &[InputSource]) -> Result<(), RunError> {
    let mut checks = sources.iter().map(|source| reading.check(&source.needs));
    match checks.next() {
        Some(Err(refusal)) if checks.all(|check| check.is_err()) => Err(RunError::Usage(refusal)),
        _ => Ok(()),
    }
}

/// Listed files, for this process to read.
pub(crate) fn input_set(inputs: &InputList, reading: Reading, needs: Needs) -> InputSet {
    InputSet {
        store: Arc::new(Listed(inputs.clone())),
        files: mr_protocol::file_list(inputs, &[]),
        reading,
        needs,
    }
}

struct Listed(InputList);

impl Open for Listed {
    fn open(&self, file: usize, start: u64, until: u64) -> io::Result<Stream> {
        let input = self
            .0
            .get(file)
            .expect("a split names only the job's files");
        Ok(Box::new(input.open(start, until)?))
    }
}

impl From<formats::ReadError> for RunError {
    fn from(error: formats::ReadError) -> Self {
        Self::System {
            action: format!("read {}", error.name),
            cause: error.source,
        }
    }
}
