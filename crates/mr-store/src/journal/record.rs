//! The bytes of one record of the journal.

use std::ops::Range;

use crate::RecordError;

pub(super) const MAGIC: [u8; 4] = *b"MRJL";
const FORMAT: u32 = 1;
/// Where a record's checksum lies. It covers all the bytes after it.
const CHECKSUM: Range<usize> = 8..16;

/// What the journal stores for its caller.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RecordData {
    /// A batch that follows the records before it.
    Batch(Vec<u8>),
    /// A snapshot that replaces the records before it.
    Snapshot(Vec<u8>),
}

/// One file of the journal, decoded. Integers are little-endian.
///
/// | Bytes | Field |
/// | --- | --- |
/// | 4 | `MRJL` |
/// | 4 | The format, 1 |
/// | 8 | The checksum: the start of the BLAKE3 hash of all that follows |
/// | 8 | The record's number, from 1 |
/// | 8 | The writer's random id |
/// | 8 + 8 | The number and checksum of the record that it follows, or zeros |
/// | 1 | The kind: 0 for a batch, 1 for a snapshot, 2 for the end of a journal being removed |
/// | The rest | The caller's bytes |
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    pub(super) id: RecordId,
    pub(super) parent: RecordId,
    pub(super) data: Option<RecordData>,
}

/// Names one record exactly: another writer's record of the same number has another checksum.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct RecordId {
    pub number: u64,
    pub checksum: u64,
}

#[derive(Clone, Copy)]
pub(super) enum Kind {
    Batch = 0,
    Snapshot = 1,
    End = 2,
}

impl Record {
    /// Decodes a whole file. It does no I/O, and no input makes it panic.
    pub fn decode(mut bytes: &[u8]) -> Result<Self, RecordError> {
        if take(&mut bytes)? != MAGIC {
            return Err(RecordError::Damaged);
        }
        match u32::from_le_bytes(take(&mut bytes)?) {
            FORMAT => {}
            0 => return Err(RecordError::Damaged),
            newer => return Err(RecordError::NewerFormat(newer)),
        }
        let stated = u64::from_le_bytes(take(&mut bytes)?);
        let body = bytes;
        let mut field = || take(&mut bytes).map(u64::from_le_bytes);
        let number = field()?;
        let _writer = field()?;
        let parent = RecordId {
            number: field()?,
            checksum: field()?,
        };
        let data = match take(&mut bytes)? {
            [0] => Some(RecordData::Batch(bytes.to_vec())),
            [1] => Some(RecordData::Snapshot(bytes.to_vec())),
            [2] => None,
            _ => return Err(RecordError::Damaged),
        };
        if parent.number >= number || checksum(body) != stated {
            return Err(RecordError::Damaged);
        }
        Ok(Self {
            id: RecordId {
                number,
                checksum: stated,
            },
            parent,
            data,
        })
    }

    /// The record's place in the journal.
    pub fn number(&self) -> u64 {
        self.id.number
    }

    /// What it stores, unless it marks the end of a journal.
    pub fn data(&self) -> Option<&RecordData> {
        self.data.as_ref()
    }
}

pub(super) fn encode(
    number: u64,
    writer: u64,
    parent: RecordId,
    kind: Kind,
    payload: &[u8],
) -> (RecordId, Vec<u8>) {
    let fields = [number, writer, parent.number, parent.checksum].map(u64::to_le_bytes);
    let mut bytes = [
        &MAGIC[..],
        &FORMAT.to_le_bytes(),
        &[0; size_of::<u64>()],
        fields.as_flattened(),
        &[kind as u8],
        payload,
    ]
    .concat();
    let checksum = checksum(&bytes[CHECKSUM.end..]);
    bytes[CHECKSUM].copy_from_slice(&checksum.to_le_bytes());
    (RecordId { number, checksum }, bytes)
}

fn checksum(body: &[u8]) -> u64 {
    let hash = blake3::hash(body);
    u64::from_le_bytes(std::array::from_fn(|index| hash.as_bytes()[index]))
}

fn take<const N: usize>(bytes: &mut &[u8]) -> Result<[u8; N], RecordError> {
    let (field, rest) = bytes.split_first_chunk().ok_or(RecordError::Damaged)?;
    *bytes = rest;
    Ok(*field)
}
