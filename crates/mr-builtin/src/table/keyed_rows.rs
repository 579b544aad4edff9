//! The rows of one piece of input, ready for a shuffle.

use mr_job::{Input, Result, Row};

use super::byte_strings::ByteStrings;
use super::fields::PackedValues;
use super::key::TableKey;
use super::layout::RowReader;

/// Room is made at first for this many rows.
const LIKELY_ROWS: usize = 4096;

/// The key and the packed values of each row.
pub(crate) struct KeyedRows {
    keys: ByteStrings,
    fields: ByteStrings,
}

impl KeyedRows {
    /// `push_key` adds the key of a row to the others. A row for which it adds none is left out.
    #[inline(always)]
    pub(crate) fn read(
        input: &Input<'_>,
        reader: &RowReader,
        push_key: impl Fn(&Row<'_>, &mut ByteStrings),
    ) -> Result<Self> {
        let mut keys = ByteStrings::with_capacity(LIKELY_ROWS);
        let mut fields = ByteStrings::with_capacity(LIKELY_ROWS);
        input.rows(
            #[inline(always)]
            |row| {
                reader.check(row)?;
                push_key(row, &mut keys);
                if keys.len() > fields.len() {
                    fields.push(
                        #[inline(always)]
                        |out| reader.pack(row, out),
                    );
                }
                Ok(())
            },
        )?;
        Ok(Self { keys, fields })
    }

    #[inline(always)]
    pub(crate) fn iter(&self) -> impl Iterator<Item = (TableKey<'_>, PackedValues<'_>)> {
        (0..self.keys.len()).map(
            #[inline(always)]
            |row| {
                (
                    TableKey(self.keys.get(row)),
                    PackedValues(self.fields.get(row).get()),
                )
            },
        )
    }
}
