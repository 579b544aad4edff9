//! Any program as mapper, combiner and reducer, with lines on its standard input and output.
//!
//! [`Stream`] is the job, and a [`LineFormat`] says what its lines mean. Each attempt gets a working
//! folder of its own (`folder`) and runs its commands there (`script`, `process`).

mod combiner;
mod failure;
mod fields;
mod fingerprints;
mod folder;
mod format;
mod group;
mod job;
mod key_counts;
mod mentions;
mod offspring;
mod options;
mod pipeline;
mod process;
mod script;
pub mod sort_key;
mod stderr;
mod workplace;

pub use format::{Filter, LineFormat, Role};
pub use job::Stream;
pub use options::{FieldOrder, ShellCommand, StreamOptions};
pub use stderr::SUBTRACTED_SUFFIX;
