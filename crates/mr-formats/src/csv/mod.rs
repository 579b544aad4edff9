//! CSV and tab-separated files.

mod cut;
mod dialect;
mod fields;
mod heading;
mod layout;
mod reader;
mod row_ends;
mod scanner;
mod write;

pub use dialect::quote_for_tsv;
pub(crate) use layout::Layout;
pub(crate) use reader::{DelimitedTable, PipedTable};
pub(crate) use write::{DelimitedEncoder, LineSplitter, write_tsv_row};
