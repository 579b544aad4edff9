//! Checks the borrowed forms in which a job may write and read its values, such as `&str` for `String`.
//!
//! A form of another shape is converted if that loses nothing, as from the `i32` that `&1` is to a
//! `u64`. That is slow, but it is right.

use std::any::type_name;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::decode::{Bytes, Verifier};
use super::name::short_name;
use super::tree::TypeShape;
use super::walk::{SignatureSet, signature};
use crate::error::Fatal;

/// Checks values that are written in the place of one owned type.
#[derive(Debug, Default)]
pub struct WriteCheck {
    same: SignatureSet,
}

impl WriteCheck {
    /// Gives nothing if `value` encodes as an `Owned` does, and otherwise the `Owned` that it stands for.
    #[inline(always)]
    pub fn convert<Owned: DeserializeOwned, V: Serialize + ?Sized>(
        &mut self,
        value: &V,
    ) -> Result<Option<Owned>, Fatal> {
        let signature = signature(value);
        if self.same.contains(signature) {
            return Ok(None);
        }
        self.convert_new(value, signature)
    }

    #[cold]
    fn convert_new<Owned: DeserializeOwned, V: Serialize + ?Sized>(
        &mut self,
        value: &V,
        signature: u64,
    ) -> Result<Option<Owned>, Fatal> {
        let mut shape = TypeShape::default();
        if shape.learn(value).is_ok()
            && let Ok(encoded) = postcard::to_stdvec(value)
        {
            let mut verifier = Verifier::new(&shape);
            if decode_whole::<Owned>(&mut verifier, &shape, &encoded).is_some()
                && verifier.agrees_with_postcard()
            {
                self.same.insert(signature);
                return Ok(None);
            }
        }
        convert(value)
            .map(Some)
            .ok_or_else(|| mismatch::<Owned, V>("emit_ref"))
    }
}

/// Decodes values of one owned type in other forms.
#[derive(Debug, Default)]
pub struct ReadCheck {
    /// The name of a form that is known to be right for every value.
    proven_form: &'static str,
    shape: TypeShape,
    /// The name of the form that is being compared with the shape.
    comparing: Option<(&'static str, Verifier)>,
}

impl ReadCheck {
    /// Whether a `V` can be decoded from any value without [`decode`](Self::decode).
    #[inline(always)]
    pub fn is_proven<V>(&self) -> bool {
        std::ptr::eq(self.proven_form, type_name::<V>())
    }

    /// Reads an encoded `Owned` as a `V`.
    #[inline(never)]
    pub fn decode<'v, Owned: Serialize + DeserializeOwned, V: Deserialize<'v>>(
        &mut self,
        encoded: &'v [u8],
    ) -> Result<V, Fatal> {
        if let Some(value) = self.decode_known(encoded) {
            return Ok(value);
        }
        // The value may show a part of its shape that none before it did.
        let mismatch = || mismatch::<Owned, V>("next_ref");
        let owned: Owned = postcard::from_bytes(encoded).map_err(|_| mismatch())?;
        self.shape.learn(&owned).map_err(|_| mismatch())?;
        self.comparing = None;
        self.decode_known(encoded)
            .or_else(|| convert(&owned))
            .ok_or_else(mismatch)
    }

    fn decode_known<'v, V: Deserialize<'v>>(&mut self, encoded: &'v [u8]) -> Option<V> {
        let form = type_name::<V>();
        self.comparing.take_if(|(other, _)| *other != form);
        let (_, verifier) = self
            .comparing
            .get_or_insert_with(|| (form, Verifier::new(&self.shape)));
        let value = decode_whole(verifier, &self.shape, encoded)?;
        if verifier.is_done() && self.shape.is_complete() {
            self.proven_form = form;
        }
        Some(value)
    }
}

fn decode_whole<'v, V: Deserialize<'v>>(
    verifier: &mut Verifier,
    shape: &TypeShape,
    encoded: &'v [u8],
) -> Option<V> {
    let mut bytes = Bytes::from_bytes(encoded);
    let value = verifier.decode(shape, &mut bytes).ok()?;
    matches!(bytes.finalize(), Ok([])).then_some(value)
}

/// JSON's values know what they are, so reading one as another type keeps its meaning or fails.
fn convert<'v, To: Deserialize<'v>, From: Serialize + ?Sized>(value: &From) -> Option<To> {
    To::deserialize(serde_json::to_value(value).ok()?).ok()
}

fn mismatch<Owned, V: ?Sized>(method: &str) -> Fatal {
    Fatal(format!(
        "`{method}` was called for a `{}`, which is no form of the job's `Value`, `{}`",
        short_name::<V>(),
        short_name::<Owned>()
    ))
}
