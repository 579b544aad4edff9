//! Runs a whole job in memory and on one thread, for unit tests.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use bytes::Bytes;
use mr_core::{Assignment, AttemptId, JobId};
use mr_formats::InMemory;
use mr_job::engine::{AttemptControl, Files, Sink};
use mr_job::{Context, FileInfo, Job, TaskInfo};

use crate::{Chunk, Chunks, Downstream, Error, OutputFiles, Piece, Runner, Split, Task, Upstream};

/// So much that no test spills.
const MEMORY: usize = 1 << 30;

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
        memory: MEMORY,
        ..TaskInfo::default()
    };
    let splits: Arc<[Split]> = Arc::new([Split(vec![Piece::whole(0, input.len() as u64)])]);
    let context = Arc::new(Context::new(info));
    let output = Written::default();
    let partition = Arc::new(OnePartition::default());

    for (position, stage) in (0..).zip(job.stages(&splits, reducers)) {
        let whole_stage = |edge: &mr_core::Edge| mr_core::Input {
            stage: edge.stage,
            tasks: 0..1,
            partitions: 0..1,
            sources: Arc::default(),
            results: Arc::default(),
        };
        let assignment = Assignment {
            job: JobId(0),
            task: mr_core::Task::new(position, 0),
            attempt: AttemptId(0),
            inputs: stage.inputs.iter().map(whole_stage).collect(),
            partitions: stage.partitions,
        };
        job.run(&Task {
            context: context.clone(),
            assignment: assignment.into(),
            stage: stage.name,
            splits: splits.clone(),
            reading: crate::Reading::default(),
            inputs: Arc::new(InMemory(vec![input.clone()])),
            outputs: Arc::new(output.clone()),
            upstream: partition.clone(),
            downstream: partition.clone(),
            scratch: PathBuf::new(),
        })?;
    }
    let text = output.0.lock().unwrap_or_else(PoisonError::into_inner);
    Ok(String::from_utf8_lossy(&text).into_owned())
}

/// What the map hands to the reducer.
#[derive(Default)]
struct OnePartition(Mutex<VecDeque<Chunk>>);

impl Downstream for OnePartition {
    fn append(&self, partition: u32, records: &[u8]) -> Result<(), Error> {
        let records = Bytes::copy_from_slice(records);
        let mut chunks = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        chunks.push_back(Chunk { partition, records });
        Ok(())
    }
}

impl Upstream for OnePartition {
    fn fetch(&self, _: usize, _: Range<u32>) -> Box<dyn Chunks + '_> {
        Box::new(std::mem::take(
            &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner),
        ))
    }

    fn results(&self, _: usize) -> Result<Vec<Vec<u8>>, Error> {
        Ok(Vec::new())
    }
}

#[derive(Clone, Default)]
struct Written(Arc<Mutex<Vec<u8>>>);

impl OutputFiles for Written {
    fn numbered(&self, _: u32) -> Arc<dyn Files> {
        Arc::new(self.clone())
    }
}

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
