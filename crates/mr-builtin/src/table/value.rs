//! One value of a table, and the order of values.

use mr_flow::FlowKey;
use mr_job::{Cell, FieldKind, RowBuilder, Span};
use serde::{Deserialize, Serialize};

use super::decimal::Decimal;

/// What the text of a value stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Kind {
    /// A field of CSV or TSV, which is a number if it looks like one.
    Untyped,
    Text,
    /// A timestamp that ends in `Z`.
    Instant,
    Null,
    /// A number, `true` or `false`.
    Literal,
    Nested,
    Bytes,
}

impl Kind {
    /// Each kind, at the index that `as u8` gives it.
    pub(crate) const ALL: [Self; 7] = [
        Self::Untyped,
        Self::Text,
        Self::Instant,
        Self::Null,
        Self::Literal,
        Self::Nested,
        Self::Bytes,
    ];

    #[inline(always)]
    pub(super) fn of(kind: FieldKind) -> Self {
        match kind {
            FieldKind::Untyped => Self::Untyped,
            FieldKind::Null => Self::Null,
            FieldKind::Text => Self::Text,
            FieldKind::Bytes => Self::Bytes,
            FieldKind::Literal => Self::Literal,
            FieldKind::Nested => Self::Nested,
        }
    }

    /// What a table is told of a value of this kind.
    #[inline(always)]
    fn written(self) -> FieldKind {
        match self {
            Self::Untyped | Self::Text | Self::Instant => FieldKind::Text,
            Self::Null => FieldKind::Null,
            Self::Literal => FieldKind::Literal,
            Self::Nested => FieldKind::Nested,
            Self::Bytes => FieldKind::Bytes,
        }
    }

    #[inline(always)]
    pub(crate) fn is_text(self) -> bool {
        matches!(self, Self::Untyped | Self::Text | Self::Instant)
    }
}

/// The classes of values in their order. The last two are never inverted, and no inverse reaches them.
#[derive(Clone, Copy)]
enum Class {
    MinusInfinity = 2,
    Number,
    Infinity,
    NotANumber,
    Text,
    /// Some programs write a missing number as `""`, so that must not pass for the greatest.
    EmptyDescending = 0xfe,
    Null = 0xff,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Value<'a> {
    pub(crate) kind: Kind,
    pub(crate) text: Span<'a, [u8]>,
}

impl<'a> Value<'a> {
    #[inline(always)]
    pub(crate) fn new(kind: Kind, text: &'a [u8]) -> Self {
        Self {
            kind,
            text: text.into(),
        }
    }

    /// A field of CSV or TSV. Spaces around one without quotes are padding, and it is null if it has
    /// nothing else.
    #[inline(always)]
    pub(crate) fn of_field(field: Span<'a, [u8]>, is_quoted: impl FnOnce() -> bool) -> Self {
        let trimmed = field.trim();
        let is_plain = trimmed.len() == field.len() && !field.is_empty();
        if is_plain || is_quoted() {
            return Self {
                kind: Kind::Untyped,
                text: field,
            };
        }
        let kind = if trimmed.is_empty() {
            Kind::Null
        } else {
            Kind::Untyped
        };
        Self {
            kind,
            text: trimmed,
        }
    }

    #[inline(always)]
    pub(crate) fn add_to(self, row: &mut RowBuilder) {
        row.push_kind(
            self.kind.written(),
            #[inline(always)]
            |out| self.text.append_to(out),
        );
    }

    #[inline(always)]
    pub(crate) fn null() -> Self {
        Self::new(Kind::Null, &[])
    }

    #[inline(always)]
    pub(crate) fn is_null(self) -> bool {
        self.kind == Kind::Null
    }

    /// The number that it compares as. `mark` is the decimal mark of CSV and TSV.
    #[inline(always)]
    pub(crate) fn number(self, mark: u8) -> Option<Decimal> {
        match self.kind {
            Kind::Untyped => Decimal::parse(self.text, mark),
            Kind::Literal => Decimal::parse(self.text, b'.'),
            _ => None,
        }
    }

    /// What it compares by if it is no number.
    #[inline(always)]
    pub(crate) fn ordered_text(self) -> Span<'a, [u8]> {
        match self.kind {
            // With its `Z`, a whole second would come after its fractions.
            Kind::Instant => self.text.take(self.text.len().saturating_sub(1)),
            _ => self.text,
        }
    }

    /// Appends bytes that sort as the value does, and that start no other value's. Numbers come
    /// before text, and null is last in either direction. Downwards, empty text comes just before null.
    #[inline]
    pub(crate) fn write_order(self, mark: u8, is_descending: bool, out: &mut Vec<u8>) {
        if self.is_null() {
            out.push(Class::Null as u8);
            return;
        }
        if is_descending && self.text.is_empty() {
            out.push(Class::EmptyDescending as u8);
            return;
        }
        let start = out.len();
        if let Some(number) = self.number(mark) {
            out.push(Class::Number as u8);
            number.write_order(out);
        } else {
            match (self.kind, self.text.get()) {
                (Kind::Literal, b"-inf") => out.push(Class::MinusInfinity as u8),
                (Kind::Literal, b"inf") => out.push(Class::Infinity as u8),
                (Kind::Literal, b"NaN") => out.push(Class::NotANumber as u8),
                _ => {
                    out.push(Class::Text as u8);
                    FlowKey::write(&self.ordered_text(), out);
                }
            }
        }
        if is_descending {
            invert(&mut out[start..]);
        }
    }
}

/// Which values of a key are equal, for `group` and `join` alike. Numbers go by their value, and text
/// by its spelling.
#[derive(Clone, Copy)]
pub(crate) struct Equality {
    /// Whether some file of the job has typed numbers in this key. Only then is an untyped field taken
    /// for a number, since `1.10` may as well be a version.
    pub(crate) has_numbers: bool,
    /// The decimal mark of untyped fields.
    pub(crate) mark: u8,
}

impl Equality {
    /// Whether a value's own text is known to be the one that all equal values share.
    #[inline(always)]
    fn keeps_text(self, value: Value<'_>) -> bool {
        let may_be_number = match value.kind {
            Kind::Literal => true,
            Kind::Untyped => self.has_numbers,
            _ => false,
        };
        !may_be_number || !may_have_shorter_form(&value.text)
    }

    /// Appends the text that all equal values share. That of a number is its shortest.
    #[inline(always)]
    pub(crate) fn write(self, value: Value<'_>, out: &mut Vec<u8>) {
        if self.keeps_text(value) {
            value.text.append_to(out);
        } else {
            self.write_shortest(value, out);
        }
    }

    #[inline(never)]
    fn write_shortest(self, value: Value<'_>, out: &mut Vec<u8>) {
        match value.number(self.mark) {
            Some(number) => number.write(out),
            None => value.text.append_to(out),
        }
    }
}

/// A whole number has none, and one that is padded as `007` is more likely a name.
#[inline(always)]
fn may_have_shorter_form(text: &[u8]) -> bool {
    let is_padded = matches!(text, [b'0', b'0'..=b'9', ..]);
    !is_padded && !text.iter().all(u8::is_ascii_digit)
}

/// Reverses the order of byte strings of which none starts another.
#[inline(always)]
pub(super) fn invert(bytes: &mut [u8]) {
    for byte in bytes {
        *byte = !*byte;
    }
}

#[cfg(test)]
mod tests {
    use bigdecimal::BigDecimal;
    use proptest::prelude::*;

    use super::*;

    const NUMBER: &str = r"-?[019]{1,3}(\.[019]{1,3})?|-?[019]{18,42}(e-?[019]{1,2})?";

    fn order(kind: Kind, text: &str, is_descending: bool) -> Vec<u8> {
        let mut bytes = Vec::new();
        Value::new(kind, text.as_bytes()).write_order(b'.', is_descending, &mut bytes);
        bytes
    }

    #[test]
    fn numbers_come_before_text_and_null_is_always_last() {
        let ascending = [
            (Kind::Literal, "-inf"),
            (Kind::Untyped, "-1e300"),
            (Kind::Untyped, "09"),
            (Kind::Literal, "10"),
            (Kind::Literal, "inf"),
            (Kind::Literal, "NaN"),
            (Kind::Text, "1"),
            (Kind::Instant, "2024-02-29T23:59:58Z"),
            (Kind::Instant, "2024-02-29T23:59:58.5Z"),
            (Kind::Untyped, "inf"),
        ];
        for pair in ascending.windows(2) {
            let [(kind, text), (next_kind, next)] = [pair[0], pair[1]];
            assert!(order(kind, text, false) < order(next_kind, next, false));
            assert!(order(kind, text, true) > order(next_kind, next, true));
            for is_descending in [false, true] {
                assert!(order(kind, text, is_descending) < order(Kind::Null, "", is_descending));
            }
        }
    }

    #[test]
    fn empty_text_follows_the_numbers_in_either_direction() {
        for is_descending in [false, true] {
            let empty = order(Kind::Untyped, "", is_descending);
            assert!(order(Kind::Literal, "-inf", is_descending) < empty);
            assert!(order(Kind::Literal, "NaN", is_descending) < empty);
            assert_eq!(order(Kind::Text, "a", is_descending) < empty, is_descending);
            assert!(empty < order(Kind::Null, "", is_descending));
        }
    }

    proptest! {
        #[test]
        fn numbers_sort_as_big_decimals(a in NUMBER, b in NUMBER) {
            let expected = a.parse::<BigDecimal>().unwrap().cmp(&b.parse().unwrap());
            let found = order(Kind::Untyped, &a, false).cmp(&order(Kind::Untyped, &b, false));
            prop_assert_eq!(found, expected);
        }
    }
}
