//! Lines of text, and what every format that is written in lines builds on.

mod buffer;
mod cut;
mod line_ends;
mod numbers;
mod plain;
mod text;
mod transcode;

pub(crate) use buffer::{Buffer, Fault, MAX_ROW_BYTES, RowEnds};
pub(crate) use cut::{Cut, FindRow, LOOK_BEHIND_BYTES};
pub use line_ends::lines_with_ends;
pub(crate) use line_ends::{LineEnds, drop_returns};
pub use numbers::LineNumbers;
pub(crate) use plain::PlainLines;
pub(crate) use text::{Text, decoded_prefix, text_cuts};
