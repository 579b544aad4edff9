//! The `-k2,3nr` options of `KeyFieldBasedPartitioner` and `KeyFieldBasedComparator`.

use serde::{Deserialize, Serialize};

use super::format::find_nth;

/// A part of a key, and how it sorts.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct KeySpec {
    /// How many fields come before the part, and how many bytes more.
    start: (usize, usize),
    /// How many fields come before its last one, and how many bytes of that it has, unless all.
    end: Option<(usize, Option<usize>)>,
    is_numeric: bool,
    is_reversed: bool,
}

impl KeySpec {
    /// Like Hadoop, this passes over any word but `-n`, `-r`, `-nr` and `-k`.
    pub(super) fn parse_all(options: &str) -> Option<Vec<Self>> {
        let (mut specs, mut whole, mut words) =
            (Vec::new(), Self::default(), options.split_whitespace());
        while let Some(word) = words.next() {
            match word.strip_prefix("-k") {
                Some("") => specs.push(Self::parse(words.next()?)?),
                Some(spec) => specs.push(Self::parse(spec)?),
                None => {
                    whole.is_numeric |= matches!(word, "-n" | "-nr");
                    whole.is_reversed |= matches!(word, "-r" | "-nr");
                }
            }
        }
        for spec in specs
            .iter_mut()
            .filter(|spec| !spec.is_numeric && !spec.is_reversed)
        {
            (spec.is_numeric, spec.is_reversed) = (whole.is_numeric, whole.is_reversed);
        }
        Some(if specs.is_empty() && !options.is_empty() {
            vec![whole]
        } else {
            specs
        })
    }

    fn parse(text: &str) -> Option<Self> {
        let position = |text: &str, default: usize| {
            let text = text.trim_end_matches(['n', 'r']);
            let (field, byte) = text
                .split_once('.')
                .map_or((text, Ok(default)), |(f, b)| (f, b.parse()));
            Some((field.parse::<usize>().ok()?.checked_sub(1), byte.ok()?))
        };
        let (start, end) = text.split_once(',').unwrap_or((text, "0"));
        let ((field, byte), (last, bytes)) = (position(start, 1)?, position(end, 0)?);
        Some(Self {
            start: (field?, byte.checked_sub(1)?),
            end: last.map(|last| (last, Some(bytes).filter(|&bytes| bytes > 0))),
            is_numeric: text.contains('n'),
            is_reversed: text.contains('r'),
        })
    }

    /// This part of `key`, unless the key ends before it.
    pub(super) fn select<'k>(&self, key: &'k [u8], separator: &[u8]) -> Option<&'k [u8]> {
        let field_start = |before: usize| match before.checked_sub(1) {
            Some(index) => find_nth(key, separator, index).map(|at| at + separator.len()),
            None => Some(0),
        };
        let start = field_start(self.start.0)?.saturating_add(self.start.1);
        let end = self.end.and_then(|(before, bytes)| match bytes {
            Some(bytes) => Some(field_start(before)?.saturating_add(bytes)),
            None => find_nth(key, separator, before),
        });
        (start < key.len()).then(|| &key[start..end.unwrap_or(key.len()).clamp(start, key.len())])
    }

    /// Appends bytes that sort as this part of `key` should, whatever follows them.
    pub(super) fn encode(&self, key: &[u8], separator: &[u8], out: &mut Vec<u8>) {
        let (start, part) = (out.len(), self.select(key, separator));
        out.push(part.is_some().into());
        match part {
            Some(part) if self.is_numeric => encode_number(part, out),
            Some(part) => {
                part.iter().for_each(|&byte| {
                    out.extend([byte].into_iter().chain((byte == 0).then_some(1)))
                });
                out.extend([0, 0]);
            }
            None => {}
        }
        if self.is_reversed {
            invert(&mut out[start..]);
        }
    }
}

/// The decimal number that `text` starts with, which is zero if there is none. Any length is exact.
fn encode_number(text: &[u8], out: &mut Vec<u8>) {
    let count =
        |text: &[u8], test: fn(&u8) -> bool| text.iter().take_while(|byte| test(byte)).count();
    let (is_negative, text) = text
        .strip_prefix(b"-")
        .map_or((false, text), |rest| (true, rest));
    let text = &text[count(text, |&byte| byte == b'0')..];
    let (whole, rest) = text.split_at(count(text, u8::is_ascii_digit));
    let rest = rest.strip_prefix(b".").unwrap_or_default();
    let digits = &rest[..count(rest, u8::is_ascii_digit)];
    let fraction = &digits[..digits
        .iter()
        .rposition(|&digit| digit != b'0')
        .map_or(0, |last| last + 1)];

    let start = out.len();
    out.push(u8::MAX);
    out.extend(
        (whole.len() as u32)
            .to_be_bytes()
            .iter()
            .chain(whole)
            .chain(fraction)
            .chain(&[0]),
    );
    if is_negative && whole.len() + fraction.len() > 0 {
        invert(&mut out[start..]);
    }
}

fn invert(bytes: &mut [u8]) {
    bytes.iter_mut().for_each(|byte| *byte = !*byte);
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn encode(options: &str, key: &str) -> Vec<u8> {
        let mut out = Vec::new();
        KeySpec::parse_all(options)
            .unwrap()
            .iter()
            .for_each(|spec| spec.encode(key.as_bytes(), b" ", &mut out));
        out
    }

    #[test]
    fn positions_count_fields_and_bytes_from_one() {
        let select = |options| KeySpec::parse_all(options).unwrap()[0].select(b"ab::cde::f", b"::");
        assert_eq!(select("-k2,2"), Some(&b"cde"[..]));
        assert_eq!(select("-k 2"), Some(&b"cde::f"[..]));
        assert_eq!(select("-k1.2,2.1r"), Some(&b"b::c"[..]));
        assert_eq!(select("-k3,9"), Some(&b"f"[..]));
        assert_eq!(select("-k4"), None);
        assert!(
            ["-k", "-k0", "-k1.0", "-k1,2x"]
                .iter()
                .all(|options| KeySpec::parse_all(options).is_none())
        );
    }

    proptest! {
        #[test]
        fn numbers_sort_by_value(a in r"-?[019]{1,3}(\.[019]{0,3})?", b in r"-?[019]{1,3}(\.[019]{0,3})?") {
            let expected = a.parse::<f64>().unwrap().partial_cmp(&b.parse().unwrap()).unwrap();
            prop_assert_eq!(encode("-n", &a).cmp(&encode("-n", &b)), expected);
            prop_assert_eq!(encode("-k1 -nr", &b).cmp(&encode("-k1 -nr", &a)), expected);
        }

        #[test]
        fn later_parts_break_ties(a in ["[\0\u{1}a]{1,3}", "[ab]"], b in ["[\0\u{1}a]{1,3}", "[ab]"]) {
            let [x, y] = [&a, &b].map(|fields| encode("-k1,1r -k2,2", &fields.join(" ")));
            prop_assert_eq!(x.cmp(&y), b[0].cmp(&a[0]).then(a[1].cmp(&b[1])));
        }
    }
}
