//! The members of a JSON object, without parsing their values.

use std::borrow::Cow;
use std::fmt;

use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

/// A JSON string, which is copied only if it has escapes.
#[derive(Deserialize)]
pub(crate) struct JsonString<'a>(#[serde(borrow)] pub(crate) Cow<'a, str>);

/// Calls `visit` with each key of an object and the JSON of its value.
#[inline]
pub(crate) fn for_each_member<'a>(
    object: &'a str,
    visit: impl FnMut(&str, &'a str),
) -> serde_json::Result<()> {
    let mut parser = serde_json::Deserializer::from_str(object);
    parser.deserialize_map(Members(visit))?;
    parser.end()
}

struct Members<F>(F);

impl<'a, F: FnMut(&str, &'a str)> Visitor<'a> for Members<F> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("an object")
    }

    #[inline]
    fn visit_map<M: MapAccess<'a>>(mut self, mut members: M) -> Result<(), M::Error> {
        while let Some(JsonString(key)) = members.next_key()? {
            (self.0)(&key, members.next_value::<&RawValue>()?.get());
        }
        Ok(())
    }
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
