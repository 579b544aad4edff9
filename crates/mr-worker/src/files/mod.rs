//! An attempt's way to the job's input and output: direct if this worker provably sees them, and
//! otherwise through the coordinator.

mod relay;

use std::io::{self, Read, Write};
use std::sync::{Arc, Mutex, PoisonError};

use mr_core::AttemptId;
use mr_job::engine::{Files, Sink};
use mr_store::{Part, PartWriter};

pub(crate) use relay::Relay;

use crate::job::Job;

pub(crate) struct Inputs {
    pub(crate) job: Arc<Job>,
    pub(crate) relay: Relay,
}

impl mr_data::Open for Inputs {
    fn open(&self, file: usize, start: u64, until: u64) -> io::Result<Box<dyn Read + Send>> {
        let input = self.job.spec.inputs.get(file);
        let input = input.expect("a split names only the job's files");
        // One file may be out of this worker's reach though its neighbours are not.
        if self.job.sees_inputs
            && let Ok(direct) = input.open(start, until)
        {
            return Ok(Box::new(direct));
        }
        Ok(Box::new(self.relay.read(file, start..input.len, until)))
    }

    fn is_remote(&self) -> bool {
        let first = self.job.spec.inputs.get(0);
        !self.job.sees_inputs || first.is_some_and(|input| !input.is_local())
    }
}

pub(crate) struct Outputs {
    pub(crate) job: Arc<Job>,
    pub(crate) relay: Relay,
    pub(crate) attempt: AttemptId,
    pub(crate) index: u32,
    /// The files that were finished.
    pub(crate) parts: Arc<Mutex<Vec<Part>>>,
}

impl Files for Outputs {
    fn create(&self, folder: &str) -> io::Result<Box<dyn Sink>> {
        let (spec, naming) = (&self.job.spec, &self.job.spec.naming);
        let compression = naming.compression.filter(|_| !folder.starts_with('_'));
        let name = format!(
            "{folder}{}{}{:0digits$}{}",
            if folder.is_empty() { "" } else { "/" },
            naming.prefix,
            self.index,
            compression.map_or("", |compression| compression.extension()),
            digits = naming.digits,
        );
        let writer = match self.job.sees_output {
            true => Writer::Direct(spec.destination.create(self.attempt.0, &name)?),
            false => Writer::Relayed(self.relay.write(self.attempt, name)?),
        };
        let file = Box::new(File {
            writer,
            parts: self.parts.clone(),
        });
        match compression {
            Some(compression) => compression.wrap(file),
            None => Ok(file),
        }
    }
}

enum Writer {
    Direct(PartWriter),
    Relayed(relay::Writer),
}

struct File {
    writer: Writer,
    parts: Arc<Mutex<Vec<Part>>>,
}

impl Write for File {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match &mut self.writer {
            Writer::Direct(writer) => writer.write(bytes),
            Writer::Relayed(writer) => writer.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Sink for File {
    fn finish(self: Box<Self>) -> io::Result<()> {
        let part = match self.writer {
            Writer::Direct(writer) => writer.finish()?,
            Writer::Relayed(writer) => writer.finish()?,
        };
        self.parts
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .push(part);
        Ok(())
    }
}
