//! What a worker and an executor's process say to each other.
//!
//! On the first stream that the worker opens it greets and sends [`LoadJob`], which is answered with a
//! `Result<(), String>`. On each further one it sends one [`RunAttempt`] after another, each answered with
//! [`AttemptNews`] messages. It stops an attempt by closing its half of that stream.
//!
//! On a stream that the process opens it names a [`Peer`](crate::peers::Peer), is answered with a
//! `Result<(), String>`, and from then on talks to that peer.

use std::ffi::OsString;

use mr_core::Progress;
use mr_protocol::PackedOrder;
use serde::{Deserialize, Serialize};

use super::threads::JobFiles;
use crate::attempt::{AttemptError, AttemptOutput};

/// The environment variable that tells a program to be an executor.
pub(super) const MARK: &str = "MR_EXECUTOR";
/// The arguments of an executor. A program that job code starts inherits the mark, but not these.
pub(super) const ARGUMENTS: [&str; 2] = ["mr", "execute"];

#[derive(Serialize, Deserialize)]
pub(super) struct LoadJob {
    pub(super) encoded_spec: Vec<u8>,
    pub(super) files: JobFiles,
    /// A folder for sorted runs, which the worker removes however the process ends.
    pub(super) scratch: OsString,
}

#[derive(Serialize, Deserialize)]
pub(super) struct RunAttempt {
    /// The scheduler's `Assign`.
    pub(super) order: PackedOrder,
    pub(super) memory: usize,
}

#[derive(Serialize, Deserialize)]
pub(super) enum AttemptNews {
    Progress(Progress),
    /// The next payload is a chunk of this partition.
    Chunk(u32),
    Ended(Result<AttemptOutput, AttemptError>),
}
