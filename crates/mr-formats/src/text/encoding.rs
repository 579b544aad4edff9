//! Which encoding a file's text is in.

use encoding_rs::{Encoding, UTF_8};

/// The UTF-8 byte-order mark.
pub(crate) const BOM: &[u8] = "\u{feff}".as_bytes();

/// The encoding of a file that starts with `head`, and the length of its byte-order mark.
///
/// UTF-32 and unmarked UTF-16 are refused. They are valid UTF-8 with zeros between the letters, so
/// they would be misread in silence.
pub(crate) fn choose_encoding(
    head: &[u8],
    named: Option<&'static Encoding>,
) -> Result<(&'static Encoding, usize), String> {
    if head.starts_with(&[0xff, 0xfe, 0, 0]) || head.starts_with(&[0, 0, 0xfe, 0xff]) {
        return Err("it is UTF-32; save it as UTF-8".into());
    }
    if let Some(marked) = Encoding::for_bom(head) {
        return Ok(marked);
    }
    if let Some(named) = named {
        return Ok((named, 0));
    }
    let pairs = head[..head.len().min(16)].as_chunks::<2>().0;
    for (zero, order) in [(1, "le"), (0, "be")] {
        let is_wide_letter = |pair: &[u8; 2]| pair[zero] == 0 && pair[1 - zero] >= b'\t';
        if pairs.len() >= 4 && pairs.iter().all(is_wide_letter) {
            return Err(format!(
                "it looks like UTF-16 without a byte-order mark; pass `--encoding utf-16{order}`, or \
                 `--encoding utf-8` to read its bytes as they are"
            ));
        }
    }
    Ok((UTF_8, 0))
}
