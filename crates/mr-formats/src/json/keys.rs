//! The members of a JSON object, without parsing their values.
//!
//! Plain strings and numbers make up most lines, and are passed over here. serde_json checks every
//! other value, and explains every fault.

use std::borrow::Cow;
use std::collections::HashMap;

use serde::Deserialize;
use serde::de::{Error as _, IgnoredAny};
use wide::u8x16;

use crate::table::{FieldKind, ShortDecimal};
use crate::text::Span;

/// A JSON string, which is copied only if it has escapes.
#[derive(Deserialize)]
struct JsonString<'a>(#[serde(borrow)] Cow<'a, str>);

/// Calls `visit` with each key of an object and the JSON of its value.
#[inline]
pub(crate) fn for_each_member<'a>(
    object: &'a str,
    visit: impl FnMut(&str, &'a str),
) -> serde_json::Result<()> {
    let mut cursor = JsonCursor::new(object, object.as_bytes());
    cursor.visit_object(visit).ok_or_else(|| fault_in(object))
}

#[cold]
pub(super) fn fault_in(object: &str) -> serde_json::Error {
    let parsed = serde_json::from_str::<HashMap<String, IgnoredAny>>(object);
    parsed
        .err()
        .unwrap_or_else(|| serde_json::Error::custom("it is malformed"))
}

/// A place in some JSON. Each method moves past what it names, or gives `None` if that is not there.
pub(super) struct JsonCursor<'a> {
    text: &'a str,
    /// The same, and perhaps a line end and more, so that its last bytes too can be loaded many at once.
    padded: &'a [u8],
    pub(super) at: usize,
}

/// The value of a member.
#[derive(Clone, Copy)]
pub(super) enum MemberValue<'a> {
    /// A number or a string without escapes, with its text.
    Plain(FieldKind, Span<'a, [u8]>),
    Json(&'a str),
}

impl<'a> JsonCursor<'a> {
    #[inline(always)]
    pub(super) fn new(text: &'a str, padded: &'a [u8]) -> Self {
        Self {
            text,
            padded,
            at: 0,
        }
    }

    #[inline(always)]
    fn visit_object(&mut self, mut visit: impl FnMut(&str, &'a str)) -> Option<()> {
        while let Some(key) = self.next_key()? {
            visit(&key, self.json()?);
        }
        Some(())
    }

    /// Moves from the start of an object, or from the end of a member, to the next member's value.
    /// There is no key at the object's end.
    #[inline(always)]
    pub(super) fn next_key(&mut self) -> Option<Option<Cow<'a, str>>> {
        let is_first = self.at == 0;
        if is_first {
            self.mark(b'{')?;
        }
        if self.mark(b'}').is_some() {
            return self.peek().is_none().then_some(None);
        }
        if !is_first {
            self.mark(b',')?;
        }
        let key = self.key()?;
        self.mark(b':')?;
        self.peek()?;
        Some(Some(key))
    }

    /// All that is left of the text, followed by its padding.
    #[inline(always)]
    pub(super) fn padded_rest(&self) -> &'a [u8] {
        &self.padded[self.at..]
    }

    #[inline(always)]
    pub(super) fn rest_of_text(&self) -> &'a str {
        &self.text[self.at..]
    }

    /// Moves past white space, and gives the byte after it.
    #[inline(always)]
    fn peek(&mut self) -> Option<u8> {
        loop {
            match *self.text.as_bytes().get(self.at)? {
                b' ' | b'\t' | b'\r' | b'\n' => self.at += 1,
                byte => return Some(byte),
            }
        }
    }

    #[inline(always)]
    fn mark(&mut self, mark: u8) -> Option<()> {
        (self.peek()? == mark).then(|| self.at += 1)
    }

    #[inline(always)]
    fn key(&mut self) -> Option<Cow<'a, str>> {
        if self.peek()? != b'"' {
            return None;
        }
        match self.plain_string() {
            Some(key) => Some(key.into()),
            None => unquote(self.any_json()?).ok(),
        }
    }

    /// A string without escapes, which must start right here.
    #[inline(always)]
    pub(super) fn plain_string(&mut self) -> Option<&'a str> {
        let start = self.at;
        let rest = &self.padded[start..];
        if rest.first() != Some(&b'"') {
            return None;
        }
        self.at += plain_string_len(rest)?;
        Some(&self.text[start + 1..self.at - 1])
    }

    /// A whole number without a sign, which must start right here.
    #[inline(always)]
    pub(super) fn short_unsigned(&mut self) -> Option<u64> {
        let rest = &self.padded[self.at..];
        if !rest.first()?.is_ascii_digit() {
            return None;
        }
        let len = plain_number_len(rest)?;
        let number = ShortDecimal::parse(Span::new(rest, len), b'.')?;
        if number.scale > 0 {
            return None;
        }
        self.at += len;
        Some(number.units as u64)
    }

    /// Any value, as it is written.
    #[inline(always)]
    pub(super) fn json(&mut self) -> Option<&'a str> {
        self.peek()?;
        let start = self.at;
        self.value()?;
        Some(&self.text[start..self.at])
    }

    #[inline(always)]
    pub(super) fn value(&mut self) -> Option<MemberValue<'a>> {
        let first = self.peek()?;
        let start = self.at;
        let rest = &self.padded[start..];
        if first == b'"' {
            if let Some(len) = plain_string_len(rest) {
                self.at += len;
                let text = Span::within(self.padded, start + 1, self.at - 1);
                return Some(MemberValue::Plain(FieldKind::Text, text));
            }
        } else if let Some(len) = plain_number_len(rest) {
            self.at += len;
            return Some(MemberValue::Plain(FieldKind::Literal, Span::new(rest, len)));
        }
        self.any_json().map(MemberValue::Json)
    }

    #[inline(always)]
    fn any_json(&mut self) -> Option<&'a str> {
        let rest = self.rest_of_text();
        let len = any_value_len(rest)?;
        self.at += len;
        Some(&rest[..len])
    }
}

/// The length of the string that starts here, if it has no escapes.
#[inline(always)]
fn plain_string_len(bytes: &[u8]) -> Option<usize> {
    const LAST_CONTROL: u8 = 0x1f;
    let mut len = 1;
    while let Some(&chunk) = bytes[len..].first_chunk() {
        let chunk = u8x16::from_array(chunk);
        let stops = chunk.simd_eq(u8x16::splat(b'"'))
            | chunk.simd_eq(u8x16::splat(b'\\'))
            | chunk.simd_eq(chunk.min(u8x16::splat(LAST_CONTROL)));
        let stops = stops.to_bitmask();
        if stops != 0 {
            len += stops.trailing_zeros() as usize;
            return (bytes[len] == b'"').then_some(len + 1);
        }
        len += size_of::<u8x16>();
    }
    let is_stop = |byte: &u8| matches!(byte, b'"' | b'\\' | ..=LAST_CONTROL);
    len += bytes[len..].iter().position(is_stop)?;
    (bytes[len] == b'"').then_some(len + 1)
}

/// The length of the number that starts here, if it is one and has no exponent.
#[inline(always)]
fn plain_number_len(bytes: &[u8]) -> Option<usize> {
    let digits_from = |start: usize| Some(count_digits(&bytes[start..])).filter(|&count| count > 0);
    let mut len = usize::from(bytes[0] == b'-');
    let whole_digits = digits_from(len)?;
    if whole_digits > 1 && bytes[len] == b'0' {
        return None;
    }
    len += whole_digits;
    if bytes.get(len) == Some(&b'.') {
        len += 1 + digits_from(len + 1)?;
    }
    (!matches!(bytes.get(len), Some(b'e' | b'E'))).then_some(len)
}

/// How many digits these bytes start with.
#[inline(always)]
fn count_digits(bytes: &[u8]) -> usize {
    if let Some(&chunk) = bytes.first_chunk() {
        let values = u8x16::from_array(chunk) - u8x16::splat(b'0');
        let digits = values.simd_eq(values.min(u8x16::splat(9)));
        let count = digits.to_bitmask().trailing_ones() as usize;
        if count < size_of::<u8x16>() {
            return count;
        }
    }
    let digits = bytes.iter().take_while(|byte| byte.is_ascii_digit());
    digits.count()
}

#[inline(never)]
fn any_value_len(text: &str) -> Option<usize> {
    if let Some(word) = ["null", "true", "false"]
        .into_iter()
        .find(|word| text.starts_with(word))
    {
        return Some(word.len());
    }
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    values.next()?.ok()?;
    Some(values.byte_offset())
}

/// What a well-formed JSON string stands for. It fails on half of a surrogate pair.
#[inline]
pub(crate) fn unquote(string: &str) -> serde_json::Result<Cow<'_, str>> {
    if !string.contains('\\') {
        return Ok(string[1..string.len() - 1].into());
    }
    Ok(serde_json::from_str::<JsonString<'_>>(string)?.0)
}

/// Where exports were joined, byte-order marks stand before a line.
#[inline]
pub(super) fn without_marks(mut line: &str) -> &str {
    while let Some(rest) = line.strip_prefix("\u{feff}") {
        line = rest;
    }
    line
}

#[cfg(test)]
pub(super) mod tests {
    use proptest::{collection::vec, option, prelude::*, sample::Index};
    use serde_json::value::RawValue;

    use super::*;

    const STRING: &str = r#""([aé ]{1,20}|\\"|\\\\|\\u00e9|\\ud800){0,2}""#;
    const OTHER: &str =
        r#"-?(0|[19]0{0,2}|1[0-9]{14,17})(\.05)?([eE]-?1)?|true|null|\[1, "\]"\]|\{"a":\{\}\}"#;

    /// Objects whose keys match a pattern. Half have one random change.
    pub(in crate::json) fn objects(key: &'static str) -> impl Strategy<Value = String> {
        let members = vec((key, " ?: ?", prop_oneof![STRING, OTHER]), 0..4);
        let change = option::of((any::<Index>(), 0..2usize, "[-0.e\",:{}\\\\ \t\u{1}\u{c}]?"));
        (members, change).prop_map(|(members, change)| {
            let members = members
                .into_iter()
                .map(|(key, colon, value)| key + &colon + &value);
            let mut text = format!("{{{}}}", members.collect::<Vec<_>>().join(","));
            if let Some((at, removed, inserted)) = change {
                let at = text.floor_char_boundary(at.index(text.len() + 1));
                text.replace_range(at..text.ceil_char_boundary(at + removed), &inserted);
            }
            text
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(3000))]

        #[test]
        fn members_and_faults_agree_with_serde_json(text in objects(STRING)) {
            let mut found = HashMap::new();
            let visited = for_each_member(&text, |key, value| {
                found.insert(key.to_owned(), value);
            });
            let expected = serde_json::from_str::<HashMap<String, &RawValue>>(&text).ok();
            let expected = expected.map(|members| members.into_iter().map(|(key, value)| (key, value.get())).collect());
            prop_assert_eq!(visited.ok().map(|()| found), expected, "{}", text);
        }
    }
}
