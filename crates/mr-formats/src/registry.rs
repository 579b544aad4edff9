//! Which format a file is read in.

use std::io;

use crate::csv::{DelimitedTable, PipedTable};
use crate::error::invalid;
use crate::feed::Feed;
use crate::files::WholeFiles;
use crate::format::Format;
use crate::lines::PlainLines;
use crate::records::{self, TypedRecords};
use crate::source::foreign_format;

/// The format in which a file gives this feed. `head` is the start of its decompressed contents,
/// and is empty while splits are planned.
pub(crate) fn choose(feed: Feed, name: &str, head: &[u8]) -> io::Result<&'static dyn Format> {
    let text_format: &dyn Format = match feed {
        Feed::Files | Feed::RawFiles => return Ok(&WholeFiles),
        Feed::Records => return Ok(&TypedRecords),
        Feed::Lines | Feed::JsonLines | Feed::Blocks => &PlainLines,
        Feed::Piped { .. } => &PipedTable,
        Feed::Table { .. } => &DelimitedTable,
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
