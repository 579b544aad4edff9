//! Writes a file of typed records.

use std::io::{self, Write};

use postcard::ser_flavors::Flavor;
use serde::Serialize;

use super::layout::{FILE_HEADER_BYTES, MAGIC, VERSION, checksum, frame_mark};
use crate::error::Fatal;
use crate::shape::{SignatureSet, TypeShape, short_name, signature};

/// Gathers records, and writes them to one file a frame at a time.
#[derive(Debug, Default)]
pub struct RecordWriter {
    records: Vec<u8>,
    count: u32,
    /// What the gathered records show of their type, and the signatures of those that were looked at.
    shape: TypeShape,
    learned: SignatureSet,
    /// How many bytes of the file were written.
    offset: u64,
}

impl RecordWriter {
    /// Adds a record to the next frame.
    #[inline]
    pub fn push<T: Serialize + ?Sized>(&mut self, record: &T) -> Result<(), Fatal> {
        let mut serializer = postcard::Serializer {
            output: Append(&mut self.records),
        };
        record
            .serialize(&mut serializer)
            .map_err(unencodable::<T>)?;
        self.count += 1;
        let signature = signature(record);
        if self.learned.contains(signature) {
            return Ok(());
        }
        self.learn(record, signature)
    }

    #[cold]
    fn learn<T: Serialize + ?Sized>(&mut self, record: &T, signature: u64) -> Result<(), Fatal> {
        self.learned.insert(signature);
        self.shape.learn(record).map_err(|_| {
            Fatal(format!(
                "a file's records must have one type, and a `{}` follows `{}`; serde's `untagged` and \
                 `skip_serializing_if` have this effect too",
                short_name::<T>(),
                self.shape
            ))
        })
    }

    /// How many records wait for the next frame.
    #[inline]
    pub fn count(&self) -> u32 {
        self.count
    }

    /// How many bytes they are.
    #[inline]
    pub fn size(&self) -> usize {
        self.records.len()
    }

    /// Whether any record was added, now or earlier.
    pub fn is_used(&self) -> bool {
        self.count > 0 || self.offset > 0
    }

    /// Writes the waiting records, if there are any.
    pub fn flush(&mut self, file: &mut dyn Write) -> io::Result<()> {
        if self.count == 0 {
            return Ok(());
        }
        if self.offset == 0 {
            file.write_all(&[&MAGIC[..], &[VERSION]].concat())?;
            self.offset = FILE_HEADER_BYTES;
        }
        let shape =
            postcard::to_stdvec(&std::mem::take(&mut self.shape)).map_err(io::Error::other)?;
        self.learned = SignatureSet::default();
        self.write_frame(file, &shape)
    }

    /// Writes what is left and the file's end. A file without records stays empty.
    pub fn finish(mut self, file: &mut dyn Write) -> io::Result<()> {
        self.flush(file)?;
        if self.offset > 0 {
            self.write_frame(file, &[])?;
        }
        Ok(())
    }

    fn write_frame(&mut self, file: &mut dyn Write, shape: &[u8]) -> io::Result<()> {
        let len = u32::try_from(shape.len() + self.records.len());
        let len = len.map_err(|_| io::Error::other("a record is over 4 GiB"))?;
        let numbers = [
            len,
            self.count,
            checksum(self.count, &[shape, &self.records]),
        ]
        .map(u32::to_le_bytes);
        let start = [
            &frame_mark(self.offset).to_le_bytes(),
            numbers.as_flattened(),
            shape,
        ]
        .concat();
        file.write_all(&start)?;
        file.write_all(&self.records)?;
        self.offset += (start.len() + self.records.len()) as u64;
        self.records.clear();
        self.count = 0;
        Ok(())
    }
}

#[cold]
fn unencodable<T: ?Sized>(error: postcard::Error) -> Fatal {
    Fatal(format!(
        "postcard cannot encode a `{}`: {error}",
        short_name::<T>()
    ))
}

struct Append<'a>(&'a mut Vec<u8>);

impl Flavor for Append<'_> {
    type Output = ();

    #[inline(always)]
    fn try_push(&mut self, byte: u8) -> postcard::Result<()> {
        self.try_extend(&[byte])
    }

    #[inline(always)]
    fn try_extend(&mut self, bytes: &[u8]) -> postcard::Result<()> {
        // Most calls bring a varint, for which a call of memcpy would be most of the cost.
        if bytes.len() <= 5 {
            for &byte in bytes {
                self.0.push(byte);
            }
        } else {
            self.0.extend_from_slice(bytes);
        }
        Ok(())
    }

    fn finalize(self) -> postcard::Result<()> {
        Ok(())
    }
}
