//! Matching a table's header to the names that a job asks for.

use std::cell::RefCell;
use std::io;
use std::rc::Rc;

use super::values::{FieldKind, Number, TextColumn};
use crate::partition::FolderColumn;

/// What the rows of one block share.
pub(crate) struct Columns<'a> {
    pub(super) header: Option<&'a [String]>,
    pub(super) decimal_mark: u8,
    /// The values of the columns that are not in a row's own text.
    pub(super) batch: Option<&'a dyn ColumnSource>,
    /// How many columns come before those of the batch.
    pub(super) own_width: usize,
    /// The last struct that a row was read into.
    last_struct: RefCell<Option<StructFields>>,
    /// The blank fields in quotes that a type has been found unable to hold.
    pub(super) unfit_blanks: RefCell<Vec<QuotedBlank>>,
}

/// A field such as `""` on its way into an `Option`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct QuotedBlank {
    /// The name of the type that its row is read into.
    pub(super) row_type: &'static str,
    pub(super) column: usize,
    pub(super) len: usize,
}

/// Values that are held column by column.
pub(crate) trait ColumnSource {
    fn column(&self, index: usize) -> Option<&TextColumn>;

    fn kind(&self, column: usize, row: usize) -> FieldKind;

    fn number(&self, column: usize, row: usize) -> Option<Number>;
}

struct StructFields {
    fields: &'static [&'static str],
    by_column: FieldsByColumn,
}

/// For each column, the field of a struct that it fills.
pub(super) type FieldsByColumn = Rc<[Option<&'static str>]>;

impl<'a> Columns<'a> {
    pub(crate) fn new(header: Option<&'a [String]>, decimal_mark: u8) -> Self {
        Self {
            header,
            decimal_mark,
            batch: None,
            own_width: 0,
            last_struct: RefCell::new(None),
            unfit_blanks: RefCell::default(),
        }
    }

    pub(crate) fn with_batch(self, batch: &'a dyn ColumnSource, own_width: usize) -> Self {
        Self {
            batch: Some(batch),
            own_width,
            ..self
        }
    }

    /// The values of a column that the batch holds.
    #[inline]
    pub(super) fn in_batch(&self, column: usize) -> Option<&'a TextColumn> {
        self.batch?.column(column.checked_sub(self.own_width)?)
    }

    /// The kind of a value that the batch holds. Any other is null.
    #[inline]
    pub(super) fn kind_in_batch(&self, column: usize, row: usize) -> FieldKind {
        match (self.batch, column.checked_sub(self.own_width)) {
            (Some(batch), Some(column)) => batch.kind(column, row),
            _ => FieldKind::Null,
        }
    }

    #[inline]
    pub(super) fn number_in_batch(&self, column: usize, row: usize) -> Option<Number> {
        self.batch?.number(column.checked_sub(self.own_width)?, row)
    }

    pub(super) fn match_fields(&self, fields: &'static [&'static str]) -> FieldsByColumn {
        let mut last = self.last_struct.borrow_mut();
        if let Some(last) = &*last
            && std::ptr::eq(last.fields, fields)
        {
            return last.by_column.clone();
        }
        let header = self.header.unwrap_or_default();
        let mut by_column = vec![None; header.len()];
        for field in fields {
            if let Ok(column) = find_column(header, field) {
                by_column[column] = Some(*field);
            }
        }
        let by_column = by_column.into();
        last.insert(StructFields { fields, by_column })
            .by_column
            .clone()
    }
}

/// The index of the column with this name, or else a message for the user. `Unit Price`,
/// `unit_price` and `UNIT-PRICE` are one name, unless just one column is spelled exactly as asked.
pub fn find_column(header: &[String], name: &str) -> Result<usize, String> {
    find_named_column(header, name)?
        .ok_or_else(|| format!("no column is named {name:?}: {}", describe(header)))
}

/// The same, for a column that may be missing. It fails if the name fits several.
pub(crate) fn find_named_column(header: &[String], name: &str) -> Result<Option<usize>, String> {
    let columns = 0..header.len();
    let exact: Vec<_> = columns
        .clone()
        .filter(|&column| header[column] == name)
        .collect();
    if let [column] = exact[..] {
        return Ok(Some(column));
    }
    let folded = fold(name);
    let alike: Vec<_> = columns
        .filter(|&column| fold(&header[column]) == folded)
        .collect();
    match alike[..] {
        [column] => Ok(Some(column)),
        [] => Ok(None),
        [first, second, ..] => Err(format!(
            "columns {} and {} are both named {name:?}; rename one",
            first + 1,
            second + 1
        )),
    }
}

fn fold(name: &str) -> String {
    let words = name
        .split(|c: char| c.is_whitespace() || c == '_' || c == '-')
        .filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join(" ").to_lowercase()
}

/// A delimiter as it is typed in a shell.
pub(crate) fn spell_delimiter(delimiter: u8) -> String {
    match delimiter {
        b'\t' => "tab".into(),
        b' ' => "space".into(),
        b',' => ",".into(),
        other => format!("'{}'", char::from(other)),
    }
}

/// The start of a list of cures for a row that is one field, if that holds a likely delimiter.
pub(super) fn delimiter_hint(only_field: &[u8]) -> String {
    match b"\t;,| ".iter().find(|byte| only_field.contains(byte)) {
        Some(&delimiter) => format!("`--delimiter {}`, or ", spell_delimiter(delimiter)),
        None => String::new(),
    }
}

/// A Parquet or JSON Lines file lacks a column that the job names.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct MissingColumn(String);

impl MissingColumn {
    /// `searched` is how much of the file's start was looked at, unless all of its columns are known.
    pub(crate) fn error(
        header: &[String],
        name: &str,
        searched: Option<usize>,
        folders: &[FolderColumn],
    ) -> io::Error {
        let mut names = first_names(header);
        let added = folders.iter().filter(|folder| !folder.is_among(header));
        names.extend(added.map(|folder| folder.name.as_str()));
        let message = match searched {
            None => format!(
                "no column is named {name:?}: it has {names:?}; use one of those, or pass `--ragged` \
                 to read a missing column as null"
            ),
            Some(bytes) => format!(
                "no column is named {name:?} in its first {} MiB, which have {names:?}; use one of \
                 those, or pass `--ragged` if the key comes later or may be missing",
                bytes >> 20
            ),
        };
        io::Error::new(io::ErrorKind::InvalidData, Self(message))
    }
}

fn first_names(header: &[String]) -> Vec<&str> {
    header
        .iter()
        .take(30)
        .map(|name| &name[..name.floor_char_boundary(200)])
        .collect()
}

fn describe(header: &[String]) -> String {
    let shown = first_names(header);
    match header {
        [only] => format!(
            "the header is {shown:?}; pass {}`--skip-lines N` if N lines stand above the header",
            delimiter_hint(only.as_bytes())
        ),
        _ => format!(
            "the header is {shown:?}; use one of those, or pass `--skip-lines N` if N lines stand above the header"
        ),
    }
}
