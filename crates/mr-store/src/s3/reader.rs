//! Reads an object by ranges that are fetched ahead.

use std::collections::VecDeque;
use std::io::ErrorKind;
use std::ops::Range;

use bytes::{Buf, Bytes};
use object_store::{GetOptions, ObjectMeta, ObjectStore};

use super::object::{Object, wait};
use super::runtime::Background;
use crate::error::Context;
use crate::store::InputSource;
use crate::{InputFile, Result, Version};

const LARGEST_RANGE: u64 = 4 << 20;
const SMALLEST_RANGE: u64 = 64 << 10;
/// With the range being read, this makes 16 MiB.
const RANGES_AHEAD: usize = 3;

pub(super) fn version(object: &ObjectMeta) -> Version {
    Version::of_object(object.e_tag.as_deref().unwrap_or_default())
}

fn is_listed(object: &ObjectMeta, listed: &InputFile) -> bool {
    object.size == listed.len && version(object) == listed.version
}

pub(super) fn check_unchanged(object: &Object, listed: &InputFile) -> Result<()> {
    match object.head()? {
        Some(found) if is_listed(&found.meta, listed) => Ok(()),
        _ => Err(listed.changed()),
    }
}

pub(super) struct ObjectReader {
    object: Object,
    listed: InputFile,
    /// Where the next request starts.
    requested: u64,
    expected_end: u64,
    ahead: VecDeque<PendingRange>,
    current: Bytes,
}

struct PendingRange {
    range: Range<u64>,
    answer: Background<Answer>,
}

struct Answer {
    /// The object that the bytes are from.
    object: ObjectMeta,
    bytes: Bytes,
}

impl ObjectReader {
    pub(super) fn open(listed: &InputFile, offset: u64, expected_end: u64) -> Result<Self> {
        let mut reader = Self {
            object: Object::at(&listed.location)?,
            listed: listed.clone(),
            requested: offset,
            expected_end: expected_end.clamp(offset, listed.len),
            ahead: VecDeque::new(),
            current: Bytes::new(),
        };
        reader.read_ahead();
        Ok(reader)
    }

    fn read_ahead(&mut self) {
        while self.ahead.len() < RANGES_AHEAD && self.requested < self.expected_end {
            // It asks for a little more, since a split ends with the line that crosses its end.
            self.request((self.expected_end - self.requested).saturating_add(SMALLEST_RANGE));
        }
    }

    fn request(&mut self, len: u64) {
        let end = self.requested + len.clamp(SMALLEST_RANGE, LARGEST_RANGE);
        let range = self.requested..end.min(self.listed.len);
        self.requested = range.end;
        let Object { client, key, .. } = self.object.clone();
        let options = GetOptions::new().with_range(Some(range.clone()));
        let answer = Background::start(async move {
            let found = client.get_opts(&key, options).await?;
            Ok(Answer {
                object: found.meta.clone(),
                bytes: found.bytes().await?,
            })
        });
        self.ahead.push_back(PendingRange { range, answer });
    }

    fn next_range(&mut self) -> Result<Bytes> {
        if self.ahead.is_empty() && self.requested < self.listed.len {
            // Past the expected end, each range doubles what was read beyond it.
            self.request(self.requested.saturating_sub(self.expected_end));
        }
        let Some(pending) = self.ahead.pop_front() else {
            return Ok(Bytes::new());
        };
        self.read_ahead();
        let start = pending.range.start;
        let bytes = self.receive(pending);
        if bytes.is_err() {
            // Reading on must not skip what failed.
            self.ahead.clear();
            self.requested = start;
        }
        bytes
    }

    fn receive(&self, pending: PendingRange) -> Result<Bytes> {
        let name = &self.listed.name;
        let answer = match wait(pending.answer.result()) {
            Ok(answer) => answer,
            Err(cause) => {
                // The object may be gone, or have become too short for the range.
                check_unchanged(&self.object, &self.listed)?;
                return Err(cause).context("read", name);
            }
        };
        if !is_listed(&answer.object, &self.listed) {
            return Err(self.listed.changed());
        }
        if answer.bytes.len() as u64 != pending.range.end - pending.range.start {
            return Err(ErrorKind::UnexpectedEof.into()).context("read", name);
        }
        Ok(answer.bytes)
    }
}

impl InputSource for ObjectReader {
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
