//! Files that are read as lines, whatever those hold.

use std::io;

use super::line_ends::LineEnds;
use super::text::{FIRST_LINE_BYTES, Text, text_cuts};
use crate::block::Block;
use crate::error::invalid;
use crate::feed::Feed;
use crate::format::{Cuts, Format, Purpose, Reader, Request};
use crate::json::{NOT_JSON_LINES, is_indented};
use crate::options::Reading;
use crate::source::{OpenedFile, StoredFile};

pub(crate) struct PlainLines;

impl Format for PlainLines {
    fn cuts(&self, file: &StoredFile, reading: &Reading, may_look: bool) -> Cuts {
        text_cuts(file, reading, may_look)
    }

    fn open(&self, file: OpenedFile, request: &Request<'_>) -> io::Result<Option<Box<dyn Reader>>> {
        let mut text = Text::open(file, request.reading)?;
        if request.needs.feed == Feed::JsonLines && is_indented(text.peek(FIRST_LINE_BYTES)?) {
            return Err(invalid(NOT_JSON_LINES));
        }
        if !text.enter(request, &LineEnds)? {
            return Ok(None);
        }
        let drops_returns = request.needs.feed == Feed::Blocks && request.purpose != Purpose::Cut;
        Ok(Some(Box::new(LineReader {
            text,
            drops_returns,
        })))
    }
}

struct LineReader {
    text: Text,
    drops_returns: bool,
}

impl Reader for LineReader {
    fn next_block(&mut self, limit: usize) -> io::Result<Option<Block<'_>>> {
        let rows = self.text.next_rows(&LineEnds, limit)?;
        Ok(rows.map(|rows| rows.into_lines(self.drops_returns)))
    }
}
