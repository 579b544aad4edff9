//! Where a job's input is cut into map tasks.

use std::io;
use std::sync::Arc;

use mr_data::formats::{
    self, FileInfo, FileList, InputSet, Needs, Open, PlanError, Reading, Slots, Split, Splitting,
    Stream,
};
use mr_store::{InputFile, InputList};

use super::options::Options;
use crate::error::RunError;

pub(super) fn plan(
    inputs: &InputList,
    needs: &Needs,
    options: &Options,
    cores: u64,
) -> Result<Vec<Split>, RunError> {
    options.reading.check(needs).map_err(RunError::Usage)?;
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
    let inputs = input_set(inputs, options.reading.clone(), needs.clone());
    for warning in formats::absent_column_warnings(&inputs) {
        tracing::warn!("{warning}");
    }
    formats::plan(&inputs, splitting, slots).map_err(|error| match error {
        PlanError::Read(error) => error.into(),
        refusal => RunError::Usage(refusal.to_string()),
    })
}

/// Listed files, for this process to read.
pub(crate) fn input_set(inputs: &InputList, reading: Reading, needs: Needs) -> InputSet {
    let listed = Arc::new(Listed(inputs.clone()));
    InputSet {
        store: listed.clone(),
        files: FileList::new(inputs.len(), move |index| {
            let file = listed.file(index);
            FileInfo {
                name: file.name.to_string_lossy().into_owned(),
                tag: String::new(),
                len: file.len,
            }
        }),
        reading,
        needs,
    }
}

struct Listed(InputList);

impl Listed {
    fn file(&self, index: usize) -> InputFile {
        self.0
            .get(index)
            .expect("a split names only the job's files")
    }
}

impl Open for Listed {
    fn open(&self, file: usize, start: u64, until: u64) -> io::Result<Stream> {
        Ok(Box::new(self.file(file).open(start, until)?))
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
