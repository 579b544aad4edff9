//! Where output goes.

mod compression;
mod sink;

pub use compression::Compression;
pub use sink::{Files, Sink};
