//! Learns the formats and the columns of tables, before a job is planned.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;

use anyhow::{Result, ensure};
use rayon::prelude::*;

use crate::block::Content;
use crate::digits::Digits;
use crate::feed::Needs;
use crate::format::Purpose;
use crate::input_set::InputSet;
use crate::read::{BlockSource, SplitReader};
use crate::rows::Rows;
use crate::split::{Piece, Slots, Splitting, plan};
use crate::table::{Batch, Column, ColumnType, FieldKind};
use crate::write::{OutputFormat, Writing};

/// A sample has this many files with each ending of a name.
const SAMPLED_FILES: usize = 16;
/// Threads share JSON Lines in parts of this size.
const PART_BYTES: u64 = 16 << 20;

/// The input of a run that has not started, and what the user said about its output.
pub struct Survey {
    /// All of the files. Their `needs` do not matter.
    pub inputs: InputSet,
    /// The indexes of the files that have each tag.
    pub files_by_tag: BTreeMap<String, Vec<usize>>,
    /// How the user wants the output written.
    pub writing: Writing,
}

/// How much of the input a survey reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    /// The starts of a few files.
    Sample,
    /// The start of each file.
    Starts,
    /// Those, and all of JSON Lines, where any line may bring a new column or another type.
    Whole,
}

/// The table in one file, or in a part of one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outline {
    /// The name of the file.
    pub file: String,
    /// The format that is most like the file's.
    pub format: OutputFormat,
    /// Whether the file names its columns. If not, their names are empty.
    pub has_header: bool,
    /// Where the file declares no types, these are the types that its values look like.
    pub columns: Vec<Column>,
    /// By the index of its column, a field of CSV or TSV that is text where people expect a number. It is
    /// a number only to them, as `1,200` is, or it stands among mostly numbers, as `NA` may.
    pub doubtful_texts: BTreeMap<usize, String>,
    /// By the index of its column, the digits of the numbers of JSON Lines or Parquet.
    pub digits: BTreeMap<usize, Digits>,
    /// The indexes of the columns that folders give to JSON Lines or Parquet.
    pub folder_columns: BTreeSet<usize>,
    /// The different counts of commas in the first fields of CSV or TSV.
    comma_counts: BTreeSet<usize>,
}

impl Survey {
    /// The indexes of the files with this tag.
    pub fn files(&self, tag: &str) -> &[usize] {
        self.files_by_tag.get(tag).map_or(&[], Vec::as_slice)
    }

    /// The tables in the files with this tag, in order, as a job with these needs would get them. A
    /// file with neither a header nor rows has none.
    pub fn outlines(&self, tag: &str, needs: Needs, extent: Extent) -> Result<Vec<Outline>> {
        let inputs = InputSet {
            needs,
            ..self.inputs.clone()
        };
        inputs
            .reading
            .check(&inputs.needs)
            .map_err(anyhow::Error::msg)?;
        let mut files = self.files(tag).to_vec();
        if extent == Extent::Sample {
            let mut counts = HashMap::new();
            files.retain(|&file| {
                let info = inputs.files.describe(file);
                let ending = Path::new(&info.name).extension().map(ToOwned::to_owned);
                let count = counts.entry(ending).or_insert(0);
                *count += usize::from(info.len > 0);
                *count <= SAMPLED_FILES
            });
        }
        let outlines = gather(&files, |&file| outline_file(&inputs, file, extent))?;
        if inputs.reading.delimiter.is_none() && inputs.reading.decimal != Some(b',') {
            refuse_unsplit_csv(&outlines)?;
        }
        Ok(outlines)
    }

    /// The format that the first file's name suggests, for an input that has no rows to tell it.
    pub fn format_by_name(&self) -> OutputFormat {
        let Some(&first) = self.files_by_tag.values().flatten().next() else {
            return OutputFormat::Tsv;
        };
        let info = self.inputs.files.describe(first);
        if has_ending(&info.name, "csv") {
            OutputFormat::Csv
        } else if has_ending(&info.name, "jsonl") {
            OutputFormat::Jsonl
        } else {
            OutputFormat::Tsv
        }
    }
}

/// The ending of a compression may follow it.
fn has_ending(name: &str, ending: &str) -> bool {
    let mut parts = name.rsplit('.').take(2);
    name.contains('.') && parts.any(|part| part.eq_ignore_ascii_case(ending))
}

/// Refuses what is likely CSV, but has neither a name nor a header that says so.
fn refuse_unsplit_csv(outlines: &[Outline]) -> Result<()> {
    let Some(first) = outlines.first() else {
        return Ok(());
    };
    let is_unsplit = |outline: &Outline| {
        outline.format == OutputFormat::Tsv
            && outline.columns.len() == 1
            && !has_ending(&outline.file, "tsv")
            && outline.comma_counts == first.comma_counts
    };
    let has_even_commas = first.comma_counts.len() == 1 && !first.comma_counts.contains(&0);
    ensure!(
        !has_even_commas || !outlines.iter().all(is_unsplit),
        "{}: it has no tabs, and its lines have equally many commas; pass `--delimiter ,` if it is \
         CSV, or `--delimiter tab` if each line is one value",
        first.file
    );
    Ok(())
}

/// Outlines some parts side by side. The error is that of the first part which has one.
fn gather<T: Sync>(
    parts: &[T],
    outline: impl Fn(&T) -> Result<Vec<Outline>> + Send + Sync,
) -> Result<Vec<Outline>> {
    let mut all = Vec::new();
    for outlines in parts.par_iter().map(outline).collect::<Vec<_>>() {
        all.extend(outlines?);
    }
    Ok(all)
}

fn outline_file(inputs: &InputSet, file: usize, extent: Extent) -> Result<Vec<Outline>> {
    let whole = Piece::whole(file, inputs.files.describe(file).len);
    let reader = SplitReader::of_piece(inputs, whole, Purpose::Survey);
    if extent != Extent::Whole || whole.size() <= PART_BYTES {
        return outline_reader(reader, extent);
    }
    let starts = outline_reader(reader, Extent::Starts)?;
    let has_json = starts
        .iter()
        .any(|start| start.format == OutputFormat::Jsonl);
    if !has_json {
        return Ok(starts);
    }
    let slots = Slots {
        count: rayon::current_num_threads() as u64,
        can_decode_first: false,
    };
    let splits = plan(
        inputs,
        [file].into_iter(),
        Splitting::Size(PART_BYTES),
        slots,
    )?;
    gather(&splits, |split| {
        outline_reader(SplitReader::new(inputs, split), extent)
    })
}

/// An archive gives an outline for each member.
fn outline_reader(mut reader: SplitReader, extent: Extent) -> Result<Vec<Outline>> {
    let mut outlines = Vec::new();
    while let Some(entry) = reader.next_file()? {
        let mut outline = None;
        while let Some(block) = reader.next_block()? {
            let Content::Rows(rows) = block.content else {
                break;
            };
            let outline = outline.get_or_insert_with(|| Outline {
                file: entry.info.name.clone(),
                format: rows.format(),
                has_header: rows.header().is_some(),
                columns: Vec::new(),
                doubtful_texts: BTreeMap::new(),
                digits: BTreeMap::new(),
                folder_columns: BTreeSet::new(),
                comma_counts: BTreeSet::new(),
            });
            outline.learn(rows, block.bytes)?;
            if extent != Extent::Whole || outline.format != OutputFormat::Jsonl {
                break;
            }
        }
        outlines.extend(outline);
        if extent == Extent::Sample && !outlines.is_empty() {
            break;
        }
    }
    Ok(outlines)
}

impl Outline {
    /// A later block of a file has the columns of an earlier one, and perhaps more after them.
    fn learn(&mut self, rows: Rows<'_>, bytes: &[u8]) -> Result<()> {
        let names = rows.header().unwrap_or_default();
        for name in names.iter().skip(self.columns.len()) {
            self.columns.push(Column::new(name, ColumnType::Unknown));
        }
        if let Some(batch) = rows.any_batch() {
            for index in 0..self.columns.len() {
                self.learn_from_batch(batch, index);
            }
            return Ok(());
        }
        let mut mixes: BTreeMap<usize, Mix> = BTreeMap::new();
        rows.for_each(bytes, |_, row| {
            // A task will report a bad row.
            let Ok(row) = row else { return Ok(()) };
            if let Some(first) = row.get(0) {
                self.comma_counts.insert(bytecount::count(&first, b','));
            }
            if !self.has_header && self.columns.len() < row.width() {
                let unnamed = Column::new("", ColumnType::Unknown);
                self.columns.resize(row.width(), unnamed);
            }
            for (index, column) in self.columns.iter_mut().enumerate() {
                let text = row.get(index).map(|field| field.trim());
                if let Some(text) = text.filter(|text| !text.is_empty()) {
                    let text = String::from_utf8_lossy(&text);
                    let looks_like = type_of_field(&text, rows.decimal_mark());
                    mixes.entry(index).or_default().add(&text, &looks_like);
                    column.column_type = column.column_type.unite(&looks_like);
                }
            }
            Ok(())
        })?;
        for (index, mix) in mixes {
            self.doubtful_texts
                .extend(mix.doubtful_text().map(|text| (index, text)));
        }
        Ok(())
    }

    fn learn_from_batch(&mut self, batch: &Batch, column: usize) {
        let known = &mut self.columns[column].column_type;
        if let Some(declared) = batch.column_type(column) {
            *known = declared.clone();
            if let Some(digits) = Digits::of_type(declared) {
                self.digits.insert(column, digits);
            }
            return;
        }
        let Some(values) = batch.text(column) else {
            return;
        };
        // The column of a folder has a value even where there are no rows.
        if values.is_constant() {
            if values.kind(0) != FieldKind::Null {
                *known = ColumnType::Text;
                self.folder_columns.insert(column);
            }
            return;
        }
        for row in 0..batch.len() {
            match values.kind(row) {
                FieldKind::Null => {}
                FieldKind::Literal => {
                    let text = values.get(row);
                    let its_type = type_of_literal(&text);
                    if its_type.is_number() {
                        let number = str::from_utf8(&text).unwrap_or_default();
                        self.digits.entry(column).or_default().learn(number);
                    }
                    *known = known.unite(&its_type);
                }
                _ => *known = ColumnType::Text,
            }
        }
    }
}

/// The numbers and the texts in a column of CSV or TSV.
#[derive(Default)]
struct Mix {
    numbers: usize,
    texts: usize,
    first_text: Option<String>,
    first_dressed_number: Option<String>,
}

impl Mix {
    fn add(&mut self, field: &str, looks_like: &ColumnType) {
        // Only a typed float can be infinite or not a number.
        if looks_like.is_number() && field.contains(|c: char| c.is_ascii_digit()) {
            self.numbers += 1;
            return;
        }
        self.texts += 1;
        self.first_text.get_or_insert_with(|| field.into());
        if self.first_dressed_number.is_none() && is_dressed_number(field) {
            self.first_dressed_number = Some(field.into());
        }
    }

    fn doubtful_text(self) -> Option<String> {
        let stray = self.first_text.filter(|_| self.numbers >= self.texts);
        self.first_dressed_number.or(stray)
    }
}

fn type_of_field(text: &str, decimal_mark: u8) -> ColumnType {
    match decimal_mark {
        b'.' => type_of_literal(text.as_bytes()),
        _ if text.contains('.') => ColumnType::Text,
        mark => type_of_literal(text.replace(char::from(mark), ".").as_bytes()),
    }
}

/// Whether a text that is no number would be one without its commas, its spaces or its unit.
fn is_dressed_number(text: &str) -> bool {
    let is_dress = |c: char| ",$€£¥%\u{a0}\u{202f}".contains(c);
    let bare = text.replace(is_dress, "");
    bare.trim().parse().is_ok_and(f64::is_finite)
}

fn type_of_literal(text: &[u8]) -> ColumnType {
    let text = str::from_utf8(text).unwrap_or_default();
    if text.parse::<i64>().is_ok() {
        ColumnType::Int
    } else if text.parse::<i128>().is_ok() {
        ColumnType::WIDE_INT
    } else if text.parse().is_ok_and(f64::is_finite) {
        ColumnType::Double
    } else if matches!(text, "true" | "false") {
        ColumnType::Bool
    } else {
        ColumnType::Text
    }
}
