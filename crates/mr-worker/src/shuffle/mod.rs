//! Moving partitions from the workers that hold them to reducers.

mod fetch;
mod serve;

pub(crate) use fetch::{FetchFailed, Fetcher};
pub(crate) use serve::serve;
