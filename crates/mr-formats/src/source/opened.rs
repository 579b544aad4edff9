//! A file whose first bytes have been seen.

use std::io::{self, Cursor, Read};

use super::codec::Codec;
use super::members::{MemberFile, check_bgzf_end};
use super::stored::{Meter, StoredFile, Stream};
use crate::error::invalid;

/// Enough to tell any format, and for a small file to take one read.
const HEAD_BYTES: u64 = 4096;
/// How often a file may have been compressed, one time over another.
const MAX_LAYERS: usize = 3;

/// A file, or a member of an archive, with its compression undone.
pub(crate) struct OpenedFile {
    pub(crate) name: String,
    /// The first bytes of `stream`.
    pub(crate) head: Vec<u8>,
    /// The contents from their start.
    pub(crate) stream: Stream,
    pub(crate) access: Access,
}

/// How the contents of a file can be reached, other than from their start.
pub(crate) enum Access {
    /// They are the stored bytes.
    Bytes(StoredFile),
    /// They are compressed, perhaps in several members.
    Members(MemberFile),
    /// Another task has decoded them, and this is the part for this one.
    Decoded(Stream),
    /// They cannot.
    InOrder,
}

/// The contents of a stream that may be compressed, as its first bytes or its name say.
pub fn decompress(stored: Stream, name: &str) -> io::Result<Stream> {
    Ok(OpenedFile::of_stream(stored, name.to_owned())?.stream)
}

impl OpenedFile {
    /// Opens a file at its start. Reading will likely stop near `until`.
    pub(crate) fn new(file: &StoredFile, until: u64, meter: &Meter) -> io::Result<Self> {
        let (head, stored) = peek(file.open(0, until)?)?;
        check_bgzf_end(file, &head)?;
        let (mut opened, layers) = Self::unpack(head, stored, file.name.clone(), meter)?;
        opened.access = match layers[..] {
            [] => Access::Bytes(file.clone()),
            [codec] => Access::Members(MemberFile {
                stored: file.clone(),
                codec,
            }),
            _ => Access::InOrder,
        };
        Ok(opened)
    }

    /// Opens a file without undoing or looking at anything.
    pub(crate) fn raw(file: &StoredFile) -> io::Result<Self> {
        Ok(Self {
            name: file.name.clone(),
            head: Vec::new(),
            stream: Box::new(file.meter.watch(file.open(0, file.len)?)),
            access: Access::InOrder,
        })
    }

    pub(crate) fn of_stream(stored: Stream, name: String) -> io::Result<Self> {
        let (head, stored) = peek(stored)?;
        Ok(Self::unpack(head, stored, name, &Meter::default())?.0)
    }

    /// Also gives the layers of compression that were undone.
    fn unpack(
        mut head: Vec<u8>,
        mut stream: Stream,
        name: String,
        meter: &Meter,
    ) -> io::Result<(Self, Vec<Codec>)> {
        let mut layers = Vec::new();
        // A name counts too, so that a file whose first bytes are damaged is not read as text.
        let mut next_layer = Codec::by_head(&head).or(Codec::by_name(&name));
        if next_layer.is_none() {
            stream = Box::new(meter.watch(stream));
        }
        while let Some(codec) = next_layer {
            if layers.len() == MAX_LAYERS {
                return Err(invalid("it is compressed many times over; unpack it first"));
            }
            let meter = if layers.is_empty() {
                meter
            } else {
                &Meter::default()
            };
            (head, stream) = peek(codec.decode(stream, meter)?)?;
            layers.push(codec);
            next_layer = Codec::by_head(&head);
        }
        let opened = Self {
            name,
            head,
            stream,
            access: Access::InOrder,
        };
        Ok((opened, layers))
    }
}

/// The first bytes of a stream, and the whole stream again.
fn peek(mut stream: Stream) -> io::Result<(Vec<u8>, Stream)> {
    let mut head = Vec::with_capacity(HEAD_BYTES as usize);
    stream.by_ref().take(HEAD_BYTES).read_to_end(&mut head)?;
    let again = Cursor::new(head.clone());
    if (head.len() as u64) < HEAD_BYTES {
        return Ok((head, Box::new(again)));
    }
    Ok((head, Box::new(again.chain(stream))))
}
