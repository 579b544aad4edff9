//! Opens a job's input files.

use std::io::{self, Read};

use mr_store::InputList;

use super::relay::Relay;
use super::sight::Sight;

pub(crate) struct Inputs {
    list: InputList,
    is_direct: bool,
    relay: Relay,
}

impl Inputs {
    pub(crate) fn new(list: InputList, sight: Sight, relay: Relay) -> Self {
        Self {
            list,
            is_direct: sight.reads_inputs,
            relay,
        }
    }
}

impl mr_data::Open for Inputs {
    fn open(&self, file: usize, start: u64, until: u64) -> io::Result<Box<dyn Read + Send>> {
        let input = self
            .list
            .get(file)
            .expect("a split names only the job's files");
        // One file may be out of this worker's reach though its neighbours are not.
        if self.is_direct
            && let Ok(direct) = input.open(start, until)
        {
            return Ok(Box::new(direct));
        }
        Ok(Box::new(self.relay.read(file, start..input.len, until)))
    }

    fn is_remote(&self) -> bool {
        !self.is_direct || self.list.get(0).is_some_and(|input| !input.is_local())
    }
}
