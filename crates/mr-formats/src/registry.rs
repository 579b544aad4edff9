//! Which format a file is read in.

use std::io;

use crate::csv::{DelimitedTable, PipedTable};
use crate::error::invalid;
use crate::feed::Feed;
use crate::files::WholeFiles;
use crate::format::Format;
use crate::json::{JsonTable, is_json_lines};
use crate::lines::PlainLines;
use crate::partition::WithFolderColumns;
use crate::records::{self, TypedRecords};
use crate::source::foreign_format;

/// The format in which a file gives this feed. `head` is the start of its decompressed contents,
/// and is empty while splits are planned.
pub(crate) fn choose(feed: Feed, name: &str, head: &[u8]) -> io::Result<&'static dyn Format> {
    let text_format: &dyn Format = match feed {
        Feed::Files | Feed::RawFiles => return Ok(&WholeFiles),
        Feed::Records => return Ok(&TypedRecords),
        Feed::JsonLines | Feed::Piped { .. } | Feed::Table { .. } if is_parquet(name, head) => {
            return parquet();
        }
        Feed::Lines | Feed::JsonLines | Feed::Blocks => &PlainLines,
        Feed::Piped { .. } => &PipedTable,
        Feed::Table { .. } if is_json_lines(name, head) => &JsonTable,
        Feed::Table { header: true } => &WithFolderColumns(&DelimitedTable),
        Feed::Table { header: false } => &DelimitedTable,
    };
    if records::is_typed(head) {
        return Err(invalid(
            "it holds a job's typed records, and this job reads text",
        ));
    }
    if let Some(format) = foreign_format(name, head) {
        return Err(invalid(format!(
            "it is {format}, and this job reads text; unpack or export it first"
        )));
    }
    Ok(text_format)
}

/// The bytes that the reader of a file with this name holds beyond
/// [`READER_MEMORY`](crate::READER_MEMORY), if its pages have the usual sizes.
pub fn reader_memory(name: &str) -> usize {
    #[cfg(feature = "parquet")]
    let pages = crate::parquet::PAGES_MEMORY;
    #[cfg(not(feature = "parquet"))]
    let pages = 0;
    if is_parquet(name, &[]) { pages } else { 0 }
}

/// A name counts too, so that a file that was emptied or damaged is not read as text.
pub(crate) fn is_parquet(name: &str, head: &[u8]) -> bool {
    // A byte of Thrift follows the mark, whereas a line of text may start with `PAR1`.
    let has_mark = matches!(head, [b'P', b'A', b'R', b'1', 0x15, ..]);
    has_mark || name.to_lowercase().ends_with(".parquet")
}

#[cfg(feature = "parquet")]
fn parquet() -> io::Result<&'static dyn Format> {
    Ok(&crate::parquet::Parquet)
}

#[cfg(not(feature = "parquet"))]
fn parquet() -> io::Result<&'static dyn Format> {
    Err(invalid(
        "it is Parquet, and this program was built without mr's feature `parquet`",
    ))
}
