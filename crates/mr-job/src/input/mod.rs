//! What `map` reads.

mod inputs;
mod piece;

pub use inputs::{Inputs, Source};
pub use piece::Input;
