//! From a stored file to its text: decompression, byte-order marks and encodings.

use std::io::{self, BufReader, Cursor, ErrorKind::InvalidData, Read};

use encoding_rs::{Encoding, UTF_8};

use super::transcode::Transcoder;

pub(super) type Stream = Box<dyn Read + Send>;

/// A file's text from its start.
pub(super) struct Decoded {
    pub(super) stream: Stream,
    /// Whether the text is the stored bytes, so that reading can start anywhere.
    pub(super) is_plain: bool,
    /// Whether it holds typed records.
    pub(super) is_typed: bool,
    /// Its format, if that is a well-known one that holds no lines.
    pub(super) foreign: Option<&'static str>,
    /// The length of the UTF-8 byte-order mark that `stream` has already passed.
    pub(super) offset: u64,
}

const EXTENSIONS: [&str; 3] = [".gz", ".zst", ".bz2"];
const FOREIGN: [(&[u8], &str); 5] = [
    (b"\xfd7zXZ\0", "xz"),
    (b"PK\x03\x04", "a zip archive or a spreadsheet"),
    (b"7z\xbc\xaf\x27\x1c", "7z"),
    (b"\x04\x22\x4d\x18", "LZ4"),
    (b"PAR1\x15", "Parquet"),
];

/// The name in lower case without a compression's extension, and that extension.
pub(super) fn split_name(name: &str) -> (String, Option<&'static str>) {
    let mut name = name.to_lowercase();
    let extension = EXTENSIONS
        .into_iter()
        .find(|extension| name.ends_with(extension));
    name.truncate(name.len() - extension.map_or(0, str::len));
    (name, extension)
}

pub(super) fn invalid(message: impl Into<String>) -> io::Error {
    io::Error::new(InvalidData, message.into())
}

/// The first bytes of a stream, and the whole stream again.
fn peek(mut stream: Stream) -> io::Result<(Vec<u8>, Stream)> {
    // Enough for a small file to take one read.
    let mut start = Vec::with_capacity(4096);
    stream.by_ref().take(4096).read_to_end(&mut start)?;
    Ok((
        start[..start.len().min(16)].to_vec(),
        Box::new(Cursor::new(start).chain(stream)),
    ))
}

pub(super) fn decode(
    stored: Stream,
    name: &str,
    encoding: Option<&'static Encoding>,
) -> io::Result<Decoded> {
    let (head, stored) = peek(stored)?;
    // Piped input has no name to go by.
    let compression = split_name(name).1.or(match head[..] {
        [0x1f, 0x8b, 8, ..] => Some(".gz"),
        [0x28, 0xb5, 0x2f, 0xfd, ..] => Some(".zst"),
        [b'B', b'Z', b'h', _, b'1', b'A', b'Y', b'&', b'S', b'Y', ..] => Some(".bz2"),
        _ => None,
    });
    let buffered = |stored| BufReader::with_capacity(64 << 10, stored);
    let (head, mut stream) = match compression {
        Some(".gz") => peek(Box::new(Damage(flate2::bufread::MultiGzDecoder::new(
            buffered(stored),
        ))))?,
        Some(".zst") => peek(Box::new(Damage(zstd::Decoder::with_buffer(buffered(
            stored,
        ))?)))?,
        Some(_) => peek(Box::new(Damage(bzip2::bufread::MultiBzDecoder::new(
            buffered(stored),
        ))))?,
        None => (head, stored),
    };
    let (is_plain, is_typed) = (compression.is_none(), mr_job::engine::is_typed(&head));
    let foreign = FOREIGN
        .iter()
        .find(|(magic, _)| head.starts_with(magic))
        .map(|(_, format)| *format);
    let marked = Encoding::for_bom(&head);
    refuse_wide_text(&head, marked.is_none() && encoding.is_none())?;
    match marked.or(encoding.filter(|_| !is_typed).map(|encoding| (encoding, 0))) {
        Some((encoding, _)) if encoding != UTF_8 => {
            let text = Transcoder::new(stream, encoding);
            Ok(Decoded {
                stream: Box::new(text),
                is_plain: false,
                is_typed,
                foreign,
                offset: 0,
            })
        }
        utf8 => {
            let offset = utf8.map_or(0, |(_, mark)| mark);
            stream.read_exact(&mut [0; 3][..offset])?;
            Ok(Decoded {
                stream,
                is_plain,
                is_typed,
                foreign,
                offset: offset as u64,
            })
        }
    }
}

/// Such text is valid UTF-8 with zeros between the letters, so it would be misread in silence.
fn refuse_wide_text(head: &[u8], is_unmarked: bool) -> io::Result<()> {
    if head.starts_with(&[0xff, 0xfe, 0, 0]) || head.starts_with(&[0, 0, 0xfe, 0xff]) {
        return Err(invalid("it is UTF-32; save it as UTF-8"));
    }
    let pairs = head.as_chunks::<2>().0;
    for (zero, order) in [(1, "le"), (0, "be")] {
        if is_unmarked
            && pairs.len() >= 4
            && pairs
                .iter()
                .all(|pair| pair[zero] == 0 && pair[1 - zero] >= b'\t')
        {
            return Err(invalid(format!(
                "it looks like UTF-16 without a byte-order mark; pass `--encoding utf-16{order}`, or \
                 `--encoding utf-8` to read its bytes as they are"
            )));
        }
    }
    Ok(())
}

/// Tells a decompressor's own errors, which no retry cures, from those of the file under it.
struct Damage<R>(R);

impl<R: Read> Read for Damage<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0
            .read(buffer)
            .map_err(|error| match error.downcast::<super::Stored>() {
                Ok(stored) => stored.into(),
                Err(error) => invalid(format!(
                    "it is cut short, damaged, or not compressed as its name says ({error})"
                )),
            })
    }
}
