//! Decodes the records of one frame.

use anyhow::Result;
use serde::Deserialize;

use crate::error::Fatal;
use crate::shape::{TypeShape, Verifier, short_name};

/// What is known of a block of typed records.
#[derive(Clone, Copy, Debug)]
pub struct Frame<'a> {
    /// The shape of their type, unless they are in format 1.
    pub(super) shape: Option<&'a TypeShape>,
    pub(super) count: u64,
    /// Whether they are all of the block's bytes, and not just its first.
    pub(super) is_whole: bool,
}

impl Frame<'_> {
    /// Calls `visit` on each record in the block's `bytes`. It fails before it gives a record of
    /// another shape than `T`'s.
    #[inline]
    pub fn for_each<'de, T: Deserialize<'de>>(
        self,
        bytes: &'de [u8],
        mut visit: impl FnMut(T) -> Result<()>,
    ) -> Result<()> {
        let mut rest = postcard::Deserializer::from_bytes(bytes);
        let mut left = self.count;
        if let Some(shape) = self.shape {
            let mut verifier = Verifier::new(shape);
            while left > 0 && !verifier.is_done() {
                visit(
                    verifier
                        .decode(shape, &mut rest)
                        .map_err(|_| self.other_type::<T>())?,
                )?;
                left -= 1;
            }
        }
        for _ in 0..left {
            visit(T::deserialize(&mut rest).map_err(|_| self.other_type::<T>())?)?;
        }
        if self.is_whole && !matches!(rest.finalize(), Ok([])) {
            return Err(self.other_type::<T>().into());
        }
        Ok(())
    }

    #[cold]
    fn other_type<T>(self) -> Fatal {
        let wanted = short_name::<T>();
        Fatal(match self.shape {
            Some(written) => {
                format!("its records were written as `{written}`, and are not of type `{wanted}`")
            }
            None => format!("its records are not of type `{wanted}`"),
        })
    }
}
