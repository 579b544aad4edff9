//! How a pair is laid out in shuffle data and in runs.
//!
//! A record is the key's length and the value's length in a byte each, the key, and the value in
//! postcard. If either is longer than 254, both bytes are 255 and two `u32` lengths follow them.

use postcard::ser_flavors::{Flavor, Size};
use serde::Serialize;

use crate::Span;

const LONG: u8 = u8::MAX;
/// Enough for any record with one-byte lengths.
const ROOM: usize = 512;

/// An encoded pair.
#[derive(Clone, Copy, Debug)]
pub struct Record<'a> {
    /// The key, whose byte order is its order.
    pub key: Span<'a, [u8]>,
    /// The value, in postcard.
    pub value: &'a [u8],
    /// The whole record.
    pub bytes: &'a [u8],
}

impl<'a> Record<'a> {
    /// The record that `bytes` start with, if it is whole.
    #[inline(always)]
    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        let (header, key, value) = match *bytes.first_chunk()? {
            [LONG, _] => {
                let [_, _, a, b, c, d, e, f, g, h] = *bytes.first_chunk()?;
                (
                    10,
                    u32::from_le_bytes([a, b, c, d]) as usize,
                    u32::from_le_bytes([e, f, g, h]) as usize,
                )
            }
            [key, value] => (2, key.into(), value.into()),
        };
        let whole = bytes.get(..header + key + value)?;
        Some(Self {
            key: Span::new(&bytes[header..], key),
            value: &whole[header + key..],
            bytes: whole,
        })
    }

    /// The records of a chunk. They end early if it is damaged, which its checksum rules out.
    #[inline(always)]
    pub fn all(mut chunk: &'a [u8]) -> impl Iterator<Item = Self> {
        std::iter::from_fn(
            #[inline(always)]
            move || {
                let record = Self::parse(chunk)?;
                chunk = &chunk[record.bytes.len()..];
                Some(record)
            },
        )
    }
}

/// Records that are being written.
#[derive(Clone, Debug, Default)]
pub struct Records {
    /// The records, then room for more. Writing into a slice keeps its length out of the hot path.
    bytes: Vec<u8>,
    len: usize,
}

impl Records {
    /// Appends a pair.
    #[inline(always)]
    pub fn push<V: Serialize + ?Sized>(
        &mut self,
        key: Span<'_, [u8]>,
        value: &V,
    ) -> postcard::Result<()> {
        let key_len = key.len();
        let room = self
            .bytes
            .get_mut(self.len..)
            .and_then(|room| room.first_chunk_mut::<ROOM>());
        if let Some(room) = room
            && key_len < LONG.into()
        {
            match key_len {
                ..=16 => room[2..18].copy_from_slice(&key.window()),
                _ => room[2..][..key_len].copy_from_slice(&key),
            }
            let slot = room[2 + key_len..]
                .first_chunk_mut()
                .expect("there is room for the longest of both");
            let mut serializer = postcard::Serializer {
                output: ShortValue { room: slot, len: 0 },
            };
            if value.serialize(&mut serializer).is_ok() {
                let value_len = serializer.output.len;
                room[..2].copy_from_slice(&[key_len as u8, value_len as u8]);
                self.len += 2 + key_len + value_len;
                return Ok(());
            }
        }
        self.push_any(&key, value)
    }

    #[inline(never)]
    fn push_any<V: Serialize + ?Sized>(&mut self, key: &[u8], value: &V) -> postcard::Result<()> {
        let value_len = postcard::serialize_with_flavor(value, Size::default())?;
        postcard::to_slice(value, self.start_record(key, value_len)?)?;
        Ok(())
    }

    /// Appends a pair whose value is encoded already.
    pub fn push_encoded(&mut self, key: &[u8], value: &[u8]) -> postcard::Result<()> {
        self.start_record(key, value.len())?.copy_from_slice(value);
        Ok(())
    }

    /// Appends a record's header and its key, and gives the room for its value.
    #[inline]
    fn start_record(&mut self, key: &[u8], value_len: usize) -> postcard::Result<&mut [u8]> {
        let longer = key.len().max(value_len);
        if longer > i32::MAX as usize {
            return Err(postcard::Error::SerializeBufferFull);
        }
        let short_header = [key.len() as u8, value_len as u8];
        let mut long_header = [LONG; 10];
        long_header[2..6].copy_from_slice(&(key.len() as u32).to_le_bytes());
        long_header[6..].copy_from_slice(&(value_len as u32).to_le_bytes());
        let header: &[u8] = if longer < LONG.into() {
            &short_header
        } else {
            &long_header
        };
        let end = self.len + header.len() + key.len() + value_len;
        if self.bytes.len() < end + ROOM {
            self.bytes.resize(end + ROOM + self.len.min(8 * ROOM), 0);
        }
        let (front, rest) = self.bytes[self.len..end].split_at_mut(header.len());
        front.copy_from_slice(header);
        rest[..key.len()].copy_from_slice(key);
        self.len = end;
        Ok(&mut rest[key.len()..])
    }

    /// The records.
    #[inline(always)]
    pub fn bytes(&self) -> &[u8] {
        &self.bytes[..self.len]
    }

    /// Their size in bytes.
    #[inline(always)]
    pub fn size(&self) -> usize {
        self.len
    }

    /// Forgets the records, and any room past `keep` bytes.
    pub fn clear(&mut self, keep: usize) {
        self.len = 0;
        self.bytes.truncate(keep + 10 * ROOM);
        self.bytes.shrink_to(2 * (keep + 10 * ROOM));
    }
}

/// Takes a value that a one-byte length can describe, and gives its length.
struct ShortValue<'a> {
    room: &'a mut [u8; LONG as usize - 1],
    len: usize,
}

impl Flavor for ShortValue<'_> {
    type Output = usize;

    #[inline(always)]
    fn try_push(&mut self, byte: u8) -> postcard::Result<()> {
        self.try_extend(&[byte])
    }

    #[inline(always)]
    fn try_extend(&mut self, bytes: &[u8]) -> postcard::Result<()> {
        let room = self
            .room
            .get_mut(self.len..)
            .and_then(|room| room.get_mut(..bytes.len()));
        let room = room.ok_or(postcard::Error::SerializeBufferFull)?;
        match bytes.len() {
            // Most calls bring a varint, for which a call of memcpy would be most of the cost.
            len @ 1..=3 => {
                for at in [0, len / 2, len - 1] {
                    room[at] = bytes[at];
                }
            }
            _ => room.copy_from_slice(bytes),
        }
        self.len += bytes.len();
        Ok(())
    }

    #[inline(always)]
    fn finalize(self) -> postcard::Result<usize> {
        Ok(self.len)
    }
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*};

    use super::*;
    use crate::decoder::decode_value;

    proptest! {
        #[test]
        fn pairs_read_back(pairs in vec((vec(any::<u8>(), 0..300), ".{0,130}"), 0..20)) {
            let mut records = Records::default();
            for (key, value) in &pairs {
                records.push(key[..].into(), value).unwrap();
            }
            let mut rest = records.bytes();
            for (key, value) in &pairs {
                let record = Record::parse(rest).unwrap();
                prop_assert_eq!(&*record.key, &key[..]);
                prop_assert_eq!(decode_value::<&str>(record.value).unwrap(), value);
                prop_assert!(Record::parse(&rest[..record.bytes.len() - 1]).is_none());
                rest = &rest[record.bytes.len()..];
            }
            prop_assert!(rest.is_empty());
        }
    }
}
