//! One file of a job's output, as one attempt wrote it.

use std::{fmt, io};

use serde::{Deserialize, Serialize};

use crate::destination::SUCCESS;
use crate::store::Sink;
use crate::{Error, Result};

/// A staged file, which becomes output if it is passed to [`publish`](crate::Destination::publish).
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Part {
    /// Its final name, relative to the output folder.
    pub name: String,
    /// The attempt that wrote it.
    pub attempt: u64,
    /// Its length in bytes.
    pub len: u64,
    pub(crate) upload: Option<Upload>,
}

/// What it takes to complete a multipart upload.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Upload {
    pub id: String,
    pub etags: Vec<String>,
}

/// Writes a [`Part`]. Dropped unfinished, it removes what it wrote.
///
/// Local writes go straight to the file, so make them large. On object storage it holds 16 MiB,
/// and more past 8 GiB. [`Error::inside`] recovers its typed errors.
pub struct PartWriter {
    part: Part,
    sink: Box<dyn Sink>,
    failed: bool,
}

impl PartWriter {
    pub(crate) fn new(attempt: u64, name: &str, sink: Box<dyn Sink>) -> Self {
        Self {
            part: Part {
                name: name.into(),
                attempt,
                len: 0,
                upload: None,
            },
            sink,
            failed: false,
        }
    }

    /// Makes the data durable, though not yet visible. It fails if any write did.
    pub fn finish(mut self) -> Result<Part> {
        if self.failed {
            let cause = io::Error::other("an earlier write to it failed");
            return Err(Error::Io {
                action: "finish",
                path: self.part.name.into(),
                cause,
            });
        }
        Ok(Part {
            upload: self.sink.finish()?,
            ..self.part
        })
    }
}

impl io::Write for PartWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // A compressor or a buffer that is dropped swallows this error, so `finish` repeats it.
        self.sink.write(bytes).inspect_err(|_| self.failed = true)?;
        self.part.len += bytes.len() as u64;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl fmt::Debug for PartWriter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PartWriter")
            .field("part", &self.part)
            .finish_non_exhaustive()
    }
}

/// Refuses a name that does not stay inside the output, or that some store could not hold.
pub(crate) fn check_name(name: &str) -> Result<()> {
    let steps = || name.split('/');
    let reason = if steps().any(|step| matches!(step, "" | "." | "..")) {
        "it must be a relative path with no empty step, `.` or `..`"
    } else if name.contains(|c: char| c.is_ascii_control()) {
        "it holds a control character"
    } else if steps().any(|step| step.len() > 255) {
        "a step of it is longer than 255 bytes"
    } else if steps().next() == Some(SUCCESS) || name.starts_with("_mr-") {
        "the name is reserved"
    } else {
        return Ok(());
    };
    Err(Error::BadName {
        name: name.into(),
        reason,
    })
}
