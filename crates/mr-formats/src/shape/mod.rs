//! The shape of a serde type, which keeps bytes that one type wrote from being read as another.
//!
//! Postcard's bytes do not say what they are: the `u64` 7 reads as the `i64` -4. Serde cannot describe a
//! type either, so a shape is learned from the values that are written, and has holes where none
//! has shown it yet, as within a `None`.

mod borrowed;
mod decode;
mod name;
mod tree;
mod walk;

pub use borrowed::{ReadCheck, WriteCheck};
pub(crate) use decode::Verifier;
pub(crate) use name::short_name;
pub(crate) use tree::TypeShape;
pub(crate) use walk::{SignatureSet, signature};
