//! Runs a whole job in memory and on one thread, for unit tests.

use std::collections::{BTreeMap, VecDeque};
use std::io::{self, Write};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytes::Bytes;
use mr_core::{
    Assignment, AttemptId, EdgeKind, Input, JobId, Source, StagePlan, Stretch, Tasks, WorkerId,
};
use mr_formats::{HEADER_FOLDER, InMemory, InputSet, OutputFormat, Slots, Splitting, Writing};
use mr_job::engine::{AttemptControl, Files, Sink};
use mr_job::{Context, FileInfo, FileList, TaskInfo};

use crate::{
    Chunk, Chunks, Downstream, Error, FileNumber, OutputFiles, Runner, Splits, Task, Upstream,
};

/// A run that has no workers, and touches no file unless it spills.
#[derive(Clone, Debug)]
pub struct InMemoryRun {
    /// The input files.
    pub inputs: Vec<InMemoryFile>,
    /// How they are cut into tasks.
    pub splitting: Splitting,
    /// The partitions of each shuffle.
    pub partitions: u32,
    /// The bytes that each task may use.
    pub memory: usize,
    /// The folder for what does not fit in those.
    pub scratch: PathBuf,
}

/// An input of an [`InMemoryRun`].
#[derive(Clone, Debug)]
pub struct InMemoryFile {
    /// Its name, which may tell its format.
    pub name: String,
    /// Its tag, or nothing.
    pub tag: String,
    /// Its contents.
    pub bytes: Bytes,
}

impl InMemoryFile {
    /// A file that is named `input.csv` if its first line has a comma and no tab, and otherwise `input.txt`.
    pub fn new(tag: &str, bytes: &[u8]) -> Self {
        let first_line = mr_job::lines(bytes)
            .next()
            .map_or(&[][..], |line| line.get());
        let is_json = first_line.starts_with(b"{");
        let is_csv = first_line.contains(&b',') && !first_line.contains(&b'\t') && !is_json;
        Self {
            name: if is_csv { "input.csv" } else { "input.txt" }.into(),
            tag: tag.into(),
            bytes: Bytes::copy_from_slice(bytes),
        }
    }
}

impl InMemoryRun {
    /// A run with a task for each file, one partition, and so much memory that no test spills.
    pub fn new(inputs: Vec<InMemoryFile>) -> Self {
        Self {
            inputs,
            splitting: Splitting::WholeFiles,
            partitions: 1,
            memory: 1 << 30,
            scratch: PathBuf::new(),
        }
    }

    /// Runs a job, and gives its output files as one text.
    pub fn run(&self, job: &dyn Runner) -> Result<String, Error> {
        let shape = job.shape();
        let partitions = shape.reducers.unwrap_or(u32::MAX).min(self.partitions);
        let describe = |file: &InMemoryFile| FileInfo {
            name: file.name.clone(),
            tag: file.tag.clone(),
            len: file.bytes.len() as u64,
        };
        let files: FileList = self.inputs.iter().map(describe).collect::<Vec<_>>().into();
        let store = Arc::new(InMemory(
            self.inputs.iter().map(|file| file.bytes.clone()).collect(),
        ));

        let mut splits = Vec::new();
        for source in shape.sources {
            let is_read = |&file: &usize| source.reads(&files[file].tag);
            let inputs = InputSet {
                store: store.clone(),
                files: files.clone(),
                reading: crate::Reading::default(),
                needs: source.needs.clone(),
            };
            let slots = Slots {
                count: 1,
                can_decode_first: false,
            };
            let planned = mr_formats::plan(
                &inputs,
                (0..files.len()).filter(is_read),
                self.splitting,
                slots,
            );
            splits.push(planned.map_err(|error| mr_job::Fatal(error.to_string()))?);
        }
        let splits: Splits = splits.into();

        let written = Written {
            files: Arc::default(),
            writing: Writing {
                is_joined: true,
                format: shape.writing.format.map(as_text),
                ..shape.writing
            },
            number: FileNumber::whole(0),
        };
        let mut made: Vec<Arc<MadeByStage>> = Vec::new();
        for (position, stage) in (0..).zip(job.stages(&splits, partitions)) {
            let stage = stage.plan;
            let upstream: Vec<_> = stage
                .inputs
                .iter()
                .map(|edge| made[edge.stage as usize].clone())
                .collect();
            let mut outputs = Vec::new();
            let planned = 0..count_tasks(&stage, &upstream);
            let mut waiting: Vec<Stretch> = planned.rev().map(Stretch::whole).collect();
            while let Some(stretch) = waiting.pop() {
                let index = stretch.planned;
                let info = TaskInfo {
                    index,
                    reducers: partitions,
                    files: files.clone(),
                    memory: self.memory,
                    ..TaskInfo::default()
                };
                let chunks = Arc::new(Mutex::new(Vec::new()));
                let output = job.run(&Task {
                    context: Arc::new(Context::new(info)),
                    assignment: assign(position, stretch.clone(), &stage, &upstream).into(),
                    stage: stage.name.clone(),
                    splits: splits.clone(),
                    reading: crate::Reading::default(),
                    inputs: store.clone(),
                    outputs: Arc::new(written.clone()),
                    upstream: Arc::new(upstream.clone()),
                    downstream: chunks.clone(),
                    scratch: self.scratch.clone(),
                })?;
                if let Some(rest) = output.rest {
                    waiting.extend(rest.stretches(&stretch).into_iter().rev());
                }
                outputs.push(MadeByTask {
                    chunks: std::mem::take(&mut lock(&chunks)),
                    result: output.result,
                });
            }
            made.push(Arc::new(MadeByStage {
                partitions: stage.partitions,
                outputs,
            }));
        }
        Ok(written.text())
    }
}

/// A test reads its output as text, so it gets Parquet as CSV.
fn as_text(format: OutputFormat) -> OutputFormat {
    match format {
        OutputFormat::Parquet => OutputFormat::Csv,
        format => format,
    }
}

struct MadeByStage {
    partitions: u32,
    outputs: Vec<MadeByTask>,
}

struct MadeByTask {
    chunks: Vec<Chunk>,
    result: Vec<u8>,
}

/// No partitions are merged or spread, so a stage that shuffles has a task for each.
fn count_tasks(stage: &StagePlan, upstream: &[Arc<MadeByStage>]) -> u32 {
    if let Tasks::Listed(weights) = &stage.tasks {
        return weights.len() as u32;
    }
    let shuffle = stage
        .inputs
        .iter()
        .position(|edge| edge.kind != EdgeKind::Broadcast);
    shuffle.map_or(0, |edge| upstream[edge].partitions)
}

fn assign(
    position: u32,
    stretch: Stretch,
    stage: &StagePlan,
    upstream: &[Arc<MadeByStage>],
) -> Assignment {
    let task = mr_core::Task::new(position, stretch.planned);
    let nowhere = Source {
        worker: WorkerId(0),
        attempt: AttemptId(0),
    };
    let mut inputs = Vec::new();
    for (edge, made) in stage.inputs.iter().zip(upstream) {
        let mut input = Input {
            stage: edge.stage,
            tasks: 0..made.outputs.len() as u32,
            partitions: task.index..task.index + 1,
            sources: Arc::default(),
            results: Arc::default(),
            order: Arc::default(),
        };
        if edge.kind == EdgeKind::Broadcast {
            input.partitions = 0..made.partitions;
        }
        if made.partitions == 0 {
            input.results = made
                .outputs
                .iter()
                .map(|output| output.result.clone())
                .collect();
        } else {
            input.sources = vec![nowhere; made.outputs.len()].into();
        }
        inputs.push(input);
    }
    Assignment {
        job: JobId(0),
        task,
        attempt: AttemptId(0),
        stretch,
        may_stop: true,
        inputs,
        partitions: stage.partitions,
    }
}

impl Downstream for Mutex<Vec<Chunk>> {
    fn append(&self, partition: u32, records: &[u8]) -> Result<(), Error> {
        let records = Bytes::copy_from_slice(records);
        lock(self).push(Chunk { partition, records });
        Ok(())
    }
}

impl Upstream for Vec<Arc<MadeByStage>> {
    fn fetch(
        &self,
        edge: usize,
        tasks: Range<u32>,
        partitions: Range<u32>,
    ) -> Box<dyn Chunks + '_> {
        let mut fetched = VecDeque::new();
        for task in tasks {
            let mut chunks = self[edge].outputs[task as usize].chunks.clone();
            chunks.retain(|chunk| partitions.contains(&chunk.partition));
            chunks.sort_by_key(|chunk| chunk.partition);
            fetched.extend(chunks);
        }
        Box::new(fetched)
    }

    fn results(&self, edge: usize) -> Result<Vec<Vec<u8>>, Error> {
        let outputs = self[edge].outputs.iter();
        Ok(outputs.map(|output| output.result.clone()).collect())
    }
}

/// The output files, by their folders and their numbers.
type FilesByName = Arc<Mutex<BTreeMap<(String, FileNumber), Vec<u8>>>>;

#[derive(Clone)]
struct Written {
    files: FilesByName,
    writing: Writing,
    number: FileNumber,
}

impl Written {
    /// One of the tasks' copies of the header, and then all other files.
    fn text(&self) -> String {
        let files = lock(&self.files);
        let (headers, others): (Vec<_>, Vec<_>) = files
            .iter()
            .partition(|((folder, _), _)| folder == HEADER_FOLDER);
        let files = headers.into_iter().take(1).chain(others);
        files
            .map(|(_, bytes)| String::from_utf8_lossy(bytes))
            .collect()
    }
}

impl OutputFiles for Written {
    fn numbered(&self, number: FileNumber) -> Arc<dyn Files> {
        Arc::new(Self {
            number,
            ..self.clone()
        })
    }
}

impl Files for Written {
    fn create(&self, folder: &str) -> io::Result<Box<dyn Sink>> {
        Ok(Box::new(OpenFile {
            files: self.files.clone(),
            name: (folder.to_owned(), self.number),
            bytes: Vec::new(),
        }))
    }

    fn writing(&self) -> Writing {
        self.writing.clone()
    }
}

struct OpenFile {
    files: FilesByName,
    name: (String, FileNumber),
    bytes: Vec<u8>,
}

impl Write for OpenFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.bytes.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Sink for OpenFile {
    fn finish(self: Box<Self>) -> io::Result<()> {
        match lock(&self.files).insert(self.name, self.bytes) {
            Some(_) => Err(io::ErrorKind::AlreadyExists.into()),
            None => Ok(()),
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
