//! The encoding of all that is journalled: a byte for the format, and then MessagePack with the names
//! of fields. A field that is added with a default therefore needs no new format.

use serde::{Deserialize, Serialize};

/// The journal's format. Raise it only with a migration from this one.
pub const FORMAT: u8 = 2;

/// Encodes a value for the journal.
pub fn encode(value: &impl Serialize) -> Vec<u8> {
    let mut bytes = vec![FORMAT];
    rmp_serde::encode::write_named(&mut bytes, value).expect("journalled values are plain data");
    bytes
}

/// Decodes a value, unless another format or a newer version wrote it.
pub fn decode<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Option<T> {
    rmp_serde::from_slice(bytes.strip_prefix(&[FORMAT])?).ok()
}
