//! The data path of `mr`. It is synchronous, and knows neither the network nor the scheduler.
//!
//! A [`Runner`] is a job's code, which runs one [`Task`] of one stage at a time. A task that shuffles
//! combines the pairs that it emits and scatters them by partition into one [`Body`]. A task of the
//! next stage takes a partition's chunks from every body, combines and sorts them, spills runs if
//! they exceed its memory, and merges those for the job.

mod body;
mod combine;
mod decode_first;
mod error;
mod in_memory;
mod job_code;
mod job_runner;
mod key;
mod map;
mod memory;
mod read;
mod reduce;
mod shuffle;
mod task;

pub use body::{Body, BodyPlace, BodyReader, BodyWriter, Checker, Extent};
pub use error::Error;
pub use in_memory::run_in_memory;
pub use job_runner::{MAP_STAGE, REDUCE_STAGE, SAMPLE_STAGE};
pub use map::ShuffleWriter;
pub use memory::Pool;
pub use mr_formats as formats;
pub use mr_formats::{Compression, Open, Piece, Reading, Split, decompress};
pub use reduce::SortedPartition;
pub use shuffle::{Chunk, Chunks, Downstream, PartitionReader, Upstream};
pub use task::{OutputFiles, Runner, Shape, Task, TaskOutput};
