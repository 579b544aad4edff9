//! Finds and reads local input.

use std::fs::{self, File, FileType, Metadata};
use std::io::{self, Read};
use std::os::unix::fs::{FileExt, FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;

use super::Files;
use crate::error::Context;
use crate::store::{Child, Inputs, Node, Source};
use crate::{Error, InputFile, Result, Version};

impl Inputs for Files {
    fn resolve(&self, path: &Path) -> Result<Option<PathBuf>> {
        let resolved = match fs::canonicalize(path) {
            Err(cause) if Errno::from_io_error(&cause) == Some(Errno::LOOP) => {
                return Err(Error::LinkLoop { path: path.into() });
            }
            other => other.if_found("read", path)?,
        };
        if resolved.is_none() && path.is_symlink() {
            // `/dev/stdin` leads to a pipe that exists but has no path.
            return Err(match fs::metadata(path) {
                Ok(metadata) => not_a_file(path, metadata.file_type()),
                Err(_) => Error::DanglingLink { path: path.into() },
            });
        }
        Ok(resolved)
    }

    fn inspect(&self, path: &Path) -> Result<Option<(PathBuf, Node)>> {
        let Some(metadata) = fs::symlink_metadata(path).if_found("read", path)? else {
            return Ok(None);
        };
        let node = match metadata.file_type() {
            kind if kind.is_symlink() => {
                return self.resolve(path)?.map_or(Ok(None), |to| self.inspect(&to));
            }
            kind if kind.is_dir() => Node::Folder,
            kind if kind.is_file() => inspect_file(path)?,
            kind => return Err(not_a_file(path, kind)),
        };
        Ok(Some((path.into(), node)))
    }

    fn children(&self, folder: &Path) -> Result<Vec<Child>> {
        let entries = fs::read_dir(folder)
            .if_found("list", folder)?
            .into_iter()
            .flatten();
        let children = entries.map(|entry| {
            let entry = entry?;
            Ok(Child {
                name: entry.file_name(),
                node: entry.file_type()?.is_dir().then_some(Node::Folder),
            })
        });
        children.collect::<io::Result<_>>().context("list", folder)
    }

    fn open(&self, input: &InputFile, offset: u64, _expected_end: u64) -> Result<Box<dyn Source>> {
        let file = open(&input.location).if_found("open", &input.name)?;
        let file = file.ok_or_else(|| Error::Changed {
            path: input.name.clone(),
        })?;
        let reader = Reader {
            file,
            input: input.clone(),
            offset,
        };
        reader.check_unchanged()?;
        Ok(Box::new(reader))
    }
}

/// Opens without the wait for a writer that a pipe, put in the file's place, would cause.
fn open(path: &Path) -> io::Result<File> {
    Ok(rustix::fs::open(
        path,
        OFlags::RDONLY | OFlags::CLOEXEC | OFlags::NONBLOCK,
        Mode::empty(),
    )?
    .into())
}

/// Opening proves the file readable, and makes NFS refresh its cached attributes.
fn inspect_file(path: &Path) -> Result<Node> {
    let mut file = open(path).context("read", path)?;
    let metadata = file.metadata().context("read", path)?;
    // Files under /proc claim to be empty, and would silently yield no records.
    if metadata.len() == 0 && file.read(&mut [0]).context("read", path)? > 0 {
        return Err(Error::NotAFile {
            path: path.into(),
            kind: "a file of unknown length",
        });
    }
    Ok(Node::File {
        len: metadata.len(),
        version: version(&metadata),
    })
}

fn not_a_file(path: &Path, kind: FileType) -> Error {
    let kind = match kind {
        _ if kind.is_fifo() => "a pipe",
        _ if kind.is_socket() => "a socket",
        _ if kind.is_file() => "a deleted file",
        _ => "a device",
    };
    Error::NotAFile {
        path: path.into(),
        kind,
    }
}

pub(super) fn version(metadata: &Metadata) -> Version {
    Version::File {
        inode: metadata.ino(),
        modified: (metadata.mtime(), metadata.mtime_nsec()),
        changed: (metadata.ctime(), metadata.ctime_nsec()),
    }
}

struct Reader {
    file: File,
    input: InputFile,
    offset: u64,
}

impl Reader {
    fn check_unchanged(&self) -> Result<()> {
        let now = self.file.metadata().context("read", &self.input.name)?;
        if now.len() == self.input.len && version(&now) == self.input.version {
            return Ok(());
        }
        Err(Error::Changed {
            path: self.input.name.clone(),
        })
    }
}

impl Source for Reader {
    fn read(&mut self, buffer: &mut [u8]) -> Result<usize> {
        let wanted = (self.input.len - self.offset).min(buffer.len() as u64) as usize;
        if wanted == 0 {
            return Ok(0);
        }
        let read = self
            .file
            .read_at(&mut buffer[..wanted], self.offset)
            .context("read", &self.input.name)?;
        // After every read, since the caller may never reach the end. A write updates the times
        // before the data, so bytes that were read before this check passed are the listed ones.
        self.check_unchanged()?;
        if read == 0 {
            return Err(Error::Changed {
                path: self.input.name.clone(),
            });
        }
        self.offset += read as u64;
        Ok(read)
    }
}
