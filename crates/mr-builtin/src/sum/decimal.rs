//! Exact decimal numbers of any size. The usual ones take 16 bytes and no allocation.

use bigdecimal::BigDecimal;
use serde::de::{Error, SeqAccess, Visitor};
use serde::ser::SerializeTuple;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use mr_job::{Cell, Span};

/// A number may have this many digits, and its exponent may move its point this far.
pub(super) const MAX_DIGITS: usize = 1000;
/// Stands for a number that its first four encoded bytes cannot hold.
const EXTENDED: i32 = i32::MIN;
/// In those bytes, this many bits are the scale and the rest are the units.
const SCALE_BITS: u32 = 6;

/// A whole number of units, of which the last `scale` digits follow the point.
///
/// The tag and the scale fill a word, since copies of padding bytes would stall the loop over rows.
#[derive(Clone, Debug, PartialEq)]
#[repr(u32)]
pub enum Decimal {
    Narrow { scale: u32, units: i64 },
    Wide(Box<Wide>),
}

/// The sum of a number that is added to quickly and of whatever did not fit into that.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Wide {
    units: i128,
    scale: u32,
    #[serde(with = "as_text")]
    rest: Option<BigDecimal>,
}

impl Default for Decimal {
    fn default() -> Self {
        Self::Narrow { units: 0, scale: 0 }
    }
}

impl Decimal {
    /// This many units, of which the last `scale` digits follow the point.
    #[inline(always)]
    pub(super) fn new(units: i64, scale: u8) -> Self {
        Self::Narrow {
            units,
            scale: scale.into(),
        }
    }

    /// Reads forms such as `12`, ` -0.5 `, `+.5` and `1E3`, with `mark` in the place of the point.
    #[inline(always)]
    pub(super) fn parse(text: Span<'_, [u8]>, mark: u8) -> Option<Self> {
        if (1..=8).contains(&text.len()) {
            // Up to eight digits at once, with the last in the top byte and zeros before the first.
            let digits = (u128::from_le_bytes(text.window()) as u64 ^ 0x3030_3030_3030_3030)
                << (64 - 8 * text.len());
            if (digits | digits.wrapping_add(0x0606_0606_0606_0606)) & 0xf0f0_f0f0_f0f0_f0f0 == 0 {
                let pairs = (digits.wrapping_mul(10) + (digits >> 8)) & 0x00ff_00ff_00ff_00ff;
                let fours = (pairs.wrapping_mul(100) + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
                let units = (fours.wrapping_mul(10_000) + (fours >> 32)) as u32;
                return Some(Self::new(units.into(), 0));
            }
        }
        Self::parse_any(text.get().trim_ascii(), mark)
    }

    fn parse_any(text: &[u8], mark: u8) -> Option<Self> {
        let unsigned = text
            .strip_prefix(b"-")
            .or(text.strip_prefix(b"+"))
            .unwrap_or(text);
        let mut units = Some(0i64);
        let mut digits = 0;
        let mut point = None;
        let mut exponent = 0;
        for (at, &byte) in unsigned.iter().enumerate() {
            match byte {
                b'0'..=b'9' => {
                    units = units
                        .and_then(|units| units.checked_mul(10)?.checked_add((byte - b'0').into()));
                    digits += 1;
                }
                b'e' | b'E' => {
                    exponent = str::from_utf8(&unsigned[at + 1..])
                        .ok()?
                        .parse::<i16>()
                        .ok()?;
                    break;
                }
                _ if byte == mark && point.is_none() => point = Some(digits),
                _ => return None,
            }
        }
        if !(1..=MAX_DIGITS).contains(&digits) || usize::from(exponent.unsigned_abs()) > MAX_DIGITS
        {
            return None;
        }
        let scale = (digits - point.unwrap_or(digits)) as i16 - exponent;
        match (units, u32::try_from(scale)) {
            (Some(units), Ok(scale)) => Some(Self::Narrow {
                units: if text[0] == b'-' { -units } else { units },
                scale,
            }),
            _ => Self::parse_wide(text, scale),
        }
    }

    /// The text is known to be a number with this scale.
    #[cold]
    fn parse_wide(text: &[u8], scale: i16) -> Option<Self> {
        let mantissa = text.split(|byte| b"eE".contains(byte)).next()?;
        let signed_digits = mantissa
            .iter()
            .filter(|byte| byte.is_ascii_digit() || **byte == b'-');
        let units: String = signed_digits.map(|&byte| char::from(byte)).collect();
        let wide = match (units.parse(), u32::try_from(scale)) {
            (Ok(units), Ok(scale)) => Wide {
                units,
                scale,
                rest: None,
            },
            _ => Wide {
                rest: Some(BigDecimal::new(units.parse().ok()?, scale.into())),
                ..Wide::default()
            },
        };
        Some(Self::Wide(Box::new(wide)))
    }

    #[inline(always)]
    pub(super) fn add(&mut self, other: Self) {
        if let (
            Self::Narrow { units, scale },
            Self::Narrow {
                units: more,
                scale: its_scale,
            },
        ) = (&mut *self, &other)
            && scale == its_scale
            && let Some(sum) = units.checked_add(*more)
        {
            *units = sum;
        } else {
            self.add_rescaled(other);
        }
    }

    #[inline(never)]
    fn add_rescaled(&mut self, other: Self) {
        match self {
            Self::Wide(sum) => sum.add(other.into_wide()),
            Self::Narrow { .. } => {
                let mut sum = std::mem::take(self).into_wide();
                sum.add(other.into_wide());
                *self = sum.into_decimal();
            }
        }
    }

    /// It is kept apart, so that the encoding of usual numbers is small enough to be inlined.
    #[inline(never)]
    fn serialize_wide<S: SerializeTuple>(&self, parts: &mut S) -> Result<(), S::Error> {
        parts.serialize_element(&self.clone().into_wide())
    }

    fn into_wide(self) -> Wide {
        match self {
            Self::Narrow { units, scale } => Wide {
                units: units.into(),
                scale,
                rest: None,
            },
            Self::Wide(wide) => *wide,
        }
    }

    /// What it owns, or what a sum with it is likely to own.
    #[inline(always)]
    pub(super) fn heap_bytes(&self) -> usize {
        match self {
            Self::Narrow { scale: ..=9, .. } => 0,
            _ => size_of::<Wide>(),
        }
    }
}

impl Wide {
    fn add(&mut self, other: Self) {
        let scale = self.scale.max(other.scale);
        let sum = self
            .units_at(scale)
            .zip(other.units_at(scale))
            .and_then(|(a, b)| a.checked_add(b));
        if let Some(units) = sum {
            self.units = units;
            self.scale = scale;
        } else {
            *self.rest.get_or_insert_default() +=
                BigDecimal::new(self.units.into(), self.scale.into());
            self.units = other.units;
            self.scale = other.scale;
        }
        if let Some(rest) = other.rest {
            *self.rest.get_or_insert_default() += rest;
        }
    }

    fn units_at(&self, scale: u32) -> Option<i128> {
        self.units
            .checked_mul(10i128.checked_pow(scale - self.scale)?)
    }

    fn into_decimal(self) -> Decimal {
        match (i64::try_from(self.units), &self.rest) {
            (Ok(units), None) => Decimal::Narrow {
                units,
                scale: self.scale,
            },
            _ => Decimal::Wide(Box::new(self)),
        }
    }
}

/// Four bytes, which are much quicker than a varint. A number that needs more follows [`EXTENDED`].
impl Serialize for Decimal {
    #[inline(always)]
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let packed = match *self {
            Self::Narrow { units, scale }
                if scale < 1 << SCALE_BITS && units.unsigned_abs() < 1 << (31 - SCALE_BITS) =>
            {
                (units as i32) << SCALE_BITS | scale as i32
            }
            _ => EXTENDED,
        };
        let mut parts = serializer.serialize_tuple(5)?;
        for byte in packed.to_le_bytes() {
            parts.serialize_element(&byte)?;
        }
        if packed == EXTENDED {
            self.serialize_wide(&mut parts)?;
        }
        parts.end()
    }
}

impl<'de> Deserialize<'de> for Decimal {
    #[inline(always)]
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_tuple(5, DecimalVisitor)
    }
}

struct DecimalVisitor;

impl<'de> Visitor<'de> for DecimalVisitor {
    type Value = Decimal;

    fn expecting(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("a decimal number")
    }

    #[inline(always)]
    fn visit_seq<A: SeqAccess<'de>>(self, mut parts: A) -> Result<Decimal, A::Error> {
        let missing = || A::Error::invalid_length(0, &self);
        let mut bytes = [0; 4];
        for byte in &mut bytes {
            *byte = parts.next_element()?.ok_or_else(missing)?;
        }
        match i32::from_le_bytes(bytes) {
            EXTENDED => parts
                .next_element()?
                .map(Wide::into_decimal)
                .ok_or_else(missing),
            packed => Ok(Decimal::Narrow {
                units: (packed >> SCALE_BITS).into(),
                scale: packed as u32 & ((1 << SCALE_BITS) - 1),
            }),
        }
    }
}

/// `BigDecimal`'s own serde code needs a format that describes itself, which postcard is not.
mod as_text {
    use super::*;

    pub(super) fn serialize<S: Serializer>(
        number: &Option<BigDecimal>,
        serializer: S,
    ) -> Result<S::Ok, S::Error> {
        number
            .as_ref()
            .map(BigDecimal::to_plain_string)
            .serialize(serializer)
    }

    pub(super) fn deserialize<'de, D: Deserializer<'de>>(
        deserializer: D,
    ) -> Result<Option<BigDecimal>, D::Error> {
        let text = Option::<&str>::deserialize(deserializer)?;
        text.map(|text| text.parse().map_err(Error::custom))
            .transpose()
    }
}

/// The shortest form without an exponent: no zeros end a fraction.
impl Cell for Decimal {
    #[inline]
    fn write(&self, out: &mut Vec<u8>) {
        match self {
            Self::Narrow { units, scale: 0 } => units.write(out),
            Self::Narrow { units, scale } => write_units((*units).into(), *scale, out),
            Self::Wide(wide) => match &wide.rest {
                None => write_units(wide.units, wide.scale, out),
                Some(rest) => {
                    let sum = rest + BigDecimal::new(wide.units.into(), wide.scale.into());
                    sum.normalized().to_plain_string().write(out);
                }
            },
        }
    }
}

fn write_units(units: i128, scale: u32, out: &mut Vec<u8>) {
    let scale = scale as usize;
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(units.unsigned_abs());
    let (whole, fraction) = digits.split_at(digits.len().saturating_sub(scale));
    if units < 0 {
        out.push(b'-');
    }
    out.extend(if whole.is_empty() { "0" } else { whole }.bytes());
    let significant = fraction.trim_end_matches('0');
    if !significant.is_empty() {
        out.push(b'.');
        out.extend(std::iter::repeat_n(b'0', scale - fraction.len()));
        out.extend(significant.bytes());
    }
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*};

    use super::*;

    fn sum(numbers: &[impl AsRef<str>]) -> Option<String> {
        let mut total = Decimal::default();
        for number in numbers {
            total.add(Decimal::parse(number.as_ref().as_bytes().into(), b'.')?);
            total = postcard::from_bytes(&postcard::to_stdvec(&total).unwrap()).unwrap();
        }
        let mut text = Vec::new();
        total.write(&mut text);
        String::from_utf8(text).ok()
    }

    #[test]
    fn sums_are_exact() {
        assert_eq!(size_of::<Decimal>(), 16);
        assert_eq!(sum(&["0.1", "0.2", "-3", " 4 ", "1e3"]).unwrap(), "1001.3");
        assert_eq!(sum(&["+.50", "-5.E-1", "-0.0010"]).unwrap(), "-0.001");
        assert_eq!(
            sum(&["-33554432", "335544.32", "-1e-6"]).unwrap(),
            "-33218887.680001"
        );
        assert_eq!(sum(&["1.50", "1.50"]).unwrap(), "3");
        assert_eq!(sum(&["9e99", "0.5", "-9e99", "-.5"]).unwrap(), "0");
        assert_eq!(
            sum(&["123456.5", "5.551115123125783e-17"]).unwrap(),
            "123456.50000000000000005551115123125783"
        );
        assert_eq!(sum(&["2.5e-40"]).unwrap(), format!("0.{:041}", 25));
    }

    #[test]
    fn other_text_is_no_number() {
        for text in [
            "", "-", ".", "1,5", "1 000", "$5", "1.2.3", "e3", "1e", "NaN", "0x10", "1e1001", "1:",
            "/",
        ] {
            assert_eq!(sum(&[text]), None, "{text}");
        }
    }

    proptest! {
        #[test]
        fn the_quick_path_agrees_with_the_plain_one(text in "[0-9]{0,9}|[/-:a\u{ff}]{1,8}", after: [u8; 8]) {
            let padded = [text.as_bytes(), &after].concat();
            prop_assert_eq!(Decimal::parse(Span::new(&padded, text.len()), b'.'), Decimal::parse_any(text.as_bytes(), b'.'));
        }

        #[test]
        fn sums_agree_with_big_decimals(numbers in vec(r"-?[0-9]{1,22}(\.[0-9]{1,22})?(e-?[0-9]{1,2}|e-30[0-9])?", 0..9)) {
            let expected: BigDecimal = numbers.iter().map(|number| number.parse::<BigDecimal>().unwrap()).sum();
            prop_assert_eq!(sum(&numbers).unwrap(), expected.normalized().to_plain_string());
        }
    }
}
