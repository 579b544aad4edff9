//! Decodes one file that cannot be cut, and shares its text out among several tasks.

use crate::error::ReadError;
use crate::format::Purpose;
use crate::input_set::InputSet;
use crate::lines::decoded_prefix;
use crate::read::{BlockSource, SplitReader};
use crate::split::{Piece, Split};

/// Decodes a file, and calls `write` with the index of each split that is
/// [decoded](Split::is_decoded) from it, with that split's text, and with the stored bytes that the
/// text stands for. The splits come in order, and their text in parts.
pub fn spread<E: From<ReadError>>(
    inputs: &InputSet,
    splits: &[Split],
    file: u32,
    mut write: impl FnMut(usize, &[u8], u64) -> Result<(), E>,
) -> Result<(), E> {
    let is_of_file = |split: &Split| split.is_decoded() && split.0[0].file == file;
    let Some(mut target) = splits.iter().position(is_of_file) else {
        return Ok(());
    };
    let len = inputs.files.describe(file as usize).len;
    let whole = Piece::whole(file as usize, len);
    let mut reader = SplitReader::of_piece(inputs, whole, Purpose::Cut);
    reader.next_file()?;
    let mut stored_bytes = 0;
    let mut is_started = false;
    while let Some(block) = reader.next_block()? {
        while stored_bytes >= splits[target].0[0].end
            && splits.get(target + 1).is_some_and(is_of_file)
        {
            target += 1;
            is_started = false;
        }
        if !is_started {
            write(target, &decoded_prefix(block.position), 0)?;
            is_started = true;
        }
        write(target, block.bytes, block.weight)?;
        stored_bytes += block.weight;
    }
    Ok(())
}
