//! A whole file's bytes, which become text only when a job asks for that.

use std::sync::OnceLock;

use encoding_rs::{Encoding, UTF_8};

use crate::error::BadRecord;
use crate::text::choose_encoding;

/// The contents of a file that a job takes whole.
#[derive(Debug)]
pub struct WholeFile {
    pub(super) bytes: Vec<u8>,
    named_encoding: Option<&'static Encoding>,
    transcoded: OnceLock<Option<String>>,
}

impl WholeFile {
    pub(super) fn new(named_encoding: Option<&'static Encoding>) -> Self {
        Self {
            bytes: Vec::new(),
            named_encoding,
            transcoded: OnceLock::new(),
        }
    }

    /// Its text without a byte-order mark: transcoded to UTF-8, or else its own unchecked bytes.
    pub fn utf8_bytes(&self) -> Result<&[u8], BadRecord> {
        let (encoding, mark_len) =
            choose_encoding(&self.bytes, self.named_encoding).map_err(BadRecord)?;
        let unmarked = &self.bytes[mark_len..];
        if encoding == UTF_8 {
            return Ok(unmarked);
        }
        let transcode = || {
            let text = encoding.decode_without_bom_handling_and_without_replacement(unmarked)?;
            Some(text.into_owned())
        };
        match self.transcoded.get_or_init(transcode) {
            Some(text) => Ok(text.as_bytes()),
            None => Err(BadRecord(format!(
                "this is not {}; mend it, or pass another `--encoding`",
                encoding.name()
            ))),
        }
    }
}
