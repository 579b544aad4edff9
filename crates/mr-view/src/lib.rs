//! What people see of a scheduler's [`Status`](mr_core::Status). Nothing here changes a job.
//!
//! | For | Use |
//! | --- | --- |
//! | A running job on a terminal | [`Progress`] |
//! | What a job came to | [`Summary`] |
//! | A cluster, as JSON or as [`tables`] | [`Document`] |
//! | A browser or Prometheus | `web`, with the cargo feature of that name |
//!
//! Every rule, and the words for every figure, are here once. The page's script places them, and adds
//! only its labels and how fresh they are. A figure that is partial, estimated or not kept says so
//! wherever it is shown.

mod counter;
mod document;
mod error;
mod facts;
#[cfg(test)]
mod fixtures;
mod freshness;
mod graph;
mod job;
mod notes;
mod progress;
mod skew;
mod stage;
mod stage_lines;
mod stage_timer;
mod summary;
mod tables;
pub mod terminal;
pub mod text;
mod timeline;
#[cfg(feature = "web")]
pub mod web;

pub use document::Document;
pub use error::Error;
pub use progress::{Allowed, Progress};
pub use summary::Summary;
pub use tables::{Detail, tables};
