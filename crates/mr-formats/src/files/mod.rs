//! Files that a job takes whole.

mod whole;

use std::io::{self, Read};

pub use whole::WholeFile;

use crate::block::{Block, Content};
use crate::error::{Position, invalid};
use crate::format::{Cuts, Format, Reader, Request};
use crate::options::Reading;
use crate::source::{OpenedFile, StoredFile, Stream};

const MAX_FILE_BYTES: u64 = 1 << 30;

pub(crate) struct WholeFiles;

impl Format for WholeFiles {
    fn cuts(&self, _: &StoredFile, _: &Reading, _: bool) -> Cuts {
        Cuts::Nowhere
    }

    fn open(&self, file: OpenedFile, request: &Request<'_>) -> io::Result<Option<Box<dyn Reader>>> {
        if request.piece.start > 0 {
            return Ok(None);
        }
        Ok(Some(Box::new(FileReader {
            unread: Some(file.stream),
            file: WholeFile::new(request.reading.named_encoding()),
        })))
    }
}

struct FileReader {
    unread: Option<Stream>,
    file: WholeFile,
}

impl Reader for FileReader {
    fn next_block(&mut self, _: usize) -> io::Result<Option<Block<'_>>> {
        let Some(stream) = self.unread.take() else {
            return Ok(None);
        };
        let len = stream
            .take(MAX_FILE_BYTES + 1)
            .read_to_end(&mut self.file.bytes)?;
        if len as u64 > MAX_FILE_BYTES {
            return Err(invalid(
                "the job takes whole files, and this one is over 1 GiB",
            ));
        }
        let position = Position {
            lines_before: Some(0),
            ..Position::default()
        };
        Ok(Some(Block::new(
            &self.file.bytes,
            Content::File(&self.file),
            1,
            position,
        )))
    }
}
