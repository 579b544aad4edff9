//! Exact decimal numbers of up to 36 digits, in 16 bytes.

use serde::de::{Error, SeqAccess, Visitor};
use serde::ser::SerializeTuple;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use mr_job::{Cell, Span};

const MAX_SCALE: u32 = 36;
const LIMIT: u128 = 10u128.pow(36);
/// The scale that marks an overflow, which every later sum keeps.
const OVERFLOW: u32 = 63;
const WIDE: i32 = i32::MIN;

/// A whole number of units in the upper 122 bits, and in the lower 6 how many of its digits follow the point.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Decimal(i128);

impl Decimal {
    fn new(units: i128, scale: u32) -> Option<Self> {
        (units.unsigned_abs() < LIMIT && scale <= MAX_SCALE)
            .then(|| Self(units << 6 | i128::from(scale)))
    }

    #[inline(always)]
    fn parts(self) -> (i128, u32) {
        (self.0 >> 6, self.0 as u32 & 63)
    }

    pub(super) fn has_overflowed(self) -> bool {
        self.parts().1 == OVERFLOW
    }

    /// Reads forms such as `12`, ` -0.5 `, `+.5` and `1E3`.
    #[inline(always)]
    pub(super) fn parse(text: Span<'_, [u8]>) -> Option<Self> {
        if (1..=8).contains(&text.len()) {
            // Up to eight digits at once, with the last in the top byte and zeros before the first.
            let digits = (u128::from_le_bytes(text.window()) as u64 ^ 0x3030_3030_3030_3030)
                << (64 - 8 * text.len());
            if (digits | digits.wrapping_add(0x0606_0606_0606_0606)) & 0xf0f0_f0f0_f0f0_f0f0 == 0 {
                let pairs = (digits.wrapping_mul(10) + (digits >> 8)) & 0x00ff_00ff_00ff_00ff;
                let fours = (pairs.wrapping_mul(100) + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
                return Some(Self(
                    ((fours.wrapping_mul(10_000) + (fours >> 32)) as u32 as i128) << 6,
                ));
            }
        }
        Self::parse_any(text.get().trim_ascii())
    }

    fn parse_any(text: &[u8]) -> Option<Self> {
        let unsigned = text
            .strip_prefix(b"-")
            .or(text.strip_prefix(b"+"))
            .unwrap_or(text);
        let (mut units, mut point, mut digits, mut exponent) = (0i128, None, 0, 0);
        for (at, &byte) in unsigned.iter().enumerate() {
            match byte {
                b'0'..=b'9' if (units as u128) < LIMIT => {
                    (units, digits) = (units * 10 + i128::from(byte - b'0'), digits + 1)
                }
                b'.' if point.is_none() => point = Some(digits),
                b'e' | b'E' => {
                    exponent = str::from_utf8(&unsigned[at + 1..])
                        .ok()?
                        .parse::<i16>()
                        .ok()?
                        .into();
                    break;
                }
                _ => return None,
            }
        }
        let mut scale: i64 = (digits > 0).then(|| digits - point.unwrap_or(digits) - exponent)?;
        // A few zeros are kept, since numbers of one scale add up fastest.
        while scale > 6 && units % 10 == 0 {
            (units, scale) = (units / 10, scale - 1);
        }
        let units = if text[0] == b'-' { -units } else { units };
        match u32::try_from(scale) {
            Ok(scale) => Self::new(units, scale),
            Err(_) => Self::new(
                units.checked_mul(10i128.checked_pow(u32::try_from(-scale).ok()?)?)?,
                0,
            ),
        }
    }

    #[inline(always)]
    pub(super) fn add(&mut self, other: Self) {
        // With one scale and a small sum, the packed forms add up as they are.
        let sum = self.0.wrapping_add(other.0 & !63);
        *self = match (self.0 ^ other.0) & 63 == 0 && i64::try_from(sum).is_ok() {
            true => Self(sum),
            false => Self::add_rescaled(*self, other)
                .or_else(|| Self::add_rescaled(self.shortest(), other.shortest()))
                .unwrap_or(Self(OVERFLOW.into())),
        };
    }

    /// The same number without zeros at the end of its fraction.
    #[cold]
    fn shortest(self) -> Self {
        let (mut units, mut scale) = self.parts();
        while (1..=MAX_SCALE).contains(&scale) && units % 10 == 0 {
            (units, scale) = (units / 10, scale - 1);
        }
        Self(units << 6 | i128::from(scale))
    }

    fn add_rescaled(a: Self, b: Self) -> Option<Self> {
        let scale = a.parts().1.max(b.parts().1);
        let rescale =
            |(units, own): (i128, u32)| units.checked_mul(10i128.checked_pow(scale - own)?);
        Self::new(rescale(a.parts())?.checked_add(rescale(b.parts())?)?, scale)
    }
}

/// Four bytes, which are much quicker than a varint. A number that needs more follows [`WIDE`].
impl Serialize for Decimal {
    #[inline(always)]
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let narrow = i32::try_from(self.0).unwrap_or(WIDE);
        let mut parts = serializer.serialize_tuple(5)?;
        for byte in narrow.to_le_bytes() {
            parts.serialize_element(&byte)?;
        }
        if narrow == WIDE {
            parts.serialize_element(&self.0)?;
        }
        parts.end()
    }
}

impl<'de> Deserialize<'de> for Decimal {
    #[inline(always)]
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_tuple(5, Self::default())
    }
}

impl<'de> Visitor<'de> for Decimal {
    type Value = Self;

    fn expecting(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("a decimal number")
    }

    #[inline(always)]
    fn visit_seq<A: SeqAccess<'de>>(self, mut parts: A) -> Result<Self, A::Error> {
        let (mut bytes, missing) = ([0; 4], || A::Error::invalid_length(0, &self));
        for byte in &mut bytes {
            *byte = parts.next_element()?.ok_or_else(missing)?;
        }
        match i32::from_le_bytes(bytes) {
            WIDE => parts.next_element()?.map(Self).ok_or_else(missing),
            narrow => Ok(Self(narrow.into())),
        }
    }
}

/// The shortest form: no zeros end a fraction.
impl Cell for Decimal {
    #[inline]
    fn write(&self, out: &mut Vec<u8>) {
        let (units, scale) = self.parts();
        if let (Ok(units), 0) = (i64::try_from(units), scale) {
            return units.write(out);
        }
        let mut buffer = itoa::Buffer::new();
        let (digits, scale) = (buffer.format(units.unsigned_abs()), scale as usize);
        let (whole, fraction) = digits.split_at(digits.len().saturating_sub(scale));
        out.extend(b"-".iter().filter(|_| units < 0));
        out.extend(if whole.is_empty() { "0" } else { whole }.bytes());
        if let significant @ [_, ..] = fraction.trim_end_matches('0').as_bytes() {
            out.push(b'.');
            out.extend(std::iter::repeat_n(&b'0', scale - fraction.len()).chain(significant));
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn sum(numbers: &[&str]) -> Option<String> {
        let (mut total, mut text) = (Decimal::default(), Vec::new());
        for number in numbers {
            let number = Decimal::parse(number.as_bytes().into())?;
            total.add(postcard::from_bytes(&postcard::to_stdvec(&number).unwrap()).unwrap());
        }
        total.write(&mut text);
        (!total.has_overflowed()).then(|| String::from_utf8(text).unwrap())
    }

    #[test]
    fn sums_are_exact() {
        assert_eq!(sum(&["0.1", "0.2", "-3", " 4 ", "1e3"]).unwrap(), "1001.3");
        assert_eq!(sum(&["+.50", "-5.E-1", "-0.0010"]).unwrap(), "-0.001");
        assert_eq!(
            sum(&[&format!("0.{:030}", 0), "1e9"]).unwrap(),
            "1000000000"
        );
        assert_eq!(
            sum(&["1e33", "1.0000000000"]).unwrap(),
            format!("1{:033}", 1)
        );
        assert_eq!(
            sum(&["-33554432", "335544.32", "-1e-6"]).unwrap(),
            "-33218887.680001"
        );
        assert_eq!(sum(&["1.50", "1.50"]).unwrap(), "3");
        assert_eq!(
            sum(&["9223372036854775807", "1e30"]).unwrap(),
            "1000000000009223372036854775807"
        );
    }

    #[test]
    fn overflow_stays() {
        assert_eq!(sum(&["9e35", "9e35", "-9e35", "0.5"]), None);
        assert_eq!(sum(&["1e35", "1e-35"]), None);
    }

    #[test]
    fn other_text_is_no_number() {
        for text in [
            "", "-", ".", "1,5", "1 000", "$5", "1.2.3", "e3", "1e", "NaN", "0x10", "1e99", "1:",
            "/",
        ] {
            assert_eq!(sum(&[text]), None, "{text}");
        }
    }

    proptest! {
        #[test]
        fn the_quick_path_agrees_with_the_plain_one(text in "[0-9]{0,9}|[/-:a\u{ff}]{1,8}", after: [u8; 8]) {
            let padded = [text.as_bytes(), &after].concat();
            prop_assert_eq!(Decimal::parse(Span::new(&padded, text.len())), Decimal::parse_any(text.as_bytes()));
        }
    }
}
