//! Reads the frames of a file of typed records.

use std::io::{self, BufReader, Read};

use super::frame::Frame;
use super::layout::{FILE_HEADER_BYTES, MAGIC, VERSION, checksum, frame_mark, is_typed};
use crate::block::{Block, Content};
use crate::error::{Position, invalid};
use crate::format::{Cuts, Format, Purpose, Reader, Request};
use crate::options::Reading;
use crate::shape::TypeShape;
use crate::source::{Access, Codec, OpenedFile, StoredFile, Stream};

/// A sample takes the records in about this many bytes of a frame.
const SAMPLED_BYTES: u64 = 32 << 10;

pub(crate) struct TypedRecords;

impl Format for TypedRecords {
    fn cuts(&self, file: &StoredFile, _: &Reading, _: bool) -> Cuts {
        match Codec::by_name(&file.name) {
            Some(_) => Cuts::Nowhere,
            None => Cuts::Anywhere,
        }
    }

    fn open(
        &self,
        mut file: OpenedFile,
        request: &Request<'_>,
    ) -> io::Result<Option<Box<dyn Reader>>> {
        let piece = request.piece;
        // A task that wrote no record left an empty file.
        let is_empty = file.head.is_empty();
        let version = if is_empty {
            VERSION
        } else {
            read_version(&mut file)?
        };
        let mut reader = FrameReader {
            stream: file.stream,
            has_shapes: version > 1,
            offset: FILE_HEADER_BYTES,
            end: u64::MAX,
            has_ended: is_empty,
            is_mark_read: false,
            is_sample: request.purpose == Purpose::Sample,
            body: Vec::new(),
            shape: None,
        };
        match file.access {
            Access::Bytes(stored) if reader.has_shapes && !reader.is_sample => {
                reader.end = piece.end;
                if piece.start > reader.offset {
                    let stream = stored.meter.watch(stored.open(piece.start, piece.end)?);
                    reader.find_frame(Box::new(stream), piece.start)?;
                }
            }
            _ if piece.start > 0 => return Ok(None),
            _ => {}
        }
        Ok(Some(Box::new(reader)))
    }
}

fn read_version(file: &mut OpenedFile) -> io::Result<u8> {
    if !is_typed(&file.head) {
        return Err(invalid(
            "typed records were expected, and this is another kind of file",
        ));
    }
    let header: [u8; FILE_HEADER_BYTES as usize] = read_array(&mut file.stream)?;
    match header[MAGIC.len()] {
        0 => Err(damaged()),
        version @ ..=VERSION => Ok(version),
        version => Err(invalid(format!("its format {version} needs a newer mr"))),
    }
}

struct FrameReader {
    stream: Stream,
    has_shapes: bool,
    /// Where the next frame starts.
    offset: u64,
    /// Frames that start here or later belong to another piece.
    end: u64,
    has_ended: bool,
    /// Whether the stream is past the next frame's mark.
    is_mark_read: bool,
    is_sample: bool,
    body: Vec<u8>,
    shape: Option<TypeShape>,
}

impl FrameReader {
    /// Goes on with the first frame of the piece in `stream`, which starts at the offset `start`.
    fn find_frame(&mut self, stream: Stream, start: u64) -> io::Result<()> {
        let mut stream = BufReader::new(stream);
        let mark_bytes = size_of::<u64>() as u64;
        let mut last_eight = 0;
        self.has_ended = true;
        for (after, byte) in (start + 1..self.end + mark_bytes).zip(stream.by_ref().bytes()) {
            last_eight = last_eight >> 8 | u64::from(byte?) << 56;
            if after >= start + mark_bytes && last_eight == frame_mark(after - mark_bytes) {
                self.offset = after - mark_bytes;
                self.is_mark_read = true;
                self.has_ended = false;
                break;
            }
        }
        self.stream = Box::new(stream);
        Ok(())
    }

    /// Reads the next frame into `body`, and tells how many records it has: none at the piece's end.
    fn read_frame(&mut self) -> io::Result<u32> {
        let mut header_bytes = 3 * size_of::<u32>();
        if self.has_shapes {
            // The next piece's first mark is checked too, or a damaged one would hide its frame.
            if !std::mem::take(&mut self.is_mark_read)
                && u64::from_le_bytes(read_array(&mut self.stream)?) != frame_mark(self.offset)
            {
                return Err(damaged());
            }
            header_bytes += size_of::<u64>();
        }
        if self.offset >= self.end {
            return Ok(0);
        }
        let len = u32::from_le_bytes(read_array(&mut self.stream)?);
        let count = u32::from_le_bytes(read_array(&mut self.stream)?);
        let crc = u32::from_le_bytes(read_array(&mut self.stream)?);
        self.body.clear();
        self.stream
            .by_ref()
            .take(len.into())
            .read_to_end(&mut self.body)?;
        if self.body.len() != len as usize || checksum(count, &[&self.body]) != crc {
            return Err(damaged());
        }
        if count == 0 && self.stream.read(&mut [0])? > 0 {
            return Err(invalid(
                "it goes on after its last record; pass each file apart",
            ));
        }
        self.offset += (header_bytes + self.body.len()) as u64;
        Ok(count)
    }
}

impl Reader for FrameReader {
    fn next_block(&mut self, _: usize) -> io::Result<Option<Block<'_>>> {
        let position = Position {
            offset: self.offset,
            ..Position::default()
        };
        let written_count = if self.has_ended {
            0
        } else {
            u64::from(self.read_frame()?)
        };
        if written_count == 0 {
            self.has_ended = true;
            return Ok(None);
        }
        let mut records = &self.body[..];
        if self.has_shapes {
            let (shape, rest) = postcard::take_from_bytes(records).map_err(|_| damaged())?;
            self.shape = Some(shape);
            records = rest;
        }
        let mut count = written_count;
        if self.is_sample {
            count = (count * SAMPLED_BYTES).div_ceil(SAMPLED_BYTES.max(records.len() as u64));
        }
        let frame = Frame {
            shape: self.shape.as_ref(),
            count,
            is_whole: count == written_count,
        };
        Ok(Some(Block::new(
            records,
            Content::Records(frame),
            count,
            position,
        )))
    }
}

fn read_array<const LEN: usize>(stream: &mut Stream) -> io::Result<[u8; LEN]> {
    let mut bytes = [0; LEN];
    match stream.read_exact(&mut bytes) {
        Ok(()) => Ok(bytes),
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof && error.get_ref().is_none() => {
            Err(damaged())
        }
        Err(error) => Err(error),
    }
}

fn damaged() -> io::Error {
    invalid("its records are damaged or cut short")
}
