//! Finds objects, and reads them by ranges that are fetched ahead.

use std::collections::VecDeque;
use std::io;
use std::path::{Path, PathBuf};

use bytes::{Buf, Bytes};
use futures_util::TryStreamExt;
use object_store::{GetOptions, ObjectMeta, ObjectStore};

use super::S3;
use super::client::{Object, Request, wait};
use crate::error::Context;
use crate::store::{Child, Inputs, Node, Source};
use crate::{Error, InputFile, Result, Version};

const RANGE: u64 = 4 << 20;
const SMALLEST_RANGE: u64 = 64 << 10;
/// With the range being read, this makes 16 MiB.
const AHEAD: usize = 3;

impl Inputs for S3 {
    fn resolve(&self, path: &Path) -> Result<Option<PathBuf>> {
        Ok(Some(path.into()))
    }

    fn inspect(&self, path: &Path) -> Result<Option<(PathBuf, Node)>> {
        let object = Object::at(path)?;
        let is_bucket = object.key.as_ref().is_empty();
        let may_be_file = !is_bucket && !path.as_os_str().as_encoded_bytes().ends_with(b"/");
        let file = if may_be_file {
            object.head()?.map(|found| found.meta)
        } else {
            None
        };
        // Some servers and tools show a folder as an empty object of its name.
        let is_folder = file.as_ref().is_none_or(|file| file.size == 0)
            && (wait(object.client.list(Some(&object.key)).try_next())
                .context("list", path)?
                .is_some()
                || is_bucket);
        let node = if is_folder {
            Some(Node::Folder)
        } else {
            file.map(node)
        };
        Ok(node.map(|node| (object.url(), node)))
    }

    fn children(&self, folder: &Path) -> Result<Vec<Child>> {
        let parent = Object::at(folder)?;
        let listing =
            wait(parent.client.list_with_delimiter(Some(&parent.key))).context("list", folder)?;
        let folders = listing
            .common_prefixes
            .into_iter()
            .map(|key| (parent.relative(&key), Node::Folder));
        let files = listing
            .objects
            .into_iter()
            .map(|file| (parent.relative(&file.location), node(file)));
        let child = |(name, node): (Option<String>, _)| {
            Some(Child {
                name: name?.into(),
                node: Some(node),
            })
        };
        Ok(folders.chain(files).filter_map(child).collect())
    }

    fn open(&self, input: &InputFile, offset: u64, expected_end: u64) -> Result<Box<dyn Source>> {
        let mut reader = Reader {
            object: Object::at(&input.location)?,
            input: input.clone(),
            requested: offset,
            expected_end: expected_end.clamp(offset, input.len),
            ahead: VecDeque::new(),
            current: Bytes::new(),
        };
        reader.read_ahead();
        Ok(Box::new(reader))
    }
}

fn node(object: ObjectMeta) -> Node {
    Node::File {
        len: object.size,
        version: version(&object),
    }
}

/// Some servers quote an ETag in a header but not in a listing.
fn version(object: &ObjectMeta) -> Version {
    Version::ETag(
        object
            .e_tag
            .as_deref()
            .unwrap_or_default()
            .trim_matches('"')
            .into(),
    )
}

struct Reader {
    object: Object,
    input: InputFile,
    /// Where the next request starts.
    requested: u64,
    expected_end: u64,
    /// Each range's start, and its bytes unless the object has changed.
    ahead: VecDeque<(u64, Request<Option<Bytes>>)>,
    current: Bytes,
}

impl Reader {
    fn read_ahead(&mut self) {
        while self.ahead.len() < AHEAD && self.requested < self.expected_end {
            // A little more than expected, since a split ends with the line that crosses its end.
            self.request((self.expected_end - self.requested).saturating_add(SMALLEST_RANGE));
        }
    }

    fn request(&mut self, len: u64) {
        let range = self.requested
            ..self
                .input
                .len
                .min(self.requested + len.clamp(SMALLEST_RANGE, RANGE));
        let start = std::mem::replace(&mut self.requested, range.end);
        let (Object { client, key, .. }, listed) =
            (self.object.clone(), self.input.version.clone());
        let etag = match &listed {
            Version::ETag(etag) if !etag.is_empty() => Some(format!("\"{etag}\"")),
            _ => None,
        };
        let options = GetOptions::new()
            .with_range(Some(range))
            .with_if_match(etag);
        let request = Request::start(async move {
            match client.get_opts(&key, options).await {
                // Compared here too, in case the server ignores the condition.
                Ok(found) if version(&found.meta) == listed => found.bytes().await.map(Some),
                Ok(_)
                | Err(
                    object_store::Error::Precondition { .. } | object_store::Error::NotFound { .. },
                ) => Ok(None),
                Err(error) => Err(error),
            }
        });
        self.ahead.push_back((start, request));
    }

    fn next_range(&mut self) -> Result<Bytes> {
        if self.ahead.is_empty() && self.requested < self.input.len {
            // Past the expected end, each range doubles what was read beyond it.
            self.request(self.requested.saturating_sub(self.expected_end));
        }
        let Some((start, request)) = self.ahead.pop_front() else {
            return Ok(Bytes::new());
        };
        self.read_ahead();
        let end = self.ahead.front().map_or(self.requested, |&(next, _)| next);
        let name = &self.input.name;
        let range = request
            .wait()
            .context("read", name)
            .and_then(|bytes| match bytes {
                Some(bytes) if bytes.len() as u64 == end - start => Ok(bytes),
                Some(_) => Err(io::ErrorKind::UnexpectedEof.into()).context("read", name),
                None => Err(Error::Changed { path: name.clone() }),
            });
        if range.is_err() {
            // Reading on must not skip what failed.
            self.ahead.clear();
            self.requested = start;
        }
        range
    }
}

impl Source for Reader {
    fn read(&mut self, buffer: &mut [u8]) -> Result<usize> {
        if self.current.is_empty() {
            // An empty view still holds its allocation, so let go before more is requested.
            self.current = Bytes::new();
            self.current = self.next_range()?;
        }
        let len = buffer.len().min(self.current.len());
        self.current.copy_to_slice(&mut buffer[..len]);
        Ok(len)
    }
}
