//! Inputs, outputs and the journal of mr, on files or object storage.
//!
//! A path is local, or `s3://bucket/key` with the cargo feature `s3`. Every call blocks, so none
//! belongs on an async runtime's threads.
//!
//! - An [`InputList`] holds the [`InputFile`]s that paths stand for. Each reads as it was listed,
//!   or fails.
//! - A [`Destination`] stages what attempts write, and publishes the winners whole or not at all.
//! - A [`Journal`] is a durable log that also elects and fences its one writer.
//! - A [`ProcessFolder`] is a local folder that a later process removes if its maker is killed.
//!
//! ```
//! use std::io;
//! use mr_store::{Destination, InputList};
//!
//! let folder = tempfile::tempdir()?;
//! let book = folder.path().join("book.txt");
//! let out = folder.path().join("out");
//! std::fs::write(&book, "call me Ishmael\n")?;
//!
//! let inputs = InputList::of(&[book])?;
//! let destination = Destination::prepare(&out, 0x5eed, false, &inputs)?;
//!
//! let input = inputs.get(0).unwrap();
//! let mut writer = destination.create(1, "mr-out-0")?;
//! io::copy(&mut input.open(8, input.len)?, &mut writer)?;
//! let part = writer.finish()?;
//! assert!(!out.exists());
//!
//! destination.publish(&[part])?;
//! assert_eq!(std::fs::read_to_string(out.join("mr-out-0"))?, "Ishmael\n");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # Object storage
//!
//! Settings come from the usual `AWS_` variables, and then from the profile in `~/.aws`. With no
//! credentials in either, requests are unsigned, which suits a public bucket. The cloud's metadata
//! service is asked only if `AWS_METADATA_ENDPOINT` names it.

// Plain values.
mod destination;
mod error;
pub mod format1;
mod input;
mod input_list;
mod lock;
mod part;
mod path_bytes;
mod process_folder;

// The kinds of storage.
mod files;
#[cfg(feature = "s3")]
mod s3;
mod scheme;
mod store;

// What is written once, for every kind of storage.
mod hidden;
mod journal;
mod listing;
mod pattern;
mod publishing;
mod reading;

pub use destination::Destination;
pub use error::{Error, RecordError, Result};
pub use input::{InputFile, Version};
pub use input_list::InputList;
pub use journal::{BlobId, Blobs, Journal, Record, RecordData};
pub use listing::list;
pub use lock::Lock;
pub use part::Part;
pub use process_folder::{ProcessFolder, SCRATCH_PREFIX};
pub use publishing::PartWriter;
pub use reading::InputReader;
