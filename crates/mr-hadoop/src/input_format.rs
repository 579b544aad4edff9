//! What the mapper gets for each line of the input, under each of Hadoop's input formats.

use std::io::Write;

use mr_job::Input;
use serde::{Deserialize, Serialize};

use crate::error::Error;
use crate::properties::{IGNORE_KEY, KEY_VALUE_SEPARATOR, Properties};
use crate::separator::{KeyEnd, split_at_returns};

/// The class that `-inputformat` names.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum InputFormat {
    #[default]
    Text,
    KeyValueText,
    NLine,
}

impl InputFormat {
    pub(crate) fn from_class(class: &str) -> Option<Self> {
        match class {
            "TextInputFormat" => Some(Self::Text),
            "KeyValueTextInputFormat" => Some(Self::KeyValueText),
            "NLineInputFormat" => Some(Self::NLine),
            _ => None,
        }
    }
}

/// How a line of the input becomes a line for the mapper.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct MapperInput {
    /// Where a line's key ends. Without this, the key is the line's offset in its file.
    key_end: Option<KeyEnd>,
    /// What follows the key. Without this, the mapper gets only the value.
    separator: Option<Vec<u8>>,
}

impl MapperInput {
    /// The lines for a mapper that is a command.
    pub(crate) fn for_command(properties: &Properties, format: InputFormat) -> Result<Self, Error> {
        let ignores_key = properties
            .get(IGNORE_KEY)?
            .unwrap_or(format == InputFormat::Text);
        let separator = properties.separator("stream.map.input.field.separator")?;
        Ok(Self {
            key_end: key_end(properties, format)?,
            separator: (!ignores_key).then_some(separator),
        })
    }

    /// The lines that stand for `IdentityMapper`'s output, and where their keys end.
    pub(crate) fn for_identity(
        properties: &Properties,
        format: InputFormat,
    ) -> Result<(Self, KeyEnd), Error> {
        let key_end = key_end(properties, format)?;
        let output = key_end.clone().unwrap_or(KeyEnd {
            separator: b"\t".to_vec(),
            inner_separators: 0,
        });
        let separator = Some(output.separator.clone());
        Ok((Self { key_end, separator }, output))
    }

    /// Whether the mapper gets each line's offset, so that lines must be read one at a time.
    pub(crate) fn has_offsets(&self) -> bool {
        self.key_end.is_none() && self.separator.is_some()
    }

    /// Appends the mapper's lines for `input` to `out`, unless they are the input as it is.
    pub(crate) fn rewrite(&self, input: Input<'_>, out: &mut Vec<u8>) -> bool {
        let text = input.bytes();
        if self.has_offsets() {
            let mut offset = input.offset();
            for line in split_at_returns(text) {
                write!(out, "{offset}").expect("a vector takes any bytes");
                out.extend_from_slice(self.separator.as_deref().unwrap_or_default());
                out.extend_from_slice(line);
                out.push(b'\n');
                offset += line.len() as u64 + 1;
            }
            return true;
        }
        if self.key_end.is_none() && memchr::memchr(b'\r', text).is_none() {
            return false;
        }
        for line in mr_job::lines(text).flat_map(|line| split_at_returns(line.get())) {
            let (key, value) = match &self.key_end {
                Some(key_end) => key_end.split(line),
                None => (&[][..], line),
            };
            if let Some(separator) = &self.separator {
                out.extend_from_slice(key);
                out.extend_from_slice(separator);
            }
            out.extend_from_slice(value);
            out.push(b'\n');
        }
        true
    }
}

fn key_end(properties: &Properties, format: InputFormat) -> Result<Option<KeyEnd>, Error> {
    if format != InputFormat::KeyValueText {
        return Ok(None);
    }
    let mut separator = properties.separator(KEY_VALUE_SEPARATOR)?;
    // Hadoop looks only at the first byte.
    separator.truncate(1);
    Ok(Some(KeyEnd {
        separator,
        inner_separators: 0,
    }))
}
