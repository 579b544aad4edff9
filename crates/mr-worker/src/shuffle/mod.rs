//! Moves partitions from the workers that hold them to the tasks that read them.

#[cfg_attr(not(feature = "zstd"), path = "no_compression.rs")]
mod compression;
mod download;
mod fetch;
mod link_meter;
mod serve;
mod signs_of_life;
#[cfg(test)]
mod tests;

pub(crate) use fetch::{Fetcher, Holders};
pub(crate) use serve::{serve, serve_fetches};
pub(crate) use signs_of_life::payload_or_sign_of_life;
