//! What the author of an `mr` job implements, and what the job's code is handed.
//!
//! ```
//! use mr_job::{Emit, Input, Job, Output, Result, Values, words};
//!
//! struct WordCount;
//!
//! impl Job for WordCount {
//!     type Key = str;
//!     type Value = u64;
//!     const COMBINE: Option<fn(&mut u64, u64)> = Some(|total, n| *total += n);
//!
//!     fn map(&self, input: Input<'_>, out: &mut impl Emit<Self>) -> Result<()> {
//!         words(input.text()?).for_each(|word| out.emit(word, 1));
//!         Ok(())
//!     }
//!
//!     fn reduce(&self, word: &str, counts: Values<'_, Self>, out: &mut Output) -> Result<()> {
//!         out.row((word, counts.sum::<u64>()))
//!     }
//! }
//! ```

mod context;
mod cursor;
mod decoder;
mod error;
mod gate;
mod groups;
mod heaviest;
mod input;
mod job;
mod key;
mod output;
mod record;
mod short_text;

pub use anyhow::{Error, Result, anyhow, bail, ensure};
pub use context::{Context, TaskInfo};
pub use groups::{Groups, Values};
pub use input::{Input, Inputs};
pub use job::{Combine, Emit, Job, Partition};
pub use key::{AsField, AsKey, Field, Key};
pub use mr_formats::{
    BadRecord, Fatal, Feed, FileInfo, FileList, Row, Span, lines, quote_for_tsv, words,
};
pub use mr_formats::{
    BareFields, Batch, Column, ColumnType, ExactNumbers, FieldKind, Grid, GridColumn, GridField,
    RowBuilder, TextColumn, TimeUnit,
};
pub use output::{Cell, Cells, Output};

/// The other side of the job API: what an engine needs to feed a job. Jobs never use it.
pub mod engine {
    pub use mr_formats::{Files, Sink};

    pub use crate::context::{AttemptControl, Stopped, counter};
    pub use crate::cursor::{Blocks, Cursor, Grouping};
    pub use crate::decoder::{decode_value, undecodable};
    pub use crate::error::{Located, Place, Skipped, is_bad_record};
    pub use crate::gate::{Gate, Left, Pace, Verdict};
    pub use crate::groups::group_of;
    pub use crate::heaviest::HeaviestKey;
    pub use crate::input::Source;
    pub use crate::output::Unwritten;
    pub use crate::record::{Record, Records};
    pub use crate::short_text::as_text;
}
