//! Writes fields as JSON.

use serde::de::IgnoredAny;

use crate::table::FieldKind;
use crate::write::encoder::Field;

/// Writes rows as objects that all have the same keys.
pub(crate) struct ObjectWriter {
    /// What stands before the value of each column.
    prefixes: Vec<Vec<u8>>,
}

impl ObjectWriter {
    pub(crate) fn new<'a>(names: impl Iterator<Item = &'a str>) -> Self {
        let mut prefixes = Vec::new();
        for name in names {
            let mut prefix = Vec::new();
            if !prefixes.is_empty() {
                prefix.push(b',');
            }
            write_json_name(name, &mut prefix);
            prefixes.push(prefix);
        }
        Self { prefixes }
    }

    /// Appends a row and a line end, or fails with the index of a field that has no JSON.
    #[inline]
    pub(crate) fn write_line<'a>(
        &self,
        fields: impl Iterator<Item = Field<'a>>,
        out: &mut Vec<u8>,
    ) -> Result<(), usize> {
        out.push(b'{');
        for (index, (prefix, field)) in self.prefixes.iter().zip(fields).enumerate() {
            out.extend_from_slice(prefix);
            write_json_field(field.kind, field.text, out).map_err(|_| index)?;
        }
        out.extend_from_slice(b"}\n");
        Ok(())
    }
}

/// Appends the key of a member and its colon.
pub(crate) fn write_json_name(name: &str, out: &mut Vec<u8>) {
    write_json_string(name, out);
    out.push(b':');
}

pub(crate) fn write_json_string(text: &str, out: &mut Vec<u8>) {
    serde_json::to_writer(out, text).expect("a Vec takes any write");
}

/// Turns the JSON from `start` on into the key of a member, which must be a string, and its colon.
pub(crate) fn write_json_key(start: usize, out: &mut Vec<u8>) {
    if out[start] != b'"' {
        let json = out.split_off(start);
        write_json_string(&String::from_utf8_lossy(&json), out);
    }
    out.push(b':');
}

/// Appends a field, or fails with what it should have been. Binary data is an array of numbers, as
/// serde has it. JSON has no numbers for `NaN` and the infinities, so those are strings.
pub(crate) fn write_json_field(
    kind: FieldKind,
    field: &[u8],
    out: &mut Vec<u8>,
) -> Result<(), &'static str> {
    let text = || str::from_utf8(field).map_err(|_| "UTF-8");
    let is_json = || serde_json::from_slice::<IgnoredAny>(field).is_ok();
    match kind {
        FieldKind::Null => out.extend_from_slice(b"null"),
        FieldKind::Bytes => serde_json::to_writer(out, field).expect("a Vec takes any write"),
        FieldKind::Untyped | FieldKind::Text => write_json_string(text()?, out),
        FieldKind::Literal if matches!(field, b"NaN" | b"inf" | b"-inf") => {
            write_json_string(text()?, out);
        }
        FieldKind::Literal | FieldKind::Nested if is_json() => {
            // Within JSON, a line end can only be white space.
            out.extend(field.iter().filter(|byte| !b"\r\n".contains(byte)));
        }
        FieldKind::Literal | FieldKind::Nested => return Err("JSON"),
    }
    Ok(())
}
