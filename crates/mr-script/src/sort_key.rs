//! The parts of a sort key: bytes whose plain order is the order that is wanted, whatever follows them.

/// Starts a key with the number of its reducer, since the rest may not hold what that comes from.
pub fn append_reducer(reducer: u16, out: &mut Vec<u8>) {
    out.extend(reducer.to_be_bytes());
}

/// The number that [`append_reducer`] put first.
pub fn reducer(key: &[u8]) -> u32 {
    u16::from_be_bytes([key[0], key[1]]).into()
}

/// Appends text that sorts in byte order. It ends in two zeros, so a zero within it is followed by a one.
pub fn append_text(text: &[u8], out: &mut Vec<u8>) {
    for &byte in text {
        out.push(byte);
        if byte == 0 {
            out.push(1);
        }
    }
    out.extend([0, 0]);
}

/// Makes the parts in `bytes` sort in the opposite order.
pub fn reverse(bytes: &mut [u8]) {
    for byte in bytes {
        *byte = !*byte;
    }
}

/// A decimal number, which is exact at any length.
#[derive(Clone, Copy, Debug)]
pub struct DecimalText<'a> {
    is_negative: bool,
    /// The digits before the point.
    whole: &'a [u8],
    /// The digits after the point.
    fraction: &'a [u8],
    /// The power of ten that it is multiplied by.
    exponent: i64,
}

/// The first byte of a number's key.
#[repr(u8)]
enum Sign {
    Negative = 1,
    Zero,
    Positive,
}

impl<'a> DecimalText<'a> {
    /// The number without an exponent that `text` starts with, or else zero, as `sort -n` has it.
    pub fn leading(text: &'a [u8]) -> Self {
        Self::split_leading(text).0
    }

    /// The number that is all of `text`, such as ` 12`, `+.5`, `-1e-05` or `inf`.
    pub fn parse(text: &'a [u8]) -> Option<Self> {
        let text = text.trim_ascii();
        let (mut number, rest) = Self::split_leading(text.strip_prefix(b"+").unwrap_or(text));
        if number.whole.is_empty() && number.fraction.is_empty() {
            if !rest.eq_ignore_ascii_case(b"inf") && !rest.eq_ignore_ascii_case(b"infinity") {
                return None;
            }
            number.whole = b"1";
            number.exponent = i64::MAX;
        } else if let [b'e' | b'E', exponent @ ..] = rest {
            number.exponent = str::from_utf8(exponent).ok()?.parse().ok()?;
        } else if !rest.is_empty() {
            return None;
        }
        Some(number)
    }

    fn split_leading(text: &'a [u8]) -> (Self, &'a [u8]) {
        let unsigned = text.strip_prefix(b"-");
        let (whole, rest) = split_digits(unsigned.unwrap_or(text));
        let (fraction, rest) = match rest.strip_prefix(b".") {
            Some(after_point) => split_digits(after_point),
            None => (&[][..], rest),
        };
        let number = Self {
            is_negative: unsigned.is_some(),
            whole,
            fraction,
            exponent: 0,
        };
        (number, rest)
    }

    /// Appends the sign, the place of the first digit that is not zero, and the digits from there on.
    pub fn append_to(&self, out: &mut Vec<u8>) {
        let digits = self.whole.iter().chain(self.fraction);
        let Some(zeros) = digits.clone().position(|&digit| digit != b'0') else {
            out.push(Sign::Zero as u8);
            return;
        };
        let sign = if self.is_negative {
            Sign::Negative
        } else {
            Sign::Positive
        };
        out.push(sign as u8);
        let start = out.len();
        let place = self
            .exponent
            .saturating_add(self.whole.len() as i64 - zeros as i64);
        // With its top bit flipped, a signed number sorts as its bytes do.
        out.extend((place ^ i64::MIN).to_be_bytes());
        out.extend(digits.skip(zeros));
        while out.last() == Some(&b'0') {
            out.pop();
        }
        out.push(0);
        if self.is_negative {
            reverse(&mut out[start..]);
        }
    }
}

fn split_digits(text: &[u8]) -> (&[u8], &[u8]) {
    text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const NUMBER: &str = r"[-+]?([019]{1,3}(\.[019]{0,3})?(e-?0?[012])?|\.[05]|inf)";

    fn key(text: &str) -> Vec<u8> {
        let mut key = Vec::new();
        DecimalText::parse(text.as_bytes())
            .unwrap()
            .append_to(&mut key);
        key
    }

    proptest! {
        #[test]
        fn numbers_sort_by_value(a in NUMBER, b in NUMBER) {
            let expected = a.parse::<f64>().unwrap().partial_cmp(&b.parse().unwrap());
            prop_assert_eq!(Some(key(&a).cmp(&key(&b))), expected);
        }
    }

    #[test]
    fn other_text_is_no_number() {
        for text in ["", "-", ".", "1x", "1e", "e5", "nan", "1,5"] {
            assert!(DecimalText::parse(text.as_bytes()).is_none(), "{text}");
        }
    }
}
