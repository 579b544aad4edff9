//! Opens a job's input files.

use std::io::{self, Read};

use mr_store::InputList;

use super::relay::Relay;
use super::sight::Sight;

pub(crate) struct JobInputs {
    list: InputList,
    sight: Sight,
    relay: Relay,
}

impl JobInputs {
    pub(crate) fn new(list: InputList, sight: Sight, relay: Relay) -> Self {
        Self { list, sight, relay }
    }
}

impl mr_data::Open for JobInputs {
    fn open(&self, file: usize, start: u64, until: u64) -> io::Result<Box<dyn Read + Send>> {
        let input = self
            .list
            .get(file)
            .expect("a split names only the job's files");
        // One file may be out of this worker's reach though its neighbours are not.
        if self.sight.reads_inputs
            && let Ok(direct) = input.open(start, until)
        {
            return Ok(Box::new(direct));
        }
        Ok(Box::new(self.relay.read(file, start..input.len, until)))
    }

    fn is_remote(&self) -> bool {
        self.sight.has_remote_inputs(&self.list)
    }
}
