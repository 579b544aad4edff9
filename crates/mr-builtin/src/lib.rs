//! The built-in jobs of `mr`. They use the public API of jobs and flows alone, so they double as examples.

/// A built-in job's version. It names the job too, since a program may add it under any name.
macro_rules! release {
    ($job:literal) => {
        concat!($job, " of mr ", env!("CARGO_PKG_VERSION"))
    };
}

mod grep;
mod group;
mod index;
mod join;
mod sort;
mod table;
mod wc;

pub use grep::{Grep, GrepOptions};
pub use group::{Aggregate, Aggregates, GroupOptions, GroupPlan, Sum, SumOptions};
pub use index::Index;
pub use join::{How, JoinOptions, JoinPlan};
pub use sort::{Sort, SortOptions, SortPlan};
pub use wc::WordCount;
