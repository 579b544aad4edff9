//! The built-in jobs of `mr`. They use the public job API alone, so they double as examples.

/// A built-in job's version. It names the job too, since a program may add it under any name.
macro_rules! release {
    ($job:literal) => {
        concat!($job, " of mr ", env!("CARGO_PKG_VERSION"))
    };
}

mod grep;
mod index;
mod sort;
mod sum;
mod wc;

pub use grep::{Grep, GrepOptions};
pub use index::Index;
pub use sort::Sort;
pub use sum::{Sum, SumOptions};
pub use wc::WordCount;
