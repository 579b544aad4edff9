//! Batches as lines, for jobs that read no table.

use std::io;

use crate::block::{Block, Content};
use crate::csv::write_tsv_row;
use crate::error::invalid;
use crate::feed::Feed;
use crate::format::{Cuts, Format, Reader, Request};
use crate::json::ObjectWriter;
use crate::options::Reading;
use crate::source::{OpenedFile, StoredFile};
use crate::table::{Batch, TextColumn};
use crate::write::encoder::Field;

/// Gives the batches of a format as JSON Lines or as TSV, whichever the job reads.
pub(crate) struct AsLines(pub(crate) &'static dyn Format);

impl Format for AsLines {
    fn cuts(&self, file: &StoredFile, reading: &Reading, may_look: bool) -> Cuts {
        self.0.cuts(file, reading, may_look)
    }

    fn open(&self, file: OpenedFile, request: &Request<'_>) -> io::Result<Option<Box<dyn Reader>>> {
        let Some(batches) = self.0.open(file, request)? else {
            return Ok(None);
        };
        let feed = request.needs.feed;
        Ok(Some(Box::new(RowLineReader {
            batches,
            is_json: feed == Feed::JsonLines,
            owes_header: feed == Feed::Piped { header: true },
            lines: Vec::new(),
        })))
    }
}

struct RowLineReader {
    batches: Box<dyn Reader>,
    is_json: bool,
    owes_header: bool,
    lines: Vec<u8>,
}

impl Reader for RowLineReader {
    fn next_block(&mut self, limit: usize) -> io::Result<Option<Block<'_>>> {
        let Some(block) = self.batches.next_block(limit)? else {
            return Ok(None);
        };
        let batch = match block.content {
            Content::Rows(rows) => rows.batch(),
            _ => None,
        };
        let batch = batch.expect("the format gives batches");
        self.lines.clear();
        if std::mem::take(&mut self.owes_header) {
            write_tsv_row(batch.header().iter().map(String::as_bytes), &mut self.lines);
        }
        let content = if self.is_json {
            write_json_lines(batch, &mut self.lines)?;
            Content::Lines
        } else {
            write_tsv(batch, &mut self.lines);
            Content::Text
        };
        Ok(Some(Block {
            bytes: &self.lines,
            content,
            ..block
        }))
    }
}

fn text_columns(batch: &Batch) -> Vec<&TextColumn> {
    (0..batch.header().len())
        .filter_map(|column| batch.text(column))
        .collect()
}

fn write_tsv(batch: &Batch, out: &mut Vec<u8>) {
    let columns = text_columns(batch);
    for row in 0..batch.len() {
        write_tsv_row(columns.iter().map(|column| column.get(row).get()), out);
    }
}

fn write_json_lines(batch: &Batch, out: &mut Vec<u8>) -> io::Result<()> {
    let columns = text_columns(batch);
    let objects = ObjectWriter::new(batch.header().iter().map(String::as_str));
    for row in 0..batch.len() {
        let fields = columns.iter().map(|column| Field {
            kind: column.kind(row),
            text: column.get(row).get(),
        });
        objects.write_line(fields, out).map_err(|column| {
            invalid(format!(
                "its column {:?} is not UTF-8",
                batch.header()[column]
            ))
        })?;
    }
    Ok(())
}
