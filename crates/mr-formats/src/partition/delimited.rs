//! Adds the columns of its folders to the rows of a CSV or TSV file.

use std::io;

use super::names::{FolderColumn, folder_columns};
use crate::block::{Block, Content};
use crate::format::{Cuts, Format, Reader, Request};
use crate::options::Reading;
use crate::source::{OpenedFile, StoredFile};
use crate::table::{Batch, find_named_column};

pub(crate) struct WithFolderColumns(pub(crate) &'static dyn Format);

impl Format for WithFolderColumns {
    fn cuts(&self, file: &StoredFile, reading: &Reading, may_look: bool) -> Cuts {
        self.0.cuts(file, reading, may_look)
    }

    fn open(&self, file: OpenedFile, request: &Request<'_>) -> io::Result<Option<Box<dyn Reader>>> {
        let folders = folder_columns(&file.name);
        if folders.is_empty() {
            return self.0.open(file, request);
        }
        // The header is recognised by the names that the job uses, and it need not have these.
        let names: Vec<String> = folders.iter().map(|folder| folder.name.clone()).collect();
        let mut needs = request.needs.clone();
        needs
            .columns
            .retain(|name| find_named_column(&names, name) == Ok(None));
        let request = Request {
            needs: &needs,
            ..*request
        };
        let Some(inner) = self.0.open(file, &request)? else {
            return Ok(None);
        };
        Ok(Some(Box::new(ExtendedReader {
            inner,
            folders,
            extension: None,
        })))
    }
}

struct ExtendedReader {
    inner: Box<dyn Reader>,
    folders: Vec<FolderColumn>,
    /// It is made once the file's header is known.
    extension: Option<Batch>,
}

impl Reader for ExtendedReader {
    fn next_block(&mut self, limit: usize) -> io::Result<Option<Block<'_>>> {
        let Some(mut block) = self.inner.next_block(limit)? else {
            return Ok(None);
        };
        if let Content::Rows(rows) = block.content
            && let Some(header) = rows.header()
        {
            let extension = self
                .extension
                .get_or_insert_with(|| extend(header, &self.folders));
            block.content = Content::Rows(rows.extended(extension));
        }
        Ok(Some(block))
    }
}

fn extend(own_header: &[String], folders: &[FolderColumn]) -> Batch {
    let mut header = own_header.to_vec();
    let mut columns = Vec::new();
    for folder in folders.iter().filter(|folder| !folder.is_among(own_header)) {
        header.push(folder.name.clone());
        columns.push(folder.values());
    }
    Batch {
        header: header.into(),
        columns,
        ..Batch::default()
    }
}
