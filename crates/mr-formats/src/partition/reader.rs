//! Adds the columns of a file's folders to what its format reads.
//!
//! A format only has to let the file lack those columns. If it gives one as nulls, they are filled in.

use std::io;
use std::sync::Arc;

use super::lines::{ExtendedLines, LineForm};
use super::names::{FolderColumn, folder_columns};
use crate::block::{Block, Content};
use crate::feed::Feed;
use crate::format::{Cuts, Format, Purpose, Reader, Request};
use crate::json::{is_document, is_json_lines};
use crate::options::Reading;
use crate::rows::Rows;
use crate::source::{OpenedFile, StoredFile};
use crate::table::{Batch, BatchColumn, find_named_column};

pub(crate) struct WithFolderColumns(pub(crate) &'static dyn Format);

impl Format for WithFolderColumns {
    fn cuts(&self, file: &StoredFile, reading: &Reading, may_look: bool) -> Cuts {
        self.0.cuts(file, reading, may_look)
    }

    fn open(&self, file: OpenedFile, request: &Request<'_>) -> io::Result<Option<Box<dyn Reader>>> {
        let folders = folder_columns(&file.name);
        if folders.is_empty() || request.purpose == Purpose::Cut {
            return self.0.open(file, request);
        }
        let is_json = request.needs.feed == Feed::JsonLines
            || is_json_lines(&file.name, &file.head) && !is_document(&file.head);
        let request = Request {
            folders: &folders,
            ..*request
        };
        let Some(inner) = self.0.open(file, &request)? else {
            return Ok(None);
        };
        let form = match inner.header_dialect() {
            _ if is_json => Some(LineForm::Json),
            dialect => dialect.map(LineForm::Delimited),
        };
        Ok(Some(Box::new(ExtendedReader {
            inner,
            takes_all: request.needs.columns.is_empty(),
            lines: form.map(ExtendedLines::new),
            batch: Batch::default(),
            folders,
        })))
    }
}

struct ExtendedReader {
    inner: Box<dyn Reader>,
    folders: Vec<FolderColumn>,
    /// Whether the job names no columns, and so gets those of all folders.
    takes_all: bool,
    /// The columns that the current block's rows get.
    batch: Batch,
    /// It is `None` if lines of this file have no named columns to add to.
    lines: Option<ExtendedLines>,
}

impl Reader for ExtendedReader {
    fn next_block(&mut self, limit: usize) -> io::Result<Option<Block<'_>>> {
        let Some(mut block) = self.inner.next_block(limit)? else {
            return Ok(None);
        };
        let Content::Rows(rows) = block.content else {
            if let Some(lines) = &mut self.lines {
                block = lines.extend(block, &self.folders)?;
            }
            return Ok(Some(block));
        };
        if let Some(own) = rows.any_batch() {
            self.batch = own.clone();
            fill_nulls(&mut self.batch, &self.folders);
            if self.takes_all {
                append_columns(&mut self.batch, &self.folders);
            }
            block.content = Content::Rows(Rows::of_batch(&self.batch));
        } else if let Some(header) = rows.header() {
            self.batch = Batch {
                header: header.into(),
                ..Batch::default()
            };
            append_columns(&mut self.batch, &self.folders);
            block.content = Content::Rows(rows.extended(&self.batch));
        }
        Ok(Some(block))
    }
}

/// Gives a folder's value to the rows that have none in its column. Typed columns are the file's own.
fn fill_nulls(batch: &mut Batch, folders: &[FolderColumn]) {
    for folder in folders {
        if let Some(value) = &folder.value
            && let Ok(Some(index)) = find_named_column(&batch.header, &folder.name)
            && let Some(BatchColumn::Text(column)) = batch.columns.get_mut(index)
        {
            *column = Arc::new(column.fill_nulls(batch.len, value));
        }
    }
}

/// Adds the columns that the header lacks.
fn append_columns(batch: &mut Batch, folders: &[FolderColumn]) {
    let mut header = batch.header.to_vec();
    for folder in folders {
        if !folder.is_among(&batch.header) {
            header.push(folder.name.clone());
            batch.columns.push(folder.values());
        }
    }
    batch.header = header.into();
}
