//! What `map` reads.

mod batch;
mod inputs;
mod piece;

pub use inputs::{Inputs, Source};
pub use piece::Input;
