//! The data path of `mr`. It is synchronous, and knows neither the network nor the scheduler.
//!
//! A map task reads its [`Split`] in blocks, combines the pairs that the job emits, and scatters
//! them by partition into one [`Body`]. A reduce task takes its partition's chunks from every body,
//! combines and sorts them, spills runs if they exceed its memory, and merges those for the job.
//! [`Runner`] is both of these for one job, with the job's types erased.

mod body;
mod combine;
mod decode_first;
mod error;
mod in_memory;
mod key;
mod map;
mod memory;
mod read;
mod reduce;
mod runner;

pub use body::{Body, Checker, Extent, Reader, Scratch};
pub use decode_first::files_to_decode;
pub use error::Error;
pub use in_memory::run_in_memory;
pub use memory::{Pool, Share};
pub use mr_formats as formats;
pub use mr_formats::{Compression, Open, Piece, Reading, Split, decompress};
pub use reduce::Shuffle;
pub use runner::{Runner, Shape, Task};
