//! Typed records, which one job writes and the next reads. `docs/formats.md` gives their layout.

mod frame;
mod layout;
mod reader;
mod writer;

pub use frame::Frame;
pub(crate) use layout::is_typed;
pub(crate) use reader::TypedRecords;
pub use writer::RecordWriter;
