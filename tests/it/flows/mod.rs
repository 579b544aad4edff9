//! Flows, in memory and as real runs.

mod joins;
mod mistakes;
mod operators;
mod random;
#[cfg(feature = "parquet")]
mod tpch;
