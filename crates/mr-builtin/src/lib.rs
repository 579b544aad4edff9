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

use std::borrow::Cow;

pub use grep::{Grep, GrepOptions};
pub use index::Index;
pub use sort::Sort;
pub use sum::{Sum, SumOptions};
pub use wc::WordCount;

/// Writes a tab or a line end within a field as `\t`, `\n` or `\r`, so that it reads back as one field.
#[inline]
fn escape(field: &[u8]) -> Cow<'_, [u8]> {
    let is_plain = |bytes: &[u8]| {
        bytes
            .iter()
            .fold(true, |plain, &byte| plain & (byte > b'\r'))
    };
    // Two looks of fixed size spare most keys a loop whose end is hard to predict.
    if match (field.first_chunk::<8>(), field.last_chunk::<8>()) {
        (Some(first), Some(last)) if field.len() <= 16 => is_plain(first) & is_plain(last),
        _ => is_plain(field),
    } {
        return field.into();
    }
    let escaped = field.iter().flat_map(|byte| match byte {
        b'\t' => b"\\t",
        b'\n' => b"\\n",
        b'\r' => b"\\r",
        byte => std::slice::from_ref(byte),
    });
    escaped.copied().collect()
}
