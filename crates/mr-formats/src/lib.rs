//! The file formats that `mr` reads and writes. This crate knows neither jobs nor tasks.
//!
//! An [`InputSet`] is some files, what the user said about them and what their reader needs.
//! [`plan`] cuts it into [`Split`]s, and a [`SplitReader`] gives one split in [`Block`]s. Each format
//! is a folder that implements the trait `Format`, and `registry.rs` chooses among them.

mod block;
mod csv;
mod diagnose;
mod digits;
mod error;
mod feed;
mod files;
mod format;
mod input_set;
mod json;
mod lines;
mod options;
#[cfg(feature = "parquet")]
mod parquet;
mod partition;
mod read;
mod records;
mod registry;
mod rows;
mod sample;
mod shape;
mod source;
mod split;
mod spread;
mod survey;
mod table;
mod text;
mod write;

#[cfg(feature = "parquet")]
pub use arrow_array;
pub use block::{Block, Content};
pub use csv::{BareFields, Grid, GridColumn, GridField, quote_for_tsv};
pub use diagnose::{absent_column_warnings, find_damage};
pub use digits::Digits;
pub use error::{BadRecord, Fatal, NOT_UTF8, Position, ReadError};
pub use feed::{Feed, Needs};
pub use files::WholeFile;
pub use input_set::{FileInfo, FileList, InputSet};
pub use json::{nested_field, parse_json};
pub use lines::{LineNumbers, lines_with_ends};
pub use options::{Quotes, Reading};
pub use partition::append_folder_name;
pub use read::{BlockSource, Entry, READER_MEMORY, SplitReader};
pub use records::{Frame, RecordWriter};
pub use registry::reader_memory;
pub use rows::Rows;
pub use sample::SampleReader;
pub use shape::{ReadCheck, WriteCheck};
pub use source::{InMemory, Open, Stream, decompress, is_parquet, likely_text_len, pipe};
pub use split::{Piece, PieceKind, PlanError, Slots, Split, Splitting, plan};
pub use spread::spread;
pub use survey::{Extent, Outline, Survey};
pub use table::{
    Batch, Column, ColumnType, ExactNumbers, FieldKind, Row, ShortDecimal, TextColumn, TimeUnit,
    find_column, write_double, write_integer,
};
pub use text::{Span, lines, words};
pub use write::{
    Compression, Files, HEADER_FOLDER, OutputFormat, PlainWriter, RowBuilder, SKIPPED_FOLDER, Sink,
    TableWriter, Writing, write_json, write_text,
};
