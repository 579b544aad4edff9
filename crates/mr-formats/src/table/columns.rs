//! Matching a table's header to the names that a job asks for.

use std::cell::RefCell;
use std::rc::Rc;

/// What the rows of one block share.
pub(crate) struct Columns<'a> {
    pub(super) header: Option<&'a [String]>,
    pub(super) decimal_mark: u8,
    /// The last struct that a row was read into.
    last_struct: RefCell<Option<StructFields>>,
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
            last_struct: RefCell::new(None),
        }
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
    let columns = 0..header.len();
    let exact: Vec<_> = columns
        .clone()
        .filter(|&column| header[column] == name)
        .collect();
    if let [column] = exact[..] {
        return Ok(column);
    }
    let folded = fold(name);
    let alike: Vec<_> = columns
        .filter(|&column| fold(&header[column]) == folded)
        .collect();
    match alike[..] {
        [column] => Ok(column),
        [] => Err(format!("no column is named {name:?}: {}", describe(header))),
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

fn describe(header: &[String]) -> String {
    let shown: Vec<_> = header
        .iter()
        .take(30)
        .map(|name| &name[..name.floor_char_boundary(200)])
        .collect();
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
