//! The members of a JSON object, without parsing their values.
//!
//! Plain strings and numbers make up most lines, and are passed over here. serde_json checks every
//! other value, and explains every fault.

use std::borrow::Cow;
use std::collections::HashMap;

use serde::Deserialize;
use serde::de::{Error as _, IgnoredAny};
use wide::u8x16;

/// A JSON string, which is copied only if it has escapes.
#[derive(Deserialize)]
struct JsonString<'a>(#[serde(borrow)] Cow<'a, str>);

/// Calls `visit` with each key of an object and the JSON of its value.
#[inline]
pub(crate) fn for_each_member<'a>(
    object: &'a str,
    visit: impl FnMut(&str, &'a str),
) -> serde_json::Result<()> {
    let mut cursor = Cursor {
        text: object,
        at: 0,
    };
    cursor.visit_object(visit).ok_or_else(|| fault_in(object))
}

#[cold]
fn fault_in(object: &str) -> serde_json::Error {
    let parsed = serde_json::from_str::<HashMap<String, IgnoredAny>>(object);
    parsed
        .err()
        .unwrap_or_else(|| serde_json::Error::custom("it is malformed"))
}

/// A place in some JSON. Each method moves past what it names, or gives `None` if that is not there.
struct Cursor<'a> {
    text: &'a str,
    at: usize,
}

impl<'a> Cursor<'a> {
    #[inline(always)]
    fn visit_object(&mut self, mut visit: impl FnMut(&str, &'a str)) -> Option<()> {
        self.mark(b'{')?;
        let mut has_more = self.peek() != Some(b'}');
        while has_more {
            let key = self.key()?;
            self.mark(b':')?;
            visit(&key, self.value()?);
            has_more = self.mark(b',').is_some();
        }
        self.mark(b'}')?;
        self.peek().is_none().then_some(())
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
        match plain_string_len(&self.text.as_bytes()[self.at..]) {
            Some(len) => {
                let key = &self.text[self.at + 1..self.at + len - 1];
                self.at += len;
                Some(key.into())
            }
            None => unquote(self.value()?).ok(),
        }
    }

    #[inline(always)]
    fn value(&mut self) -> Option<&'a str> {
        let first = self.peek()?;
        let rest = &self.text[self.at..];
        let plain_len = match first {
            b'"' => plain_string_len(rest.as_bytes()),
            _ => plain_number_len(rest.as_bytes()),
        };
        let len = plain_len.or_else(|| any_value_len(rest))?;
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
    let digits_from = |start: usize| {
        let count = bytes[start..]
            .iter()
            .take_while(|byte| byte.is_ascii_digit())
            .count();
        (count > 0).then_some(count)
    };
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

#[inline(never)]
fn any_value_len(text: &str) -> Option<usize> {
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
mod tests {
    use proptest::{collection::vec, option, prelude::*, sample::Index};
    use serde_json::value::RawValue;

    use super::*;

    const STRING: &str = r#""([aé ]{1,20}|\\"|\\\\|\\u00e9|\\ud800){0,2}""#;
    const OTHER: &str = r#"-?(0|[19]0{0,2})(\.05)?([eE]-?1)?|true|null|\[1, "\]"\]|\{"a":\{\}\}"#;

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(3000))]

        #[test]
        fn members_and_faults_agree_with_serde_json(
            members in vec((STRING, " ?: ?", prop_oneof![STRING, OTHER]), 0..4),
            change in option::of((any::<Index>(), 0..2usize, "[-0.e\",:{}\\\\ \t\u{1}\u{c}]?")),
        ) {
            let members = members.into_iter().map(|(key, colon, value)| key + &colon + &value);
            let mut text = format!("{{{}}}", members.collect::<Vec<_>>().join(","));
            if let Some((at, removed, inserted)) = change {
                let at = text.floor_char_boundary(at.index(text.len() + 1));
                text.replace_range(at..text.ceil_char_boundary(at + removed), &inserted);
            }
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
