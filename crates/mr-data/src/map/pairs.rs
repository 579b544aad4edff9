//! Where a task's pairs end up.

use mr_job::Span;
use serde::Serialize;

use super::digest::EmittedDigest;
use crate::Error;

pub(crate) trait Pairs {
    /// Whether each key's values may be folded on the way.
    const COMBINES: bool = false;

    /// The digest of no pairs, if they may be folded.
    fn first_digest(&self) -> EmittedDigest {
        EmittedDigest::new(0, &[])
    }

    fn push<V: Serialize + ?Sized>(&mut self, key: Span<'_, [u8]>, value: &V) -> Result<(), Error>;
}
