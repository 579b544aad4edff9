//! Tar archives, whose members are read as files.
//!
//! The tar crate lends out each member, so a thread walks the archive and pipes them over. That also
//! lets decompression overlap the work on the members.

use std::io::{self, Read};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};

use tar::EntryType;

use super::codec::plain_name;
use super::opened::OpenedFile;
use super::pipe::pipe;
use super::stored::{Meter, Stream};
use crate::error::{invalid, is_underlying};

const TAR_BLOCK: u64 = 512;
const MAGIC_OFFSET: usize = 257;

pub(crate) fn is_archive(name: &str, head: &[u8]) -> bool {
    let magic = head.get(MAGIC_OFFSET..).unwrap_or_default();
    magic.starts_with(b"ustar\0")
        || magic.starts_with(b"ustar  \0")
        || plain_name(name).ends_with(".tar")
}

pub(crate) struct Member {
    /// The archive's name, a slash, and the path within it.
    pub(crate) name: String,
    pub(crate) stream: Stream,
}

pub(crate) struct Archive {
    pub(crate) name: String,
    /// `None` marks the end, so that the thread's death is not taken for it.
    members: Receiver<io::Result<Option<Member>>>,
}

impl Archive {
    pub(crate) fn new(file: OpenedFile) -> io::Result<Self> {
        let (sender, members) = sync_channel(1);
        let name = file.name.clone();
        let walk = move || {
            let ended = send_members(file.stream, &file.name, &sender).map_err(diagnose);
            // Nobody is listening if the reader has stopped early.
            let _ = sender.send(ended.map(|()| None));
        };
        std::thread::Builder::new()
            .name("untar".into())
            .spawn(walk)?;
        Ok(Self { name, members })
    }

    /// Drop the last member's stream first.
    pub(crate) fn next_member(&mut self) -> io::Result<Option<Member>> {
        self.members
            .recv()
            .map_err(|_| io::Error::other("the thread that unpacks it has died"))?
    }
}

fn send_members(
    stream: Stream,
    archive_name: &str,
    sender: &SyncSender<io::Result<Option<Member>>>,
) -> io::Result<()> {
    let meter = Meter::default();
    let mut archive = tar::Archive::new(meter.watch(stream));
    // Archives may have been joined, and a compressed one has its checksum after its end.
    archive.set_ignore_zeros(true);
    let mut last_member_end = 0;
    for entry in archive.entries()? {
        let mut entry = entry?;
        last_member_end = entry.raw_file_position() + entry.header().entry_size()?;
        let path = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        let path = path.trim_start_matches("./").trim_start_matches('/');
        match entry.header().entry_type() {
            _ if is_hidden(path) => {}
            EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => {
                let (stream, fill) = pipe();
                let name = format!("{archive_name}/{path}");
                if sender.send(Ok(Some(Member { name, stream }))).is_err() {
                    return Ok(());
                }
                let len = entry.size();
                fill(&mut Whole(entry.by_ref().take(len)));
            }
            EntryType::Link => {
                return Err(invalid(format!(
                    "its member {path} is a hard link; unpack it, or pack it with `--hard-dereference`"
                )));
            }
            _ => {}
        }
    }
    if meter.bytes() < last_member_end.next_multiple_of(TAR_BLOCK) + TAR_BLOCK {
        return Err(io::Error::other("it has no end mark"));
    }
    Ok(())
}

/// The names that a folder's listing leaves out too.
fn is_hidden(path: &str) -> bool {
    path.split('/').any(|name| {
        name.starts_with('.') && name != ".." && name != "."
            || name.starts_with('_') && !name.contains('=')
    })
}

fn diagnose(error: io::Error) -> io::Error {
    if is_underlying(&error) || error.kind() == io::ErrorKind::InvalidData {
        return error;
    }
    invalid(format!(
        "it is cut short, damaged, or not a tar archive ({error})"
    ))
}

/// A member, which fails if the archive ends within it.
struct Whole<R>(io::Take<R>);

impl<R: Read> Read for Whole<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.0.read(buffer)? {
            0 if self.0.limit() > 0 && !buffer.is_empty() => {
                Err(invalid("its archive is cut short"))
            }
            len => Ok(len),
        }
    }
}
