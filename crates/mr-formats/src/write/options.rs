//! The options of writing. The command line flattens them into every job's options.

use clap::{Args, ValueEnum};
use serde::{Deserialize, Serialize};

use super::compression::Compression;
use crate::table::{Column, find_named_column};

/// The bytes that wait in memory for their files, in all folders of a task together.
pub(super) const PENDING_BYTES: usize = 2 << 20;
/// A Parquet writer ends its row group when it holds this much.
pub(crate) const ROW_GROUP_BYTES: usize = 8 << 20;

/// A format in which the rows of a table are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ValueEnum)]
#[allow(missing_docs)]
pub enum OutputFormat {
    Tsv,
    Csv,
    Jsonl,
    Parquet,
}

impl OutputFormat {
    /// Whether it is CSV or TSV, whose values have no types and whose header may be missing.
    pub fn is_delimited(self) -> bool {
        matches!(self, Self::Tsv | Self::Csv)
    }
}

/// What the user said about how the output is written.
#[derive(Args, Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[command(about = None, long_about = None)]
#[group(skip)]
#[serde(default)]
pub struct Writing {
    /// Write the output as a table in this format [default: the job's own lines]
    #[arg(long, value_name = "FORMAT", value_enum, help_heading = "Output")]
    pub format: Option<OutputFormat>,
    /// Names for that table's columns, and types if wanted, such as day:date,total:decimal(18,2)
    #[arg(long = "output-columns", value_name = "LIST", help_heading = "Output")]
    pub output_columns: Option<String>,
    /// Write the table in folders named COLUMN=value
    #[arg(
        long,
        value_name = "COLUMN",
        value_delimiter = ',',
        help_heading = "Output"
    )]
    pub partition_by: Vec<String>,
    /// Whether the files will be joined into one stream. The header then goes to a file of its own,
    /// in [`HEADER_FOLDER`].
    #[arg(skip)]
    pub is_joined: bool,
    /// What the job ends the names of its files with, if they are no table.
    #[arg(skip)]
    pub own_extension: String,
}

/// The folder of a job's output that holds the header of files which will be joined.
pub const HEADER_FOLDER: &str = "_header";
/// The one that lists the records which `--skip-bad` has set aside.
pub const SKIPPED_FOLDER: &str = "_skipped";

impl Writing {
    /// The format of the output, if it is a table.
    pub fn table_format(&self) -> Option<OutputFormat> {
        let is_table = self.output_columns.is_some() || !self.partition_by.is_empty();
        self.format.or(is_table.then_some(OutputFormat::Tsv))
    }

    /// Refuses options that no job could follow.
    pub fn check(&self) -> Result<(), String> {
        let is_parquet = self.format == Some(OutputFormat::Parquet);
        if is_parquet && !cfg!(feature = "parquet") {
            return Err(NO_PARQUET.into());
        }
        if self.is_joined && (is_parquet || !self.partition_by.is_empty()) {
            return Err(
                "`-o -` goes with neither `--format parquet` nor `--partition-by`; name an output folder".into(),
            );
        }
        let columns = self.columns()?;
        if !columns.is_empty() {
            let names: Vec<String> = columns.into_iter().map(|column| column.name).collect();
            self.find_partition_columns(&names)?;
        }
        Ok(())
    }

    /// Refuses options that do not suit a job whose columns have these names.
    pub fn check_names(&self, names: &[String]) -> Result<(), String> {
        let asked = self.columns()?;
        if !asked.is_empty() {
            return check_width(&asked, names);
        }
        if names.is_empty() {
            return Ok(());
        }
        self.find_partition_columns(names).map(drop)
    }

    /// What the names of output files end with.
    pub fn extension(&self, compression: Option<Compression>) -> String {
        let format = match self.table_format() {
            None => &self.own_extension,
            Some(OutputFormat::Tsv) => ".tsv",
            Some(OutputFormat::Csv) => ".csv",
            Some(OutputFormat::Jsonl) => ".jsonl",
            Some(OutputFormat::Parquet) => ".parquet",
        };
        let compression = self.outer_compression(compression);
        format!("{format}{}", compression.map_or("", Compression::extension))
    }

    /// The compression of each file as a whole. Parquet compresses its pages instead.
    pub fn outer_compression(&self, compression: Option<Compression>) -> Option<Compression> {
        compression.filter(|_| self.format != Some(OutputFormat::Parquet))
    }

    /// About how many bytes the writer of one task holds, apart from its compression.
    pub fn memory(&self) -> usize {
        match self.table_format() {
            None => 0,
            Some(OutputFormat::Parquet) => PENDING_BYTES + ROW_GROUP_BYTES,
            Some(_) => PENDING_BYTES,
        }
    }

    /// The columns that the user named, if any.
    pub(super) fn columns(&self) -> Result<Vec<Column>, String> {
        let Some(list) = &self.output_columns else {
            return Ok(Vec::new());
        };
        Column::parse_list(list).map_err(|fault| format!("in `--output-columns`, {fault}"))
    }

    /// The indexes of the columns that name folders. It also refuses names that no table may have.
    pub(super) fn find_partition_columns(&self, names: &[String]) -> Result<Vec<usize>, String> {
        let mut seen = std::collections::HashSet::new();
        for name in names {
            if name.is_empty() || !seen.insert(name) {
                return Err(format!(
                    "each column of the output needs a name of its own, and they are {names:?}"
                ));
            }
        }
        let mut indexes = Vec::new();
        for name in &self.partition_by {
            let index = find_named_column(names, name)?.ok_or_else(|| {
                format!(
                    "`--partition-by` names {name:?}, and the output's columns are {names:?}; use \
                     one of those, or name them with `--output-columns`"
                )
            })?;
            if indexes.contains(&index) {
                return Err(format!("`--partition-by` names {name:?} twice"));
            }
            indexes.push(index);
        }
        if indexes.len() == names.len() {
            return Err("the output has no column left for its files".into());
        }
        Ok(indexes)
    }
}

/// Refuses a user's list of columns, if there is one, that is not as long as the job's.
pub(super) fn check_width(asked: &[Column], names: &[String]) -> Result<(), String> {
    if asked.is_empty() || asked.len() == names.len() {
        return Ok(());
    }
    Err(format!(
        "`--output-columns` names {} columns, and the job writes {}: {names:?}",
        asked.len(),
        names.len()
    ))
}

pub(super) const NO_PARQUET: &str =
    "this program was built without mr's feature `parquet`, so it cannot write Parquet";
