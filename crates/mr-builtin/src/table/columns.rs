//! The columns of a table of many files, and how users name them.

use std::collections::{HashMap, HashSet};

use mr_formats::{Digits, Needs, Outline, OutputFormat, find_column};
use mr_job::{Column, ColumnType, Error, Fatal, Feed, Input, Result, anyhow, ensure};

/// What the files of one input have between them.
#[derive(Default)]
pub(crate) struct Table {
    /// The format of its first file, unless all are empty.
    pub(crate) format: Option<OutputFormat>,
    pub(crate) has_header: bool,
    /// Whether any file is CSV or TSV.
    pub(crate) is_untyped: bool,
    /// The columns of all files, in the order in which they first come.
    pub(crate) columns: Vec<Column>,
    /// By the index of its column, a warning of a text where people expect a number.
    doubts: HashMap<usize, String>,
    /// By the index of its column, the digits of the numbers of JSON Lines and Parquet.
    digits: HashMap<usize, Digits>,
    folder_columns: HashSet<usize>,
}

impl Table {
    pub(crate) fn of(outlines: &[Outline]) -> Self {
        let mut table = Self {
            format: outlines.first().map(|first| first.format),
            has_header: outlines.iter().all(|outline| outline.has_header),
            ..Self::default()
        };
        let mut known = Vec::new();
        for outline in outlines {
            table.is_untyped |= outline.format.is_delimited();
            let names = unique_names(outline.columns.iter().map(|column| &column.name));
            let mut places = match_names(&known, &names, outline.format == OutputFormat::Jsonl);
            if !table.has_header {
                places = (0..names.len())
                    .map(|at| (at < known.len()).then_some(at))
                    .collect();
            }
            for (index, (name, place)) in names.into_iter().zip(places).enumerate() {
                let column = &outline.columns[index];
                let in_table = place.unwrap_or(known.len());
                if let Some(&digits) = outline.digits.get(&index) {
                    let united = table.digits.entry(in_table).or_default();
                    *united = united.unite(digits);
                }
                if outline.folder_columns.contains(&index) {
                    table.folder_columns.insert(in_table);
                }
                if let Some(text) = outline.doubtful_texts.get(&index) {
                    table.doubts.entry(in_table).or_insert_with(|| format!(
                        "{text:?} in column {name:?} of {} is compared as text; write numbers with no \
                         unit or thousands separator, leave a missing one empty, and let `--decimal ,` say \
                         whether their mark is a comma",
                        outline.file
                    ));
                }
                match place {
                    Some(place) => {
                        let united = &mut table.columns[place].column_type;
                        *united = united.unite(&column.column_type);
                    }
                    None => {
                        table
                            .columns
                            .push(Column::new(&name, column.column_type.clone()));
                        known.push(name);
                    }
                }
            }
        }
        table
    }

    /// The same, if every file has the columns that the user named. With no file that has any, the
    /// table has just those.
    pub(crate) fn with_columns(outlines: &[Outline], wanted: &[String]) -> Result<Self> {
        for outline in outlines {
            let names: Vec<_> = outline
                .columns
                .iter()
                .map(|column| column.name.clone())
                .collect();
            // Such a file has only blank or bad lines at its start.
            if names.is_empty() {
                continue;
            }
            for name in wanted {
                let in_file = |fault| anyhow!("{}: {fault}", outline.file);
                let index = find(outline.has_header.then_some(&names), name).map_err(in_file)?;
                let width = names.len();
                ensure!(
                    index < width,
                    "{}: it has no column {name}, only {width}; check `--delimiter`, or pass \
                     `--skip-lines N` for a title",
                    outline.file
                );
            }
        }
        let mut table = Self::of(outlines);
        if table.columns.is_empty() {
            table.has_header = !wanted.iter().any(|name| is_numbered(name));
            for name in wanted {
                if table.position(name).is_none() {
                    table.columns.push(Column::new(name, ColumnType::Unknown));
                }
            }
        }
        Ok(table)
    }

    pub(crate) fn names(&self) -> Vec<String> {
        self.columns
            .iter()
            .map(|column| column.name.clone())
            .collect()
    }

    /// The index of the column that a user means.
    pub(crate) fn position(&self, name: &str) -> Option<usize> {
        let index = find(Some(&self.names()), name).ok()?;
        (index < self.columns.len()).then_some(index)
    }

    /// That column, with the type that its values look like.
    pub(crate) fn column(&self, name: &str) -> Column {
        match self.position(name) {
            Some(index) => self.columns[index].clone(),
            None => Column::new(name, ColumnType::Unknown),
        }
    }

    /// Warns if a column whose order matters seems to hold numbers that will not compare as such.
    pub(crate) fn check_order(&self, name: &str) {
        if let Some(doubt) = self
            .position(name)
            .and_then(|index| self.doubts.get(&index))
        {
            tracing::warn!("{doubt}");
        }
    }

    /// The digits of a column's numbers, if JSON Lines or Parquet has any there.
    pub(crate) fn digits(&self, name: &str) -> Option<Digits> {
        let exact = self.columns.iter().position(|column| column.name == name);
        let index = exact.or_else(|| self.position(name))?;
        self.digits.get(&index).copied()
    }

    /// Whether a column's values come from CSV, TSV or the names of folders.
    pub(crate) fn is_bare(&self, name: &str) -> bool {
        let is_folder = |index| self.folder_columns.contains(&index);
        self.is_untyped || self.position(name).is_some_and(is_folder)
    }

    /// A column as it is copied to the output. What CSV and TSV hold stays text, and no number is
    /// rounded.
    pub(crate) fn copy_of(&self, column: &Column) -> Column {
        if self.is_untyped {
            return Column::new(&column.name, column.column_type.unite(&ColumnType::Text));
        }
        let digits = self.digits(&column.name).unwrap_or_default();
        Column::new(&column.name, digits.widen(column.column_type.clone()))
    }
}

/// Adds a hint to an error that says that one of these columns is missing.
pub(crate) fn hint_if_missing<'n>(
    error: Error,
    mut names: impl Iterator<Item = &'n String>,
    hint: &str,
) -> Error {
    let message = format!("{error:#}");
    if names.any(|name| message.contains(&format!("no column is named {name:?}"))) {
        return anyhow!("{message}; {hint}");
    }
    error
}

fn is_numbered(name: &str) -> bool {
    name.parse::<usize>().is_ok()
}

/// What a job needs that reads only these columns. A name implies a header.
pub(crate) fn needs_of(columns: &[String], has_header: bool) -> Result<Needs> {
    let header = has_header || !columns.iter().all(|name| is_numbered(name));
    let is_zero = columns.iter().any(|name| name.parse() == Ok(0));
    ensure!(header || !is_zero, "columns are numbered from 1");
    let mut needs = Needs::from(Feed::Table { header });
    needs.is_quick = true;
    if !columns.iter().any(|name| is_numbered(name)) {
        needs.columns = columns.to_vec();
    }
    Ok(needs)
}

/// The index of a column in a piece of input.
pub(crate) fn find_in_input(input: &Input<'_>, name: &str) -> Result<usize> {
    Ok(find(input.header(), name).map_err(Fatal)?)
}

/// A column's index. A number may also be a name in the header, such as a year.
fn find(header: Option<&[String]>, name: &str) -> Result<usize, String> {
    let header = header.unwrap_or_default();
    let number = name.parse::<usize>().ok();
    let Some(index) = number.and_then(|number| number.checked_sub(1)) else {
        return find_column(header, name);
    };
    match header.iter().position(|heading| heading == name) {
        Some(named) if named != index && index < header.len() => Err(format!(
            "{name} is the number of one column and the name of column {}; give both columns by number, \
             with `--skip-lines 1` in place of `--header`",
            named + 1
        )),
        named => Ok(named.unwrap_or(index)),
    }
}

/// Names that a table may be written with. An empty one becomes `column3`, and a second `a` `a_2`.
pub(super) fn unique_names<'n>(names: impl IntoIterator<Item = &'n String>) -> Vec<String> {
    let names: Vec<&String> = names.into_iter().collect();
    let given: HashSet<&String> = names.iter().copied().collect();
    let mut taken = HashSet::new();
    let mut unique = Vec::new();
    for (index, &name) in names.iter().enumerate() {
        let stem = match &name[..] {
            "" => format!("column{}", index + 1),
            _ => name.clone(),
        };
        let mut candidate = stem.clone();
        let mut number = 1;
        while taken.contains(&candidate) || candidate != *name && given.contains(&candidate) {
            number += 1;
            candidate = format!("{stem}_{number}");
        }
        taken.insert(candidate.clone());
        unique.push(candidate);
    }
    unique
}

/// The place among the known columns of each of a file's. Unless `is_exact`, a name that no known
/// column has may be another spelling of one that the file lacks.
pub(super) fn match_names(
    known: &[String],
    names: &[String],
    is_exact: bool,
) -> Vec<Option<usize>> {
    let places_by_name: HashMap<&String, usize> = known.iter().zip(0..).collect();
    let mut places: Vec<_> = names
        .iter()
        .map(|name| places_by_name.get(name).copied())
        .collect();
    for (index, name) in names.iter().enumerate() {
        if !is_exact && places[index].is_none() {
            let alike = find_column(known, name).ok();
            places[index] = alike.filter(|_| !places.contains(&alike));
        }
    }
    places
}
