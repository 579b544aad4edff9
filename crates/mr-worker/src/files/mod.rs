//! An attempt's way to the job's input and output: direct if this worker provably sees them, and
//! otherwise through the coordinator.

mod inputs;
mod outputs;
mod relay;
mod sight;

pub(crate) use inputs::JobInputs;
pub(crate) use outputs::AttemptFiles;
pub(crate) use relay::Relay;
pub(crate) use sight::Sight;
