//! Finds local input.

use std::fs::{self, DirEntry, FileType};
use std::io;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use rustix::io::Errno;

use super::reader::{self, FileReader};
use super::{LocalFiles, folders};
use crate::error::Context;
use crate::store::{Child, Children, Found, InputSource, InputStore, Known, Node, Wanted, sorted};
use crate::{Error, InputFile, Result};

impl InputStore for LocalFiles {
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

    fn inspect(&self, path: PathBuf, known: Known) -> Result<Option<Found>> {
        let node = match known {
            Known::Everything(node) => node,
            Known::IsFile => reader::inspect(&path)?,
            Known::Nothing => return self.inspect_unknown(path),
        };
        Ok(Some(Found {
            location: path,
            node,
        }))
    }

    fn children(&self, folder: &Path, _wanted: Wanted) -> Result<Children> {
        Ok(sorted(folders::entries(folder, child)?))
    }

    fn check_unchanged(&self, file: &InputFile) -> Result<()> {
        FileReader::open(file, 0).map(drop)
    }

    fn open(
        &self,
        file: &InputFile,
        offset: u64,
        _expected_end: u64,
    ) -> Result<Box<dyn InputSource>> {
        Ok(Box::new(FileReader::open(file, offset)?))
    }
}

impl LocalFiles {
    fn inspect_unknown(&self, path: PathBuf) -> Result<Option<Found>> {
        let Some(metadata) = fs::symlink_metadata(&path).if_found("read", &path)? else {
            return Ok(None);
        };
        if metadata.is_symlink() {
            return match self.resolve(&path)? {
                Some(target) => self.inspect_unknown(target),
                None => Ok(None),
            };
        }
        match known_by(metadata.file_type()) {
            Known::Nothing => Err(not_a_file(&path, metadata.file_type())),
            known => self.inspect(path, known),
        }
    }
}

fn child(entry: DirEntry) -> io::Result<Child> {
    Ok(Child {
        name: entry.file_name(),
        known: known_by(entry.file_type()?),
    })
}

fn known_by(kind: FileType) -> Known {
    if kind.is_dir() {
        Known::Everything(Node::Folder(None))
    } else if kind.is_file() {
        Known::IsFile
    } else {
        Known::Nothing
    }
}

fn not_a_file(path: &Path, kind: FileType) -> Error {
    let kind = if kind.is_fifo() {
        "a pipe"
    } else if kind.is_socket() {
        "a socket"
    } else if kind.is_file() {
        "a deleted file"
    } else {
        "a device"
    };
    Error::NotAFile {
        path: path.into(),
        kind,
    }
}
