//! Reads the scripts and side data that each worker gets.

use std::fs;
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use bytes::Bytes;
use mr_protocol::SideFile;
use mr_store::BlobId;

use crate::RunError;
use crate::error::cannot;

/// The coordinator holds them in memory.
const MAX_BYTES: u64 = 512 << 20;
const MAX_DEPTH: usize = 32;

/// Each path is delivered under its last name; a folder with all that it holds.
pub(super) fn read(paths: &[PathBuf]) -> Result<(Vec<SideFile>, Vec<Bytes>), RunError> {
    let mut found = SideFileSet {
        files: Vec::new(),
        blobs: Vec::new(),
        room: MAX_BYTES,
    };
    for (index, path) in paths.iter().enumerate() {
        let earlier = &paths[..index];
        if earlier.contains(path) {
            continue;
        }
        let Some(name) = path.file_name() else {
            return Err(RunError::Usage(format!(
                "`--file {}` must end in a name",
                path.display()
            )));
        };
        if let Some(other) = earlier.iter().find(|other| other.file_name() == Some(name)) {
            return Err(RunError::Usage(format!(
                "the side files {} and {} have one name; rename one, or pass their folders",
                other.display(),
                path.display()
            )));
        }
        found
            .add(path, name.as_ref())
            .map_err(cannot(format!("read the side file {}", path.display())))?;
    }
    Ok((found.files, found.blobs))
}

struct SideFileSet {
    files: Vec<SideFile>,
    blobs: Vec<Bytes>,
    room: u64,
}

impl SideFileSet {
    fn add(&mut self, path: &Path, name: &Path) -> std::io::Result<()> {
        let metadata = fs::metadata(path)?;
        if name.components().count() > MAX_DEPTH {
            return Err(std::io::Error::other(format!(
                "its folders nest over {MAX_DEPTH} deep, or its links form a loop"
            )));
        } else if metadata.is_dir() {
            let mut names = fs::read_dir(path)?
                .map(|entry| Ok(entry?.file_name()))
                .collect::<std::io::Result<Vec<_>>>()?;
            names.sort();
            for entry in &names {
                self.add(&path.join(entry), &name.join(entry))?;
            }
            return Ok(());
        }
        let room_after = |len: u64| {
            let too_large = "side files may be 512 MiB in all; make large data an input";
            self.room
                .checked_sub(len)
                .ok_or_else(|| std::io::Error::other(too_large))
        };
        // A file is refused unread. A pipe tells no length, so it is read to just past the limit.
        room_after(metadata.len())?;
        let mut bytes = Vec::new();
        fs::File::open(path)?
            .take(self.room + 1)
            .read_to_end(&mut bytes)?;
        self.room = room_after(bytes.len() as u64)?;
        let is_executable = metadata.permissions().mode() & 0o111 != 0;
        self.files.push(SideFile {
            name: name.into(),
            blob: BlobId::of(&bytes),
            is_executable,
        });
        self.blobs.push(bytes.into());
        Ok(())
    }
}
