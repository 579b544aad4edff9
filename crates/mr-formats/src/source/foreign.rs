//! Well-known formats that hold no lines of text. Searching one would find nothing, and succeed.

const BY_HEAD: [(&[u8], &str); 16] = [
    (b"PK\x03\x04", "a zip archive or a spreadsheet"),
    (
        b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1",
        "a spreadsheet or another Office file",
    ),
    (b"7z\xbc\xaf\x27\x1c", "7z"),
    (b"Rar!\x1a\x07", "RAR"),
    (b"\x04\x22\x4d\x18", "LZ4"),
    (b"\x02\x21\x4c\x18", "LZ4"),
    (b"\xff\x06\0\0sNaPpY", "Snappy"),
    (b"\x82SNAPPY\0", "Snappy"),
    (b"\x89LZO\0", "LZO"),
    (b"LZIP\x01", "lzip"),
    (b"\x1f\x9d\x90", "compressed by `compress`"),
    (b"Obj\x01", "Avro"),
    (b"SEQ\x06", "a Hadoop SequenceFile"),
    (b"ARROW1\0\0", "Arrow"),
    (b"SQLite format 3\0", "an SQLite database"),
    (b"%PDF-1.", "PDF"),
];

/// These have no first bytes to know them by, or may lack them.
const BY_EXTENSION: [(&str, &str); 8] = [
    (".snappy", "Snappy"),
    (".lz4", "LZ4"),
    (".lzo", "LZO"),
    (".lzo_deflate", "LZO"),
    (".lzma", "LZMA"),
    (".br", "Brotli"),
    (".orc", "ORC"),
    (".avro", "Avro"),
];

/// Whether a file is Parquet, given any of its first bytes. Its name counts too, so that a file that was
/// emptied or damaged is not read as text.
pub fn is_parquet(name: &str, head: &[u8]) -> bool {
    // A byte of Thrift follows the mark, whereas a line of text may start with `PAR1`.
    head.starts_with(b"PAR1\x15") || has_extension(name, ".parquet")
}

/// Whether a name ends so, in either case.
fn has_extension(name: &str, extension: &str) -> bool {
    let end = name.len().saturating_sub(extension.len());
    name.as_bytes()[end..].eq_ignore_ascii_case(extension.as_bytes())
}

/// What a file with this name and these first bytes is, if that is not text.
pub(crate) fn foreign_format(name: &str, head: &[u8]) -> Option<&'static str> {
    if let Some((_, format)) = BY_HEAD.iter().find(|(magic, _)| head.starts_with(magic)) {
        return Some(format);
    }
    if is_parquet("", head) {
        return Some("Parquet");
    }
    let by_extension = name.rfind('.').and_then(|dot| {
        let is_named = |(known, _): &&(&str, &str)| known.eq_ignore_ascii_case(&name[dot..]);
        BY_EXTENSION.iter().find(is_named)
    });
    let suspected = if let Some((_, format)) = by_extension {
        format
    } else if is_parquet(name, &[]) {
        "Parquet"
    } else if head.starts_with(b"ORC") && head.iter().any(|&byte| byte < b'\t') {
        "ORC"
    } else if is_hadoop_block(head) {
        "Snappy or LZ4 as Hadoop writes it"
    } else {
        return None;
    };
    // A list of Brazilian hosts may well be named `.br`.
    (!is_plainly_text(head)).then_some(suspected)
}

fn is_plainly_text(head: &[u8]) -> bool {
    // The head may end within a character.
    let is_utf8 = simdutf8::compat::from_utf8(head)
        .err()
        .is_none_or(|error| error.error_len().is_none());
    is_utf8 && head.iter().min().is_none_or(|&least| least >= b'\t')
}

/// Such a block starts with its length and then its compressed length, each in four big-endian bytes.
fn is_hadoop_block(head: &[u8]) -> bool {
    let [len, compressed_len, ..] = head.as_chunks().0 else {
        return false;
    };
    let len = u32::from_be_bytes(*len);
    let compressed_len = u32::from_be_bytes(*compressed_len);
    // Hadoop's blocks are 256 KiB. Text in UTF-16 starts with a larger number than this.
    let most_bytes = 512 << 10;
    (1..most_bytes).contains(&len) && (1..=len + len / 6 + 32).contains(&compressed_len)
}
