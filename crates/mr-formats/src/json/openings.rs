//! Lines mostly have the same keys in the same order, so the text before each value is remembered.

use wide::u8x16;

use super::keys::JsonCursor;

const LANE_BYTES: usize = size_of::<u8x16>();
const MAX_OPENING_BYTES: usize = 2 * LANE_BYTES;
/// Later members of a line are not remembered.
const MAX_MEMBERS: usize = 4096;

/// For each place in a line, how the last member there began, and what its key means.
pub(super) struct Openings<T>(Vec<Option<Opening<T>>>);

/// All from the end of one value, or from the start of the line, to the next value: `, "user": `.
#[derive(Clone, Copy)]
struct Opening<T> {
    text: [u8; MAX_OPENING_BYTES],
    len: usize,
    meaning: T,
}

impl<T> Default for Openings<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: Copy> Openings<T> {
    /// Moves to the value of the member at this place if that begins as the last did, and gives the
    /// meaning of its key.
    #[inline(always)]
    pub(super) fn pass(&self, place: usize, cursor: &mut JsonCursor<'_>) -> Option<T> {
        let opening = self.0.get(place)?.as_ref()?;
        if cursor.rest_of_text().len() < opening.len
            || equal_bytes(cursor.padded_rest().first_chunk()?, &opening.text).trailing_ones()
                < opening.len as u32
        {
            return None;
        }
        cursor.at += opening.len;
        Some(opening.meaning)
    }

    /// Remembers how the member at this place begins, unless that is too long.
    #[inline(never)]
    pub(super) fn learn(&mut self, place: usize, opening: &[u8], meaning: T) {
        if opening.len() > MAX_OPENING_BYTES || place >= MAX_MEMBERS {
            return;
        }
        if self.0.len() <= place {
            self.0.resize(place + 1, None);
        }
        let mut text = [0; MAX_OPENING_BYTES];
        text[..opening.len()].copy_from_slice(opening);
        self.0[place] = Some(Opening {
            text,
            len: opening.len(),
            meaning,
        });
    }
}

/// A bit for each place at which two texts have the same byte.
#[inline(always)]
fn equal_bytes(a: &[u8; MAX_OPENING_BYTES], b: &[u8; MAX_OPENING_BYTES]) -> u32 {
    let lane = |text: &[u8], index: usize| u8x16::from_array(text.as_chunks().0[index]);
    let equal = |index| lane(a, index).simd_eq(lane(b, index)).to_bitmask();
    equal(0) | equal(1) << LANE_BYTES
}
