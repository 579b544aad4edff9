//! Inputs, outputs and the journal of mr, on files or object storage.
//!
//! A path is local, or `s3://bucket/key` with the cargo feature `s3`. Every call blocks, so none
//! belongs on an async runtime's threads.
//!
//! - [`list`] turns paths into [`InputFile`]s, which read as they were listed or fail.
//! - A [`Destination`] stages what attempts write, and publishes the winners whole or not at all.
//! - A [`Journal`] is a durable log that also elects and fences its one writer.
//!
//! ```
//! use std::io;
//! use mr_store::Destination;
//!
//! let folder = tempfile::tempdir()?;
//! let (book, out) = (folder.path().join("book.txt"), folder.path().join("out"));
//! std::fs::write(&book, "call me Ishmael\n")?;
//!
//! let inputs = mr_store::list(&[book])?;
//! let destination = Destination::prepare(&out, 0x5eed, false, &inputs)?;
//!
//! let mut writer = destination.create(1, "mr-out-0")?;
//! io::copy(&mut inputs[0].open(8, inputs[0].len)?, &mut writer)?;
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
//! Settings come from the usual variables: `AWS_ACCESS_KEY_ID`, `AWS_SECRET_ACCESS_KEY`,
//! `AWS_SESSION_TOKEN`, `AWS_REGION`, `AWS_ENDPOINT_URL`, and those of web identity and container
//! roles. The cloud's metadata service is asked only if `AWS_METADATA_ENDPOINT` names it.

mod destination;
mod error;
mod files;
mod input;
mod journal;
mod listing;
mod lock;
mod part;
mod path_bytes;
mod pattern;
#[cfg(feature = "s3")]
mod s3;
mod store;

pub use destination::Destination;
pub use error::{Error, Result};
pub use input::{InputFile, InputReader, Version};
pub use journal::{BlobId, Blobs, Entry, Journal, Record, RecordError};
pub use listing::list;
pub use lock::Lock;
pub use part::{Part, PartWriter};
