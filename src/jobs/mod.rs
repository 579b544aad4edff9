//! The built-in jobs. They use the public API alone, so they double as examples.

/// A built-in job's version. It names the job too, since a program may add it under any name.
macro_rules! release {
    ($job:literal) => {
        concat!($job, " of mr ", env!("CARGO_PKG_VERSION"))
    };
}

mod grep;
mod index;
mod sort;
pub(crate) mod stream;
mod sum;
mod wc;

use std::borrow::Cow;

pub use grep::{Grep, GrepOptions};
pub use index::Index;
pub use sort::Sort;
pub use stream::{ShellCommand, Stream, StreamOptions};
pub use sum::{Sum, SumOptions};
pub use wc::WordCount;

use crate::App;

pub(crate) fn builtin() -> App {
    App::new()
        .job("wc", WordCount)
        .about("Count how often each word occurs")
        .example(
            "Count the words of every file in a folder",
            "books/ -o counts",
        )
        .example(
            "Print the ten most common words",
            "books/ -o - | sort -k2nr | head",
        )
        .job("index", Index)
        .about("List the files in which each word occurs")
        .example(
            "Index the files that match a pattern",
            "'books/*.txt' -o index",
        )
        .job("sort", Sort)
        .about("Sort lines in byte order, across the output files in name order")
        .example(
            "Sort a large file into one, in 1 GiB of memory",
            "big.txt -o sorted --reducers 1 --memory 1G",
        )
        .job_with("grep", Grep::new)
        .example(
            "Search compressed logs in either case",
            "-i 'timeout|refused' 'logs/*.gz' -o -",
        )
        .job_with("sum", Sum::new)
        .example(
            "Add up column 3 for each value of column 1",
            "--key 1 --value 3 visits.tsv -o totals",
        )
        .example(
            "Name the columns by the header",
            "--key country --value amount sales.csv -o -",
        )
        .job_with("stream", Stream::new)
        .example(
            "Count each value of the first column",
            "--mapper 'cut -f1' --reducer 'uniq -c' logs/ -o -",
        )
        .example(
            "Run your own scripts",
            "--mapper ./map.py --reducer ./reduce.py logs/ -o out",
        )
}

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
