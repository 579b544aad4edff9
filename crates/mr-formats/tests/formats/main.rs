//! Every format, read through the public API from files in memory.

mod compressed;
mod files;
mod lines;
mod records;
mod tables;
