//! Finds the positions that a classifier marks, with hardly a branch that depends on the text.

use wide::u8x16;

/// Positions are gathered for this many bytes at a time, so that each fits a byte.
const STRIP: usize = 256;

/// The set bits of each byte.
struct SetBits {
    /// Their positions, one to a byte.
    positions: [u64; 256],
    counts: [u8; 256],
}

static BITS: SetBits = {
    let mut positions = [0; 256];
    let mut counts = [0; 256];
    let mut step = 0;
    while step < 256 * 8 {
        let byte = step / 8;
        let bit = step % 8;
        if byte >> bit & 1 == 1 {
            positions[byte] |= (bit as u64) << (8 * counts[byte]);
            counts[byte] += 1;
        }
        step += 1;
    }
    SetBits { positions, counts }
};

/// One bit for each of 64 bytes: the top bit of what `test` makes of it.
#[inline(always)]
pub(crate) fn mask(chunk: &[u8; 64], test: impl Fn(u8x16) -> u8x16) -> u64 {
    let lanes = chunk.as_chunks::<16>().0.iter().rev();
    lanes.fold(0, |bits, lane| {
        bits << 16 | u64::from(test(u8x16::from_array(*lane)).to_bitmask())
    })
}

#[inline(always)]
pub(crate) fn equal_to(chunk: &[u8; 64], byte: u8) -> u64 {
    mask(chunk, |lane| lane.simd_eq(u8x16::splat(byte)))
}

/// The positions that `classify` marks. It gets each chunk and its offset in turn; the last chunk
/// ends in at least one byte of zero padding.
#[inline(always)]
pub(crate) fn marks<C: FnMut(usize, &[u8; 64]) -> u64>(bytes: &[u8], classify: C) -> Marks<'_, C> {
    Marks {
        bytes,
        classify,
        found: [0; STRIP + 8],
        next: 0,
        count: 0,
        end: 0,
    }
}

pub(crate) struct Marks<'a, C> {
    bytes: &'a [u8],
    classify: C,
    found: [u8; STRIP + 8],
    next: usize,
    count: usize,
    /// Where the strip that `found` belongs to ends.
    end: usize,
}

impl<C: FnMut(usize, &[u8; 64]) -> u64> Marks<'_, C> {
    /// Gathers the next strip's positions and tells how many there are.
    #[inline]
    fn gather(&mut self) -> usize {
        let mut count = 0;
        // The offset of the next eight bytes in the strip, once in each byte.
        let mut base = 0u64;
        for offset in (0..STRIP / 64).map(|chunk| self.end + 64 * chunk) {
            let Some(rest) = self.bytes.get(offset..) else {
                break;
            };
            let mut padded;
            let chunk = match rest.first_chunk() {
                Some(chunk) => chunk,
                None => {
                    padded = [0; 64];
                    padded[..rest.len()].copy_from_slice(rest);
                    &padded
                }
            };
            for byte in (self.classify)(offset, chunk)
                .to_le_bytes()
                .map(usize::from)
            {
                self.found[count % STRIP..][..8]
                    .copy_from_slice(&(BITS.positions[byte] + base).to_le_bytes());
                count += usize::from(BITS.counts[byte]);
                base = base.wrapping_add(0x0808_0808_0808_0808);
            }
        }
        self.end += STRIP;
        count
    }
}

impl<C: FnMut(usize, &[u8; 64]) -> u64> Iterator for Marks<'_, C> {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        while self.next == self.count {
            if self.end > self.bytes.len() {
                return None;
            }
            self.next = 0;
            self.count = self.gather();
        }
        self.next += 1;
        Some(self.end - STRIP + usize::from(self.found[(self.next - 1) % STRIP]))
    }
}

/// Appends to the first `len` of `positions` those in `bytes` that `classify` marks, each plus
/// `add`, and tells the new length. It needs room for eight more than it finds, and is quicker than
/// [`marks`] where they are far apart.
#[inline(always)]
pub(crate) fn sparse_marks(
    bytes: &[u8],
    mut classify: impl FnMut(&[u8; 64]) -> u64,
    add: usize,
    positions: &mut [usize],
    mut len: usize,
) -> usize {
    let (chunks, rest) = bytes.as_chunks();
    let mut append = |chunk: usize, mut bits: u64| {
        let base = add + 64 * chunk;
        let mut at = len;
        len += bits.count_ones() as usize;
        loop {
            for position in &mut positions[at..at + 8] {
                *position = base + (bits | 1 << 63).trailing_zeros() as usize;
                bits &= bits.wrapping_sub(1);
            }
            at += 8;
            if bits == 0 {
                break;
            }
        }
    };
    for (index, chunk) in chunks.iter().enumerate() {
        append(index, classify(chunk));
    }
    if !rest.is_empty() {
        let mut padded = [0; 64];
        padded[..rest.len()].copy_from_slice(rest);
        append(chunks.len(), classify(&padded) & !(u64::MAX << rest.len()));
    }
    len
}
