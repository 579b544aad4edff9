//! What people see of a scheduler's [`Status`](mr_core::Status). Nothing here changes a job.
//!
//! | For | Use |
//! | --- | --- |
//! | A running job on a terminal | [`Progress`] |
//! | What a job came to | [`Summary`] |
//! | A cluster, as JSON or as [`tables`] | [`Document`] |
//! | A browser or Prometheus | `web`, with the cargo feature of that name |

mod counter;
mod document;
mod error;
#[cfg(test)]
mod fixtures;
mod job;
mod progress;
mod stage;
mod summary;
mod tables;
pub mod terminal;
pub mod text;
mod timeline;
#[cfg(feature = "web")]
pub mod web;

pub use document::Document;
pub use error::Error;
pub use progress::Progress;
pub use summary::Summary;
pub use tables::{Detail, tables};
