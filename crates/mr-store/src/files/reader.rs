//! Reads a local file as it was listed, and notices if those bytes have changed.

use std::fs::{File, Metadata};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;
use std::thread;
use std::time::Duration;

use rustix::fs::{Mode, OFlags};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::error::Context;
use crate::store::{InputSource, Node};
use crate::{Error, InputFile, Result, Version};

/// A longer file is taken for the listed one, grown, if this many bytes before the listed end are
/// the same. A log that was emptied and has filled again fails that test.
const TAIL_LEN: usize = 4096;

/// A file that has not been written for this long is not expected to grow. Its tail is not noted,
/// which spares the listing of an archive from reading any data.
const SETTLED_AFTER: Duration = Duration::from_secs(7 * 24 * 60 * 60);

/// An append changes a file's times before its length. So a file with new times and its old length
/// is looked at again after each of these pauses before it counts as changed.
const PAUSES_FOR_AN_APPEND: [Duration; 3] = [
    Duration::from_millis(1),
    Duration::from_millis(20),
    Duration::from_millis(300),
];

/// Describes a regular file. Opening it proves it readable, and makes NFS refresh its attributes.
pub(super) fn inspect(path: &Path) -> Result<Node> {
    let mut file = open(path).context("read", path)?;
    let mut metadata = file.metadata().context("read", path)?;
    if metadata.len() == 0 && file.read(&mut [0]).context("read", path)? > 0 {
        // A log may just have got its first line. But files under /proc always claim to be empty,
        // and would silently yield no records.
        metadata = file.metadata().context("read", path)?;
        if metadata.len() == 0 {
            return Err(Error::NotAFile {
                path: path.into(),
                kind: "a file of unknown length",
            });
        }
    }
    let mut version = version(&metadata);
    let age = metadata.modified().context("read", path)?.elapsed();
    if !age.is_ok_and(|age| age > SETTLED_AFTER) {
        version.tail = hash_tail(&file, metadata.ino(), metadata.len()).context("read", path)?;
    }
    Ok(Node::File {
        len: metadata.len(),
        version,
    })
}

pub(super) fn version(metadata: &Metadata) -> Version {
    Version::of_file(
        metadata.ino(),
        [metadata.mtime(), metadata.mtime_nsec()],
        [metadata.ctime(), metadata.ctime_nsec()],
    )
}

/// Opens without the wait for a writer that a pipe, put in the file's place, would cause.
fn open(path: &Path) -> io::Result<File> {
    let flags = OFlags::RDONLY | OFlags::CLOEXEC | OFlags::NONBLOCK;
    Ok(rustix::fs::open(path, flags, Mode::empty())?.into())
}

/// The hash of the bytes just before `end`, unless the file is shorter than that.
fn hash_tail(file: &File, inode: u64, end: u64) -> io::Result<Option<[u8; 4]>> {
    let mut buffer = [0; TAIL_LEN];
    let start = end.saturating_sub(TAIL_LEN as u64);
    let tail = &mut buffer[..(end - start) as usize];
    match file.read_exact_at(tail, start) {
        Ok(()) => Ok(Some((xxh3_64_with_seed(tail, inode) as u32).to_le_bytes())),
        Err(error) if error.kind() == ErrorKind::UnexpectedEof => Ok(None),
        Err(error) => Err(error),
    }
}

pub(super) struct FileReader {
    file: File,
    listed: InputFile,
    offset: u64,
}

impl FileReader {
    pub(super) fn open(listed: &InputFile, offset: u64) -> Result<Self> {
        let file = open(&listed.location).if_found("open", &listed.name)?;
        let reader = Self {
            file: file.ok_or_else(|| listed.changed())?,
            listed: listed.clone(),
            offset,
        };
        reader.check_unchanged()?;
        Ok(reader)
    }

    /// Succeeds if the file is as it was listed, or has only grown since.
    fn check_unchanged(&self) -> Result<()> {
        let listed = &self.listed;
        let mut pauses = PAUSES_FOR_AN_APPEND.into_iter();
        loop {
            let now = self.file.metadata().context("read", &listed.name)?;
            if now.len() == listed.len && version(&now) == listed.version {
                return Ok(());
            }
            let tail =
                hash_tail(&self.file, now.ino(), listed.len).context("read", &listed.name)?;
            if tail.is_none() || tail != listed.version.tail {
                return Err(listed.changed());
            }
            if now.len() > listed.len {
                return Ok(());
            }
            thread::sleep(pauses.next().ok_or_else(|| listed.changed())?);
        }
    }
}

impl InputSource for FileReader {
    fn read(&mut self, buffer: &mut [u8]) -> Result<usize> {
        let wanted = (self.listed.len - self.offset).min(buffer.len() as u64) as usize;
        if wanted == 0 {
            return Ok(0);
        }
        let read = self
            .file
            .read_at(&mut buffer[..wanted], self.offset)
            .context("read", &self.listed.name)?;
        // The check follows every read, since the caller may never reach the end. A write updates
        // the times before the data, so bytes that were read before it passed are the listed ones.
        self.check_unchanged()?;
        if read == 0 {
            return Err(self.listed.changed());
        }
        self.offset += read as u64;
        Ok(read)
    }
}
