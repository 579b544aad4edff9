//! JSON Lines.

use anyhow::Result;
use serde::Deserialize;

/// One line of JSON as a serde type, which may borrow from it.
#[inline]
pub fn parse_json<'a, T: Deserialize<'a>>(line: &'a str) -> Result<T> {
    Ok(serde_json::from_str(line)?)
}
