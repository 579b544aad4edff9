//! The scheduler alone, through its public API and on made-up time.

mod admission;
mod cluster;
mod copies;
mod cuts;
mod failures;
mod format1;
mod jobs;
mod lineage;
mod planning;
mod recovery;
mod rejections;
mod resuming;
mod shuffle;
mod stories;
mod timing;
