//! A fast, fault-tolerant MapReduce. Implement [`Job`], and hand it to an [`App`] to get the whole
//! `mr` command line, or to a [`Run`] to run it from your program.
//!
//! ```
//! use mr::{Emit, Input, Job, Output, Result, Values};
//!
//! /// Counts the words of each length.
//! struct Lengths;
//!
//! impl Job for Lengths {
//!     type Key = usize;
//!     type Value = u64;
//!     const COMBINE: Option<fn(&mut u64, u64)> = Some(|total, n| *total += n);
//!
//!     fn map(&self, line: Input<'_>, out: &mut impl Emit<Self>) -> Result<()> {
//!         mr::words(line.text()?).for_each(|word| out.emit(word.chars().count(), 1));
//!         Ok(())
//!     }
//!
//!     fn reduce(&self, length: &usize, counts: Values<'_, Self>, out: &mut Output) -> Result<()> {
//!         out.row((length, counts.sum::<u64>()))
//!     }
//! }
//!
//! assert_eq!(mr::test(Lengths, "to be or not")?, "2\t3\n3\t1\n");
//! # Ok::<(), mr::RunError>(())
//! ```

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
#[doc = include_str!("../docs/flows.md")]
#[doc = include_str!("../docs/jobs.md")]
#[doc = include_str!("../docs/tables.md")]
mod manual {}

mod app;
mod cli;
mod error;
#[cfg(feature = "builtin")]
pub mod jobs;
mod logging;
mod node;
mod records;
mod run;
mod service;
mod size;
mod testing;

pub use app::App;
pub use clap;
pub use error::RunError;
pub use mr_core::{JobId, JobStatus};
#[cfg(feature = "parquet")]
pub use mr_data::formats::arrow_array;
pub use mr_data::formats::{Compression, OutputFormat, Quotes};
pub use mr_derive::FlowKey;
pub use mr_flow::{Data, Ending, Flow, FlowKey, Pace, Steps};
pub use mr_job::{
    AsField, AsKey, BadRecord, BareFields, Batch, Cell, Cells, Column, ColumnType, Combine,
    Context, Emit, Error, ExactNumbers, Fatal, Feed, Field, FieldKind, FileInfo, FileList, Grid,
    GridColumn, GridField, Groups, Input, Inputs, Job, Key, Output, Partition, Result, Row,
    RowBuilder, Span, TaskInfo, TextColumn, TimeUnit, Values, anyhow, bail, ensure, lines,
    quote_for_tsv, words,
};
pub use node::Network;
pub use records::read_records;
pub use run::{Checkpoint, Collected, Run, Submitted, Summary};
pub use service::{Coordinator, Service, Worker};
pub use testing::{test, test_flow, test_flow_on};

/// How processes reach each other, for a program that chooses that itself.
pub mod transport {
    pub use mr_transport::{MemoryTransport, Secret, Transport};
    #[cfg(feature = "network")]
    pub use {
        mr_transport::{Identity, IdentityError, rustls},
        mr_transport_quic::QuicTransport,
        mr_transport_tcp::TcpTransport,
    };
}

/// What the Python package needs beyond the public API.
#[doc(hidden)]
pub mod hosted {
    pub use crate::app::Interpreter;
    pub use crate::run::{Attended, HostedOptions};
}

/// The types of flows that a program seldom has to name.
pub mod flow {
    pub use mr_data::formats::Needs;
    pub use mr_flow::{Group, Item, KeyReader, Next, OwnedItem, Side, Unchanged};
}
