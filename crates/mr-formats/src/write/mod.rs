//! Output. Each format implements the trait `Encoder`, and `table.rs` chooses among them.

mod compression;
pub(crate) mod encoder;
mod files;
mod folders;
pub(crate) mod options;
mod row;
mod serialize_row;
mod serialize_value;
mod sink;
mod table;
mod writer;

pub use compression::Compression;
pub use files::Files;
pub use options::{HEADER_FOLDER, OutputFormat, SKIPPED_FOLDER, Writing};
pub use row::RowBuilder;
pub use serialize_value::{write_json, write_text};
pub use sink::Sink;
pub use writer::{PlainWriter, TableWriter};
