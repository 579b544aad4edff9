//! The scheduler alone, through its public API and on made-up time.

mod cluster;
mod failures;
mod jobs;
mod recovery;
mod shuffle;
mod stories;
mod timing;
