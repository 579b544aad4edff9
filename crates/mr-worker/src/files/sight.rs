//! Which of a job's files a worker can use directly.

use mr_protocol::JobSpec;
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

    pub(crate) fn is_direct(self) -> bool {
        self.reads_inputs && self.writes_output
    }
}
