//! Which of a job's files a worker can use directly.

use mr_protocol::JobSpec;
use mr_store::InputList;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Sight {
    pub(crate) reads_inputs: bool,
    pub(crate) writes_output: bool,
}

impl Sight {
    /// It blocks.
    pub(crate) fn of(spec: &JobSpec) -> Self {
        Self {
            reads_inputs: spec.inputs.is_visible(),
            writes_output: spec.destination.is_writable(),
        }
    }

    /// Whether opening an input takes a round trip over a network.
    pub(crate) fn has_remote_inputs(self, inputs: &InputList) -> bool {
        !self.reads_inputs || inputs.get(0).is_some_and(|input| !input.is_local())
    }

    pub(crate) fn is_direct(self) -> bool {
        self.reads_inputs && self.writes_output
    }
}
