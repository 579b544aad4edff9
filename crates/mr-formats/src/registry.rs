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
use crate::source::{foreign_format, is_parquet};

/// The format in which a file gives this feed. `head` is the start of its decompressed contents,
/// and is empty while splits are planned.
pub(crate) fn choose(feed: Feed, name: &str, head: &[u8]) -> io::Result<&'static dyn Format> {
    let text_format: &dyn Format = match feed {
        Feed::Files | Feed::RawFiles => return Ok(&WholeFiles),
        Feed::Records => return Ok(&TypedRecords),
        Feed::JsonLines | Feed::Piped { .. } | Feed::Table { .. } if is_parquet(name, head) => {
            return parquet(feed);
        }
        Feed::Lines | Feed::Blocks => &PlainLines,
        Feed::JsonLines => &WithFolderColumns(&PlainLines),
        Feed::Piped { .. } => &WithFolderColumns(&PipedTable),
        Feed::Table { .. } if is_json_lines(name, head) => &WithFolderColumns(&JsonTable),
        Feed::Table { .. } => &WithFolderColumns(&DelimitedTable),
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

#[cfg(feature = "parquet")]
fn parquet(feed: Feed) -> io::Result<&'static dyn Format> {
    use crate::parquet::{AsLines, Parquet};
    Ok(match feed {
        Feed::Table { .. } => &WithFolderColumns(&Parquet),
        _ => &AsLines(&WithFolderColumns(&Parquet)),
    })
}

#[cfg(not(feature = "parquet"))]
fn parquet(_: Feed) -> io::Result<&'static dyn Format> {
    Err(invalid(
        "it is Parquet, and this program was built without mr's feature `parquet`",
    ))
}
