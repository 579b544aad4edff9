//! Parquet, through the parquet crate's Arrow reader and writer.

mod arrays;
mod chunks;
mod footer;
mod lines;
mod projection;
mod reader;
mod render;
mod scalars;
mod types;

pub(crate) use reader::Parquet;
