//! Flows, in memory and as real runs.

mod joins;
mod mistakes;
mod operators;
mod random;
mod slow;
#[cfg(feature = "parquet")]
mod tpch;
