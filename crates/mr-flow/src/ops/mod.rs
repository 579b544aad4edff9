//! The operators that end a stage.

mod broadcast;
mod cache;
mod group;
mod join;
mod reduce;
mod select;
mod sort;
mod write;

pub use group::Group;
pub use write::Ending;
