//! Runs a whole job in memory and on one thread, for unit tests.

use std::io::{self, Write};
use std::sync::{Arc, Mutex, PoisonError};

use bytes::Bytes;
use mr_formats::InMemory;
use mr_job::engine::{Files, Sink};
use mr_job::{Context, FileInfo, Job, TaskInfo};

use crate::{Checker, Error, Piece, Pool, Reader, Runner, Scratch, Split, Task};

/// Runs a job on `input` with one map task and at most one reducer, and gives its text output.
pub fn run_in_memory(job: impl Job, input: &[u8]) -> Result<String, Error> {
    let input = Bytes::copy_from_slice(input);
    let first_line = mr_job::lines(&input)
        .next()
        .map_or(&[][..], |line| line.get());
    let is_csv = first_line.contains(&b',') && !first_line.contains(&b'\t');
    let file = FileInfo {
        name: if is_csv { "input.csv" } else { "input.txt" }.into(),
        tag: String::new(),
        len: input.len() as u64,
    };
    let reducers = job.reducers().unwrap_or(1).min(1);
    let info = TaskInfo {
        reducers,
        files: vec![file].into(),
        memory: 1 << 30,
        ..TaskInfo::default()
    };
    let split = Split(vec![Piece::whole(0, input.len() as u64)]);
    let output = Written::default();
    let task = Task {
        context: Context::new(info).into(),
        reading: crate::Reading::default(),
        inputs: Arc::new(InMemory(vec![input])),
        outputs: Arc::new(output.clone()),
        scratch: Scratch {
            path: Default::default(),
            pool: Pool::new(usize::MAX),
        },
    };
    let ran = job.run_map(&task, &split, &[]).and_then(|body| {
        let Some(body) = body else { return Ok(()) };
        let reader = Reader::open(body.into())?;
        job.run_reduce(
            &task,
            &mut Chunks(reader.extents(0)?.into_iter(), reader, Checker::new(0)),
        )
        .map(drop)
    });
    ran?;
    Ok(
        String::from_utf8_lossy(&output.0.lock().unwrap_or_else(PoisonError::into_inner))
            .into_owned(),
    )
}

struct Chunks(std::vec::IntoIter<crate::Extent>, Reader, Checker);

impl crate::Shuffle for Chunks {
    fn next_chunk(&mut self) -> Result<Option<Bytes>, Error> {
        let Some(extent) = self.0.next() else {
            return Ok(None);
        };
        let chunk = self.1.read(extent)?;
        self.2.check(extent, &chunk).map(|()| Some(chunk))
    }
}

#[derive(Clone, Default)]
struct Written(Arc<Mutex<Vec<u8>>>);

impl Files for Written {
    fn create(&self, _: &str) -> io::Result<Box<dyn Sink>> {
        Ok(Box::new(self.clone()))
    }
}

impl Write for Written {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Sink for Written {
    fn finish(self: Box<Self>) -> io::Result<()> {
        Ok(())
    }
}
