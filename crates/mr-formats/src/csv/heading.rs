//! Learns from the first rows of a file how its table is written: its delimiter, its header, its width.

use super::dialect::{Dialect, Quoting, are_mostly};
use super::fields::{Fields, rows_of};
use super::row_ends::TableRowEnds;
use crate::lines::{Fault, RowEnds};
use crate::options::{Quotes, Reading};
use crate::source::plain_name;
use crate::table::{find_column, spell_delimiter};

/// The delimiters that are tried when the user names none.
const DELIMITERS: [u8; 4] = *b",\t;|";
/// How many rows are enough to judge a table by.
const MAX_ROWS: usize = 100;
/// How many lines may stand above a header that is found by its names.
const MAX_TITLE_LINES: usize = 50;

/// The start of a file's text.
#[derive(Clone, Copy)]
pub(super) struct Head<'a> {
    pub(super) bytes: &'a [u8],
    /// Whether it is all of the text.
    pub(super) is_whole: bool,
}

/// What a file's first rows say.
pub(super) struct Heading {
    pub(super) dialect: Dialect,
    /// The length of what stands above the first row that is not blank.
    pub(super) title_len: usize,
    /// The same, without the blank rows.
    pub(super) table_start: usize,
    /// The first rows that are not blank, up to a limit.
    pub(super) rows: Vec<Fields>,
}

/// Why a heading was not found.
pub(super) enum Unclear {
    /// The head is too short.
    NeedsMore,
    Faulty(Fault),
}

/// The dialect of a file with this delimiter.
fn dialect(name: &str, reading: &Reading, delimiter: u8) -> Dialect {
    let quoting = match reading.quotes {
        Some(Quotes::Doubled) => Quoting::Doubled,
        Some(Quotes::Backslash) => Quoting::Backslash,
        Some(Quotes::None) => Quoting::None,
        None if delimiter == b'\t' && !has_strict_quotes(name) => Quoting::Optional { width: None },
        None => Quoting::Doubled,
    };
    Dialect { delimiter, quoting }
}

/// Whether a file's name shows that it follows CSV's rules for quotes. The TSV that `--format` writes
/// does, and some of its fields cannot be told from rows by their contents.
pub(super) fn has_strict_quotes(name: &str) -> bool {
    let plain = plain_name(name);
    let file = plain.rsplit('/').next().unwrap_or_default();
    is_named_csv(name) || file.starts_with("mr-out-") && file.ends_with(".tsv")
}

fn is_named_csv(name: &str) -> bool {
    plain_name(name).ends_with(".csv")
}

fn default_delimiter(name: &str) -> u8 {
    if is_named_csv(name) { b',' } else { b'\t' }
}

impl Heading {
    /// The heading of a table that a job reads. `names` are the columns that it will ask its header for.
    pub(super) fn of_table(
        head: Head<'_>,
        name: &str,
        reading: &Reading,
        has_header: bool,
        names: &[String],
    ) -> Result<Self, Unclear> {
        let (declared, start) = declared_delimiter(head.bytes);
        let chosen = reading.delimiter.or(declared);
        let usual = dialect(name, reading, chosen.unwrap_or(default_delimiter(name)));
        let others = DELIMITERS
            .into_iter()
            .filter(|&delimiter| chosen.is_none() && delimiter != usual.delimiter)
            .filter(|delimiter| head.bytes.contains(delimiter))
            .map(|delimiter| dialect(name, reading, delimiter));
        let dialects: Vec<_> = [usual].into_iter().chain(others).collect();
        let mut other_headings = dialects[1..]
            .iter()
            .filter_map(|&other| Self::read(head, start, other).ok());

        if has_header
            && !names.is_empty()
            && let Some(found) = Self::find_by_names(head, start, &dialects, names)
        {
            return found;
        }
        let heading = Self::read(head, start, usual)?;
        if has_header
            && heading
                .rows
                .first()
                .is_some_and(|header| header.width() == 1)
        {
            // A header of one name that is cut in the same places as every row is several names.
            return Ok(other_headings.find(Self::is_even).unwrap_or(heading));
        }
        if usual.delimiter == b','
            && !has_header
            && let Some(other) = other_headings.find(Self::has_decimal_commas)
        {
            return Err(Unclear::Faulty(other.ambiguity()));
        }
        Ok(heading)
    }

    /// The heading of a file that a script reads, which may be no table at all.
    pub(super) fn of_piped(head: Head<'_>, name: &str) -> Result<Self, Unclear> {
        let dialect = |delimiter| dialect(name, &Reading::default(), delimiter);
        let usual = default_delimiter(name);
        let even = [usual]
            .into_iter()
            .chain(DELIMITERS)
            .filter_map(|delimiter| Self::read(head, 0, dialect(delimiter)).ok())
            .find(Self::is_even);
        let fallback = Dialect {
            quoting: if has_strict_quotes(name) {
                Quoting::Doubled
            } else {
                Quoting::None
            },
            ..dialect(usual)
        };
        even.map_or_else(|| Self::read(head, 0, fallback), Ok)
    }

    /// The width that most of the first rows have. Of two that are as common it is the lesser, but a
    /// row of one field is more likely a title than the rule.
    pub(super) fn commonest_width(&self) -> Option<usize> {
        let mut widths: Vec<_> = self.rows.iter().map(Fields::width).collect();
        widths.sort_unstable_by(|a, b| b.cmp(a));
        let alike = widths
            .chunk_by(|a, b| a == b)
            .max_by_key(|alike| (alike.len(), alike[0] > 1));
        alike.map(|alike| alike[0])
    }

    pub(super) fn is_mostly(&self, width: usize) -> bool {
        are_mostly(width, self.rows.iter().map(Fields::width))
    }

    /// Reads the rows from `start` on. It needs two, unless the text has fewer.
    fn read(head: Head<'_>, start: usize, dialect: Dialect) -> Result<Self, Unclear> {
        // A fault is reported when its row is read, with the rest of the table.
        let row_ends = TableRowEnds {
            dialect,
            usual_width: None,
            reports_faults: false,
        };
        let bytes = &head.bytes[start..];
        let len = row_ends
            .whole_len(bytes, usize::MAX, head.is_whole)
            .map_err(Unclear::Faulty)?;
        let mut heading = Self {
            dialect,
            title_len: start,
            table_start: start,
            rows: Vec::new(),
        };
        for row in rows_of(dialect, &bytes[..len]) {
            if heading.rows.len() == MAX_ROWS {
                break;
            }
            if !row.is_blank() {
                heading.rows.push(row);
            } else if heading.rows.is_empty() {
                heading.title_len += row.written_len;
            }
        }
        if heading.rows.len() < 2 && !head.is_whole {
            return Err(Unclear::NeedsMore);
        }
        Ok(heading)
    }

    /// Looks for the first line that holds all of the names, under any of the dialects.
    fn find_by_names(
        head: Head<'_>,
        first: usize,
        dialects: &[Dialect],
        names: &[String],
    ) -> Option<Result<Self, Unclear>> {
        let later_lines = memchr::memchr_iter(b'\n', &head.bytes[first..]).map(|at| first + at + 1);
        let mut fields = Fields::default();
        for start in [first]
            .into_iter()
            .chain(later_lines)
            .take(MAX_TITLE_LINES + 1)
        {
            for &dialect in dialects {
                fields.split(dialect, &head.bytes[start..]);
                let header = header_names(&fields);
                if names.iter().all(|name| find_column(&header, name).is_ok()) {
                    let heading = Self::read(head, start, dialect);
                    return Some(
                        heading.and_then(|heading| {
                            heading.refuse_rows_above(&head.bytes[first..start])
                        }),
                    );
                }
            }
        }
        None
    }

    /// Lines above a header are passed over only if they cannot be rows of its table.
    fn refuse_rows_above(self, title: &[u8]) -> Result<Self, Unclear> {
        let filled = |row: &Fields| {
            row.iter()
                .filter(|field| !field.trim_ascii().is_empty())
                .count()
        };
        let numbers = |row: &Fields| row.iter().map(is_number).collect::<Vec<_>>();
        let [header, first_row, ..] = &self.rows[..] else {
            return Ok(self);
        };
        let is_like_a_row = |line: Fields| {
            line.width() == header.width()
                && filled(&line) >= filled(first_row).min(2)
                && numbers(&line) == numbers(first_row)
        };
        if !rows_of(self.dialect, title).any(is_like_a_row) {
            return Ok(self);
        }
        let lines = bytecount::count(title, b'\n');
        Err(Unclear::Faulty(Fault {
            at: self.title_len,
            message: format!(
                "this is the header, and what stands above it looks like rows; pass `--skip-lines {lines}` to pass over that"
            ),
        }))
    }

    /// Whether there are rows, all of one width above 1, and with no stray quote.
    fn is_even(&self) -> bool {
        let width = self.rows.first().map_or(0, Fields::width);
        width > 1
            && self
                .rows
                .iter()
                .all(|row| row.width() == width && !row.has_stray_quote)
    }

    /// Whether the rows are even, and have commas only in numbers such as `1,5`.
    fn has_decimal_commas(&self) -> bool {
        let fields = self.rows.iter().flat_map(Fields::iter);
        let mut with_commas = fields.filter(|field| field.contains(&b',')).peekable();
        self.is_even() && with_commas.peek().is_some() && with_commas.all(is_number)
    }

    fn ambiguity(&self) -> Fault {
        let delimiter = spell_delimiter(self.dialect.delimiter);
        Fault {
            at: self.title_len,
            message: format!(
                "its rows can be cut at commas, or at {delimiter} with a comma as the decimal mark; pass \
                 `--delimiter {delimiter} --decimal ,` or `--delimiter ,`"
            ),
        }
    }
}

/// The names in a header, without the spaces around those that are not quoted.
pub(crate) fn header_names(header: &Fields) -> Vec<String> {
    let mut names = Vec::new();
    for (column, name) in header.iter().enumerate() {
        let name = String::from_utf8_lossy(name);
        let kept = if header.is_quoted(column) {
            &name
        } else {
            name.trim()
        };
        names.push(kept.to_owned());
    }
    names
}

/// Whether a field is a number in any country's spelling.
fn is_number(field: &[u8]) -> bool {
    field.iter().any(u8::is_ascii_digit)
        && field
            .iter()
            .all(|byte| byte.is_ascii_digit() || b"+-.,eE ".contains(byte))
}

/// The delimiter that a first line such as `sep=;` names for Excel, and the length of that line.
fn declared_delimiter(head: &[u8]) -> (Option<u8>, usize) {
    match head.strip_prefix(b"sep=") {
        Some([delimiter, b'\n', ..]) if DELIMITERS.contains(delimiter) => {
            (Some(*delimiter), "sep=;\n".len())
        }
        Some([delimiter, b'\r', b'\n', ..]) if DELIMITERS.contains(delimiter) => {
            (Some(*delimiter), "sep=;\r\n".len())
        }
        _ => (None, 0),
    }
}
