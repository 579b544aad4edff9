//! The stored format of typed output, which one job writes and the next reads.
//!
//! A file is `\0mr-records`, a version byte, frames, and an empty frame that marks the end. A frame
//! is a `u32` length, a `u32` count of records and a CRC-32 of the rest, all little-endian, then
//! that many records in postcard.

use std::io::{self, ErrorKind::InvalidData, Read, Write};

use postcard::ser_flavors::Flavor;
use serde::{Deserialize, Serialize};

use crate::{Fatal, Result};

const MAGIC: &[u8; 11] = b"\0mr-records";
const VERSION: u8 = 1;

/// Whether a file that starts with `head` holds typed records.
pub fn is_typed(head: &[u8]) -> bool {
    head.starts_with(MAGIC)
}

pub(crate) fn write_header(out: &mut dyn Write) -> io::Result<()> {
    out.write_all(&[&MAGIC[..], &[VERSION]].concat())
}

/// Checks the start of a typed file.
pub fn read_header(file: &mut dyn Read) -> io::Result<()> {
    let mut header = [0; MAGIC.len() + 1];
    file.read_exact(&mut header)?;
    match header[MAGIC.len()] {
        VERSION => Ok(()),
        version => Err(io::Error::new(
            InvalidData,
            format!("its format {version} needs a newer mr"),
        )),
    }
}

fn checksum(count: u32, records: &[u8]) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(&count.to_le_bytes());
    hasher.update(records);
    hasher.finalize()
}

pub(crate) fn write_frame(out: &mut dyn Write, count: u32, records: &[u8]) -> io::Result<()> {
    let len =
        u32::try_from(records.len()).map_err(|_| io::Error::other("a record is over 4 GiB"))?;
    out.write_all(
        [len, count, checksum(count, records)]
            .map(u32::to_le_bytes)
            .as_flattened(),
    )?;
    out.write_all(records)
}

/// Appends a record to those of a frame.
#[inline]
pub(crate) fn append<T: Serialize + ?Sized>(
    record: &T,
    records: &mut Vec<u8>,
) -> postcard::Result<()> {
    record.serialize(&mut postcard::Serializer {
        output: Append(records),
    })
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
        match bytes.len() {
            ..=5 => bytes.iter().for_each(|&byte| self.0.push(byte)),
            _ => self.0.extend_from_slice(bytes),
        }
        Ok(())
    }

    fn finalize(self) -> postcard::Result<()> {
        Ok(())
    }
}

/// Replaces `records` with those of the next frame and tells how many they are: none at the end.
pub fn read_frame(file: &mut dyn Read, records: &mut Vec<u8>) -> io::Result<u32> {
    let damaged = || io::Error::new(InvalidData, "its records are damaged or cut short");
    let mut header = [[0; 4]; 3];
    file.read_exact(header.as_flattened_mut())
        .map_err(|error| {
            if error.kind() == io::ErrorKind::UnexpectedEof {
                damaged()
            } else {
                error
            }
        })?;
    let [len, count, crc] = header.map(u32::from_le_bytes);
    records.clear();
    file.take(len.into()).read_to_end(records)?;
    if records.len() != len as usize || checksum(count, records) != crc {
        return Err(damaged());
    }
    if count == 0 && file.read(&mut [0])? > 0 {
        return Err(io::Error::new(
            InvalidData,
            "it goes on after its last record; pass each file apart",
        ));
    }
    Ok(count)
}

/// Calls `visit` on each of the `count` records of a frame.
#[inline]
pub fn each_record<'a, T: Deserialize<'a>>(
    records: &'a [u8],
    count: u64,
    mut visit: impl FnMut(T) -> Result<()>,
) -> Result<()> {
    let other_type = || {
        Fatal(format!(
            "its records are not of type `{}`",
            std::any::type_name::<T>()
        ))
    };
    let mut rest = postcard::Deserializer::from_bytes(records);
    for _ in 0..count {
        visit(T::deserialize(&mut rest).map_err(|_| other_type())?)?;
    }
    if matches!(rest.finalize(), Ok([])) {
        Ok(())
    } else {
        Err(other_type().into())
    }
}
