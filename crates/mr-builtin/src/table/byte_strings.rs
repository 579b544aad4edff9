//! Many strings of bytes in one buffer, and strings that follow their lengths.

use mr_job::Span;

/// A length of this many bytes or more is this byte, and then eight more.
const LONG: u8 = 0xff;
/// Room is made at first for strings of this length.
const LIKELY_BYTES: usize = 16;

/// Strings of bytes, one after another.
pub(crate) struct ByteStrings {
    bytes: Vec<u8>,
    /// Where each starts, and where one more would.
    starts: Vec<usize>,
}

impl ByteStrings {
    pub(crate) fn with_capacity(count: usize) -> Self {
        let mut starts = Vec::with_capacity(count + 1);
        starts.push(0);
        Self {
            bytes: Vec::with_capacity(count * LIKELY_BYTES),
            starts,
        }
    }

    #[inline(always)]
    pub(crate) fn len(&self) -> usize {
        self.starts.len() - 1
    }

    /// The bytes of all of them.
    #[inline(always)]
    pub(super) fn size(&self) -> usize {
        self.bytes.len()
    }

    /// Adds the string that `write` appends, and gives what that returns.
    #[inline(always)]
    pub(crate) fn push<T>(&mut self, write: impl FnOnce(&mut Vec<u8>) -> T) -> T {
        let returned = write(&mut self.bytes);
        self.starts.push(self.bytes.len());
        returned
    }

    /// Removes the last string.
    pub(super) fn pop(&mut self) {
        self.starts.pop();
        self.bytes.truncate(self.starts[self.len()]);
    }

    /// Adds a string that has a part for each column. Each part but the last follows its length.
    #[inline(always)]
    pub(crate) fn push_parts<C>(&mut self, columns: &[C], write: impl Fn(&C, &mut Vec<u8>)) {
        if let Some((last, others)) = columns.split_last() {
            for column in others {
                push_sized(
                    &mut self.bytes,
                    #[inline(always)]
                    |out| write(column, out),
                );
            }
            write(last, &mut self.bytes);
        }
        self.starts.push(self.bytes.len());
    }

    #[inline(always)]
    pub(crate) fn get(&self, index: usize) -> Span<'_, [u8]> {
        Span::within(&self.bytes, self.starts[index], self.starts[index + 1])
    }
}

/// Appends what `write` does, after its length.
#[inline(always)]
pub(crate) fn push_sized(out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) {
    out.push(LONG);
    let start = out.len();
    write(out);
    let len = out.len() - start;
    if len < usize::from(LONG) {
        out[start - 1] = len as u8;
    } else {
        insert_long_len(out, start);
    }
}

#[cold]
fn insert_long_len(out: &mut Vec<u8>, start: usize) {
    let len = (out.len() - start) as u64;
    out.splice(start..start, len.to_le_bytes());
}

/// Takes what [`push_sized`] appended.
#[inline(always)]
pub(crate) fn take_sized<'a>(bytes: &mut &'a [u8]) -> Span<'a, [u8]> {
    let mut len = usize::from(bytes[0]);
    let mut rest = &bytes[1..];
    if len == usize::from(LONG) {
        let (long, after) = rest.split_first_chunk().expect("a length was written");
        len = u64::from_le_bytes(*long) as usize;
        rest = after;
    }
    *bytes = &rest[len..];
    Span::new(rest, len)
}
