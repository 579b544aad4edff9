//! Stages an attempt's output files.

use std::io::{self, Write};
use std::sync::Arc;

use mr_core::AttemptId;
use mr_data::formats::{Compression, SKIPPED_FOLDER, Writing};
use mr_data::{FileNumber, OutputFiles};
use mr_job::engine::{Files, Sink};
use mr_protocol::JobSpec;
use mr_store::{Part, PartWriter};
use parking_lot::Mutex;

use super::relay::{Relay, RelayWriter};
use super::sight::Sight;

/// A piece is numbered by a task of an earlier stage, and no stage has more tasks than these digits count.
const PIECE_DIGITS: usize = 7;
/// No split or partition has more items than these digits count.
const ITEM_DIGITS: usize = 12;

#[derive(Clone)]
pub(crate) struct AttemptFiles {
    spec: Arc<JobSpec>,
    is_direct: bool,
    relay: Relay,
    attempt: AttemptId,
    finished: Arc<Mutex<Vec<Part>>>,
}

impl AttemptFiles {
    pub(crate) fn new(spec: Arc<JobSpec>, sight: Sight, relay: Relay, attempt: AttemptId) -> Self {
        Self {
            spec,
            is_direct: sight.writes_output,
            relay,
            attempt,
            finished: Arc::default(),
        }
    }

    pub(crate) fn finished_parts(&self) -> Vec<Part> {
        std::mem::take(&mut self.finished.lock())
    }

    fn stage(&self, name: String) -> io::Result<StagedFile> {
        let writer = if self.is_direct {
            StagingWriter::Direct(self.spec.destination.create(self.attempt.0, &name)?)
        } else {
            StagingWriter::Relayed(self.relay.write(self.attempt, name)?)
        };
        Ok(StagedFile {
            writer,
            finished: self.finished.clone(),
        })
    }
}

impl OutputFiles for AttemptFiles {
    fn numbered(&self, number: FileNumber) -> Arc<dyn Files> {
        Arc::new(NumberedFiles {
            outputs: self.clone(),
            number,
        })
    }
}

struct NumberedFiles {
    outputs: AttemptFiles,
    number: FileNumber,
}

impl Files for NumberedFiles {
    fn create(&self, folder: &str) -> io::Result<Box<dyn Sink>> {
        let JobSpec {
            naming, writing, ..
        } = &*self.outputs.spec;
        let mut extension = writing.extension(naming.compression);
        let mut compression = writing.outer_compression(naming.compression);
        // The list of skipped records is plain text, whatever the output is.
        if folder == SKIPPED_FOLDER {
            extension.clear();
            compression = None;
        }
        let piece = match (self.number.piece, self.number.item) {
            (0, 0) => String::new(),
            (piece, 0) => format!("_{piece:0PIECE_DIGITS$}"),
            (piece, item) => format!("_{piece:0PIECE_DIGITS$}_{item:0ITEM_DIGITS$}"),
        };
        let name = format!(
            "{folder}{}{}{:0digits$}{piece}{}",
            if folder.is_empty() { "" } else { "/" },
            naming.prefix,
            self.number.number,
            extension,
            digits = naming.digits,
        );
        let file = Box::new(self.outputs.stage(name)?);
        match compression {
            Some(compression) => compression.wrap(file),
            None => Ok(file),
        }
    }

    fn writing(&self) -> Writing {
        self.outputs.spec.writing.clone()
    }

    fn compression(&self) -> Option<Compression> {
        self.outputs.spec.naming.compression
    }
}

enum StagingWriter {
    Direct(PartWriter),
    Relayed(RelayWriter),
}

struct StagedFile {
    writer: StagingWriter,
    finished: Arc<Mutex<Vec<Part>>>,
}

impl Write for StagedFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match &mut self.writer {
            StagingWriter::Direct(writer) => writer.write(bytes),
            StagingWriter::Relayed(writer) => writer.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Sink for StagedFile {
    fn finish(self: Box<Self>) -> io::Result<()> {
        let part = match self.writer {
            StagingWriter::Direct(writer) => writer.finish()?,
            StagingWriter::Relayed(writer) => writer.finish()?,
        };
        self.finished.lock().push(part);
        Ok(())
    }
}
