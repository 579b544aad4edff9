//! Every format, read through the public API from files in memory.

mod compressed;
mod files;
mod folders;
mod lines;
mod records;
mod round_trip;
mod tables;
