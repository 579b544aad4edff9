//! The `-k2,3nr` options of `KeyFieldBasedPartitioner` and `KeyFieldBasedComparator`.

use mr_script::sort_key::{self, DecimalText};
use serde::{Deserialize, Serialize};

use crate::separator::find_nth;

/// A part of a key, and how it sorts.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct KeySpec {
    start: KeyPosition,
    /// Without this, the part runs to the end of the key. With 0 bytes, it takes all of that field.
    end: Option<KeyPosition>,
    is_numeric: bool,
    is_reversed: bool,
}

/// A place in a key: after this many fields, and then after this many bytes.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct KeyPosition {
    fields: usize,
    bytes: usize,
}

impl KeySpec {
    /// Like Hadoop, this passes over any word but `-n`, `-r`, `-nr` and `-k`.
    pub(crate) fn parse_all(options: &str) -> Option<Vec<Self>> {
        let mut specs = Vec::new();
        let mut whole_key = Self::default();
        let mut words = options.split_whitespace();
        while let Some(word) = words.next() {
            match word.strip_prefix("-k") {
                Some("") => specs.push(Self::parse(words.next()?)?),
                Some(spec) => specs.push(Self::parse(spec)?),
                None => {
                    whole_key.is_numeric |= matches!(word, "-n" | "-nr");
                    whole_key.is_reversed |= matches!(word, "-r" | "-nr");
                }
            }
        }
        for spec in &mut specs {
            if !spec.is_numeric && !spec.is_reversed {
                spec.is_numeric = whole_key.is_numeric;
                spec.is_reversed = whole_key.is_reversed;
            }
        }
        if specs.is_empty() && !options.is_empty() {
            specs.push(whole_key);
        }
        Some(specs)
    }

    /// Reads `FIELD[.BYTE][nr][,FIELD[.BYTE][nr]]`, where both count from 1.
    fn parse(text: &str) -> Option<Self> {
        let (start, end) = text.split_once(',').unwrap_or((text, "0"));
        let (first_field, first_byte) = parse_numbers(start, "1")?;
        let (last_field, last_byte) = parse_numbers(end, "0")?;
        Some(Self {
            start: KeyPosition {
                fields: first_field.checked_sub(1)?,
                bytes: first_byte.checked_sub(1)?,
            },
            end: last_field.checked_sub(1).map(|fields| KeyPosition {
                fields,
                bytes: last_byte,
            }),
            is_numeric: text.contains('n'),
            is_reversed: text.contains('r'),
        })
    }

    /// This part of `key`, unless the key ends before it.
    pub(crate) fn select<'k>(&self, key: &'k [u8], separator: &[u8]) -> Option<&'k [u8]> {
        let start = self
            .start
            .find(key, separator)
            .filter(|&at| at < key.len())?;
        let end = match self.end {
            None => None,
            Some(KeyPosition { fields, bytes: 0 }) => find_nth(key, separator, fields),
            Some(end) => end.find(key, separator),
        };
        Some(&key[start..end.unwrap_or(key.len()).clamp(start, key.len())])
    }

    /// Appends bytes that sort as this part of `key` should, whatever follows them.
    pub(crate) fn encode(&self, key: &[u8], separator: &[u8], out: &mut Vec<u8>) {
        let start = out.len();
        let part = self.select(key, separator);
        out.push(part.is_some().into());
        match part {
            Some(part) if self.is_numeric => DecimalText::leading(part).append_to(out),
            Some(part) => sort_key::append_text(part, out),
            None => {}
        }
        if self.is_reversed {
            sort_key::reverse(&mut out[start..]);
        }
    }
}

impl KeyPosition {
    /// Its offset in `key`, if the key has enough fields.
    fn find(self, key: &[u8], separator: &[u8]) -> Option<usize> {
        let field_start = match self.fields {
            0 => 0,
            fields => find_nth(key, separator, fields - 1)? + separator.len(),
        };
        Some(field_start.saturating_add(self.bytes))
    }
}

/// The field and the byte of `FIELD[.BYTE][nr]`.
fn parse_numbers(text: &str, default_byte: &str) -> Option<(usize, usize)> {
    let text = text.trim_end_matches(['n', 'r']);
    let (field, byte) = text.split_once('.').unwrap_or((text, default_byte));
    Some((field.parse().ok()?, byte.parse().ok()?))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn encode(options: &str, key: &str) -> Vec<u8> {
        let mut out = Vec::new();
        for spec in KeySpec::parse_all(options).unwrap() {
            spec.encode(key.as_bytes(), b" ", &mut out);
        }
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
