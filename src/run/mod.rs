//! Running one job: planning it, starting what runs it, and waiting for its end.

mod advice;
mod builder;
mod checkpoint;
mod collect;
mod follow;
mod hosted;
mod leftovers;
mod options;
mod plan;
mod processes;
mod resume;
mod shaping;
mod side_files;
mod splits;
mod spool;
mod started;
mod submitted;
mod summary;

pub use builder::Run;
pub use checkpoint::Checkpoint;
pub use collect::Collected;
pub use hosted::{Attended, HostedOptions};
pub(crate) use options::Options;
#[cfg(feature = "hadoop")]
pub(crate) use options::OutputNames;
pub(crate) use splits::input_set;
pub(crate) use started::Started;
pub use submitted::Submitted;
pub use summary::Summary;
