//! CSV and tab-separated files.

mod bare;
mod cut;
mod dialect;
mod fields;
mod grid;
mod heading;
mod layout;
mod quote;
mod reader;
mod row_ends;
mod scanner;
mod write;

pub use bare::BareFields;
pub(crate) use bare::are_bare;
pub(crate) use dialect::Dialect;
pub(crate) use fields::Fields;
pub use grid::{Grid, GridColumn, GridField};
pub(crate) use heading::header_names;
pub(crate) use layout::Layout;
pub(crate) use quote::append_field;
pub use quote::quote_for_tsv;
pub(crate) use reader::{DelimitedTable, PipedTable};
pub(crate) use write::{DelimitedEncoder, LineSplitter, write_tsv_row};
