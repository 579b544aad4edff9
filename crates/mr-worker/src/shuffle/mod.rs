//! Moves partitions from the workers that hold them to the tasks that read them.

mod fetch;
mod serve;

pub(crate) use fetch::{Fetcher, Holders};
pub(crate) use serve::{serve, serve_fetches};
