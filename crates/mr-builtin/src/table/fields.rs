//! The values of a row on their way through a shuffle.
//!
//! A value is packed as its [`Kind`] and then its text. Neighbouring bare fields are packed as their
//! delimiter, their number and then their text. Each text follows its length.

use mr_job::{BareFields, RowBuilder};
use serde::{Deserialize, Serialize, Serializer};

use super::byte_strings::{push_sized, take_sized};
use super::value::{Kind, Value};

/// Some packed values, which are also an iterator of their parts.
#[derive(Clone, Copy, Deserialize)]
pub(crate) struct PackedValues<'a>(pub(crate) &'a [u8]);

/// One value, or several that need not be told apart.
#[derive(Clone, Copy)]
pub(crate) enum PackedPart<'a> {
    Value(Value<'a>),
    /// They are at most 255. Their delimiter is above the number of every [`Kind`].
    Bare(BareFields<'a>),
}

impl PackedPart<'_> {
    #[inline(always)]
    pub(super) fn pack(self, out: &mut Vec<u8>) {
        let text = match self {
            Self::Value(value) => {
                out.push(value.kind as u8);
                value.text
            }
            Self::Bare(fields) => {
                out.extend_from_slice(&[fields.delimiter, fields.count as u8]);
                fields.text
            }
        };
        push_sized(
            out,
            #[inline(always)]
            |out| text.append_to(out),
        );
    }

    #[inline(always)]
    pub(crate) fn add_to(self, row: &mut RowBuilder) {
        match self {
            Self::Value(value) => value.add_to(row),
            Self::Bare(fields) => row.push_bare(fields),
        }
    }
}

impl PackedValues<'_> {
    #[inline(never)]
    pub(crate) fn add_to(self, row: &mut RowBuilder) {
        for part in self {
            part.add_to(row);
        }
    }
}

impl<'a> Iterator for PackedValues<'a> {
    type Item = PackedPart<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<PackedPart<'a>> {
        let bytes = &mut self.0;
        let tag = *bytes.split_off_first()?;
        Some(match Kind::ALL.get(usize::from(tag)) {
            Some(&kind) => PackedPart::Value(Value {
                kind,
                text: take_sized(bytes),
            }),
            None => PackedPart::Bare(BareFields {
                delimiter: tag,
                count: usize::from(*bytes.split_off_first()?),
                text: take_sized(bytes),
            }),
        })
    }
}

impl Serialize for PackedValues<'_> {
    #[inline(always)]
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(self.0)
    }
}
