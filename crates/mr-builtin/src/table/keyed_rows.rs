//! Rows that are ready for a shuffle, many at a time.

use mr_job::{Input, Result, Row};

use super::byte_strings::ByteStrings;
use super::fields::PackedValues;
use super::key::TableKey;
use super::layout::RowReader;

/// Room is made at first for this many rows.
const LIKELY_ROWS: usize = 4096;
/// Rows are passed on once they take this much, since a small piece of Parquet can hold long rows.
const MAX_BYTES: usize = 1 << 20;

/// The key and the packed values of each row.
pub(crate) struct KeyedRows {
    keys: ByteStrings,
    values: ByteStrings,
}

impl KeyedRows {
    fn new() -> Self {
        Self {
            keys: ByteStrings::with_capacity(LIKELY_ROWS),
            values: ByteStrings::with_capacity(LIKELY_ROWS),
        }
    }

    /// Calls `add` with each good row of a piece, and `give` with the rows that it has added.
    #[inline(always)]
    pub(crate) fn read(
        input: &Input<'_>,
        reader: &RowReader,
        give: &mut dyn FnMut(&Self) -> Result<()>,
        add: impl Fn(&Row<'_>, &mut Self),
    ) -> Result<()> {
        let mut rows = Self::new();
        input.rows(
            #[inline(always)]
            |row| {
                reader.check(row)?;
                add(row, &mut rows);
                if rows.keys.size() + rows.values.size() > MAX_BYTES {
                    give(&std::mem::replace(&mut rows, Self::new()))?;
                }
                Ok(())
            },
        )?;
        give(&rows)
    }

    /// Adds a row whose key and values these append, unless `write_key` returns false.
    #[inline(always)]
    pub(crate) fn push(
        &mut self,
        write_key: impl FnOnce(&mut Vec<u8>) -> bool,
        write_values: impl FnOnce(&mut Vec<u8>),
    ) {
        if self.keys.push(write_key) {
            self.values.push(write_values);
        } else {
            self.keys.pop();
        }
    }

    #[inline(always)]
    pub(crate) fn iter(&self) -> impl Iterator<Item = (TableKey<'_>, PackedValues<'_>)> {
        (0..self.keys.len()).map(
            #[inline(always)]
            |row| {
                let values = PackedValues(self.values.get(row).get());
                (TableKey(self.keys.get(row)), values)
            },
        )
    }
}
