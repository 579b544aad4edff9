//! Looks at the input beyond what tasks read, to tell a user what is really wrong.

use std::io::{self, Read};

use rayon::prelude::*;

use crate::error::{ReadError, unmark};
use crate::feed::Feed;
use crate::format::Purpose;
use crate::input_set::InputSet;
use crate::read::{BlockSource, SplitReader};
use crate::source::{Access, Meter, OpenedFile};
use crate::split::Piece;
use crate::table::MissingColumn;

/// A failure is put off while this much text is decoded at most.
const MAX_CHECKED_BYTES: u64 = 256 << 20;
/// This many files at most are searched for a column.
const MAX_SEARCHED_FILES: usize = 64;

/// The damage in a compressed file that has a bad row. A decoder may give wrong text long before it
/// reaches the checksum that shows it, and the row is then not at fault.
pub fn find_damage(inputs: &InputSet, file: usize) -> Option<ReadError> {
    let stored = inputs.stored_file(file);
    let opened = OpenedFile::new(&stored, stored.len, &Meter::default()).ok()?;
    if matches!(opened.access, Access::Bytes(_)) {
        return None;
    }
    let decoded = io::copy(&mut opened.stream.take(MAX_CHECKED_BYTES), &mut io::sink());
    let source = unmark(decoded.err()?);
    (source.kind() == io::ErrorKind::InvalidData).then_some(ReadError {
        name: stored.name,
        source,
    })
}

/// A warning for each column that the job names and no file seems to have. `--ragged` reads such a
/// column as null, though its name is more likely a typing mistake.
pub fn absent_column_warnings(inputs: &InputSet, files: &[usize]) -> Vec<String> {
    let count = files.len();
    let is_table = matches!(inputs.needs.feed, Feed::Table { .. });
    if !inputs.reading.ragged || !is_table || count == 0 {
        return Vec::new();
    }
    // They are spread from the last file back, since new columns are in new files.
    let step = count.div_ceil(MAX_SEARCHED_FILES);
    let files: Vec<usize> = files.iter().copied().rev().step_by(step).collect();
    let mut warnings = Vec::new();
    for column in &inputs.needs.columns {
        let mut strict = inputs.clone();
        strict.reading.ragged = false;
        strict.needs.columns = vec![column.clone()];
        if files.par_iter().all(|&file| lacks_column(&strict, file)) {
            let searched = if files.len() == count {
                "any input file".into()
            } else {
                format!("a sample of {} input files", files.len())
            };
            warnings.push(format!(
                "no column named {column:?} was found in {searched}, so `--ragged` may read it as \
                 null in every row; check its spelling"
            ));
        }
    }
    warnings
}

fn lacks_column(inputs: &InputSet, file: usize) -> bool {
    let whole = Piece::whole(file, inputs.files.describe(file).len);
    let opened = SplitReader::of_piece(inputs, whole, Purpose::Sample).next_file();
    opened.is_err_and(|error| {
        let cause = error.source.get_ref();
        cause.is_some_and(|cause| cause.is::<MissingColumn>())
    })
}
