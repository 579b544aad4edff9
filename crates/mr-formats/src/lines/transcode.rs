//! Turns another encoding into UTF-8. Malformed text is an error, since replacing it would merge keys.

use std::io::{self, BufRead, BufReader, Cursor, Read};

use encoding_rs::{Decoder, DecoderResult, Encoding};

use crate::error::invalid;
use crate::source::Stream;

pub(super) struct Transcoder {
    stored: BufReader<Stream>,
    /// Until the text has ended.
    decoder: Option<Decoder>,
    offset: usize,
    text: Cursor<Vec<u8>>,
}

impl Transcoder {
    pub(super) fn new(stored: Stream, encoding: &'static Encoding) -> Self {
        let decoder = Some(encoding.new_decoder_with_bom_removal());
        Self {
            stored: BufReader::with_capacity(64 << 10, stored),
            decoder,
            offset: 0,
            text: Cursor::default(),
        }
    }
}

impl Read for Transcoder {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.text.fill_buf()?.is_empty()
            && let Some(decoder) = &mut self.decoder
        {
            let stored = self.stored.fill_buf()?;
            let text = self.text.get_mut();
            text.resize(3 * stored.len() + 16, 0);
            let (result, read, written) =
                decoder.decode_to_utf8_without_replacement(stored, text, stored.is_empty());
            text.truncate(written);
            self.offset += read;
            if let DecoderResult::Malformed(..) = result {
                let name = decoder.encoding().name();
                let at = self.offset;
                return Err(invalid(format!(
                    "it is not {name} near byte {at}; mend it, or pass another `--encoding`"
                )));
            } else if stored.is_empty() {
                self.decoder = None;
            }
            self.stored.consume(read);
            self.text.set_position(0);
        }
        self.text.read(buffer)
    }
}
