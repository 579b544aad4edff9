//! A key of any number of columns, as the bytes that the engine shuffles.

use std::fmt;

use mr_flow::{FlowKey, KeyReader};
use mr_job::Span;

use super::identity::to_text;

#[derive(Clone, Copy)]
pub(crate) struct TableKey<'a>(pub(crate) Span<'a, [u8]>);

impl<'a> FlowKey<'a> for TableKey<'a> {
    #[inline(always)]
    fn write(&self, out: &mut Vec<u8>) {
        self.0.write(out);
    }

    fn read(reader: &mut KeyReader<'a>) -> Option<Self> {
        FlowKey::read(reader).map(Self)
    }

    #[inline(always)]
    fn encode<'s>(&'s self, _: &'s mut Vec<u8>) -> Span<'s, [u8]> {
        self.0
    }

    #[inline(always)]
    fn decode(reader: &mut KeyReader<'a>) -> Option<Self> {
        Some(Self(reader.take_rest().into()))
    }
}

/// Its texts, without the bytes that stand between them.
impl fmt::Debug for TableKey<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = to_text(&self.0);
        let parts = text.split(|c: char| c.is_control() || c == char::REPLACEMENT_CHARACTER);
        let parts: Vec<_> = parts.filter(|part| !part.is_empty()).collect();
        parts.join(" ").fmt(formatter)
    }
}
