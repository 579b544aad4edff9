//! Reads what version 0.1.0 journalled. Nothing here may ever change its layout.
//!
//! All of that format is postcard, which has no names for fields, so these types repeat the old ones
//! field by field. `mr-core` migrates the entries; this migrates the specs and results in them.

use std::collections::HashMap;
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use mr_core::journal::format1 as entries;
use mr_core::{Entry, JobId};
use mr_data::{MAP_STAGE, SAMPLE_STAGE};
use mr_protocol::{JobSpec, TaskResult};
use mr_store::BlobId;
use mr_store::format1::{Destination, Part};
use serde::Deserialize;

const FORMAT: u8 = 1;

#[derive(Deserialize)]
pub(super) struct Batch {
    pub(super) entries: Vec<entries::Entry>,
    pub(super) reserved: Option<JobId>,
}

impl Batch {
    /// The batch, if it is of this format.
    pub(super) fn decode(bytes: &[u8]) -> Option<Self> {
        postcard::from_bytes(bytes.strip_prefix(&[FORMAT])?).ok()
    }
}

/// Turns a whole journal into today's entries, unless something in it is not of this format.
pub(super) fn migrate(old: Vec<entries::Entry>) -> Option<Vec<Entry>> {
    let mut entries = entries::migrate(old);
    let mut stage_names = HashMap::new();
    for entry in &mut entries {
        match entry {
            Entry::Submitted(record) => {
                let names: Vec<String> = record
                    .stages
                    .iter()
                    .map(|stage| stage.name.clone())
                    .collect();
                let spec: Spec = postcard::from_bytes(record.spec.strip_prefix(&[FORMAT])?).ok()?;
                record.spec = spec.migrate(names.clone()).encode();
                stage_names.insert(record.job, names);
            }
            Entry::Completed(record) if !record.result.is_empty() => {
                let stage = stage_names
                    .get(&record.job)?
                    .get(record.task.stage as usize)?;
                let mut result = TaskResult::default();
                if stage == SAMPLE_STAGE {
                    result.data = std::mem::take(&mut record.result);
                } else {
                    let parts: Vec<Part> = postcard::from_bytes(&record.result).ok()?;
                    result.parts = parts.into_iter().map(Part::migrate).collect();
                }
                record.result = result.encode();
            }
            _ => {}
        }
    }
    Some(entries)
}

#[derive(Deserialize)]
struct Spec {
    id: JobId,
    code: Code,
    inputs: Vec<InputFile>,
    tags: Vec<String>,
    reading: Reading,
    splits: Vec<Vec<Piece>>,
    reducers: u32,
    skip_bad: u64,
    side_files: Vec<SideFile>,
    origin: Option<OsString>,
    destination: Destination,
    naming: Naming,
}

#[derive(Deserialize)]
struct Code {
    name: String,
    options: Vec<u8>,
    version: String,
    executable: Option<Executable>,
}

#[derive(Deserialize)]
struct Executable {
    blob: BlobId,
    platform: String,
}

#[derive(Deserialize)]
struct InputFile {
    name: Vec<u8>,
    location: Vec<u8>,
    len: u64,
    argument: usize,
    version: Version,
}

#[derive(Deserialize)]
enum Version {
    File {
        inode: u64,
        modified: [i64; 2],
        changed: [i64; 2],
    },
    ETag(String),
}

#[derive(Deserialize)]
struct Reading {
    encoding: Option<String>,
    delimiter: Option<u8>,
    skip_lines: u64,
}

#[derive(Deserialize)]
struct Piece {
    file: u32,
    start: u64,
    end: u64,
}

#[derive(Deserialize)]
struct SideFile {
    name: OsString,
    blob: BlobId,
    is_executable: bool,
}

#[derive(Deserialize)]
struct Naming {
    prefix: String,
    digits: usize,
    compression: Option<Compression>,
}

#[derive(Deserialize)]
enum Compression {
    Gzip,
    Zstd,
}

impl Spec {
    fn migrate(self, stages: Vec<String>) -> JobSpec {
        let split =
            |pieces: Vec<Piece>| mr_data::Split(pieces.into_iter().map(Piece::migrate).collect());
        JobSpec {
            id: self.id,
            code: self.code.migrate(),
            fingerprints: Vec::new(),
            inputs: self.inputs.into_iter().map(InputFile::migrate).collect(),
            tags: self.tags,
            reading: mr_data::Reading {
                encoding: self.reading.encoding,
                delimiter: self.reading.delimiter,
                skip_lines: self.reading.skip_lines,
                skip_bad: self.skip_bad,
                ..mr_data::Reading::default()
            },
            feed: None,
            splits: [self.splits.into_iter().map(split).collect()].into(),
            stage_sources: stages
                .iter()
                .map(|stage| (stage == MAP_STAGE).then_some(0))
                .collect(),
            stages,
            reducers: self.reducers,
            side_files: self.side_files.into_iter().map(SideFile::migrate).collect(),
            origin: self.origin,
            scratch: None,
            destination: self.destination.migrate(),
            naming: self.naming.migrate(),
            writing: Default::default(),
        }
    }
}

impl Code {
    fn migrate(self) -> mr_protocol::Code {
        mr_protocol::Code {
            name: self.name,
            options: self.options,
            version: self.version,
            executable: self
                .executable
                .map(|Executable { blob, platform }| mr_protocol::Executable { blob, platform }),
            python: None,
        }
    }
}

impl InputFile {
    fn migrate(self) -> mr_store::InputFile {
        let path = |bytes| PathBuf::from(OsString::from_vec(bytes));
        mr_store::InputFile {
            name: path(self.name),
            location: path(self.location),
            len: self.len,
            argument: self.argument,
            version: match self.version {
                Version::File {
                    inode,
                    modified,
                    changed,
                } => mr_store::Version::of_file(inode, modified, changed),
                Version::ETag(etag) => mr_store::Version::of_object(&etag),
            },
        }
    }
}

impl Piece {
    fn migrate(self) -> mr_data::Piece {
        mr_data::Piece {
            file: self.file,
            start: self.start,
            end: self.end,
            kind: mr_data::formats::PieceKind::Bytes,
        }
    }
}

impl SideFile {
    fn migrate(self) -> mr_protocol::SideFile {
        mr_protocol::SideFile {
            name: self.name,
            blob: self.blob,
            is_executable: self.is_executable,
        }
    }
}

impl Naming {
    fn migrate(self) -> mr_protocol::Naming {
        mr_protocol::Naming {
            prefix: self.prefix,
            digits: self.digits,
            compression: self.compression.map(|compression| match compression {
                Compression::Gzip => mr_data::Compression::Gzip,
                Compression::Zstd => mr_data::Compression::Zstd,
            }),
        }
    }
}
