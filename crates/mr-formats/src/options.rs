//! The options of reading. The command line flattens them into every job's options.

use clap::{Args, ValueEnum};
use encoding_rs::Encoding;
use serde::{Deserialize, Serialize};

use crate::feed::{Feed, Needs};

const MAX_SKIP_BAD: u64 = 1_000_000;

/// What the user said about how the input is written.
#[derive(Args, Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[command(about = None, long_about = None)]
#[group(skip)]
#[serde(default)]
pub struct Reading {
    /// The encoding of files without a byte-order mark, such as latin1 [default: UTF-8]
    #[arg(long, value_name = "NAME", help_heading = "Input")]
    pub encoding: Option<String>,
    /// What stands between a table's fields [default: a comma in .csv, else tab]
    #[arg(long, value_name = "CHAR", value_parser = parse_byte, help_heading = "Input")]
    pub delimiter: Option<u8>,
    /// How a quote is written within a quoted field [default: doubled]
    #[arg(long, value_name = "STYLE", value_enum, help_heading = "Input")]
    pub quotes: Option<Quotes>,
    /// The decimal mark of a table's numbers: . or ,
    #[arg(long, value_name = "CHAR", value_parser = parse_byte, help_heading = "Input")]
    pub decimal: Option<u8>,
    /// Accept rows with fewer or more fields than their table has
    #[arg(long, help_heading = "Input")]
    pub ragged: bool,
    /// Lines to pass over at the start of each file, such as a title
    #[arg(
        long,
        value_name = "N",
        default_value_t,
        hide_default_value = true,
        help_heading = "Input"
    )]
    pub skip_lines: u64,
    /// Bad rows to allow; they are listed in the output's folder _skipped
    #[arg(
        long,
        value_name = "N",
        default_value_t,
        hide_default_value = true,
        help_heading = "Input"
    )]
    pub skip_bad: u64,
}

/// How a table's fields are quoted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ValueEnum)]
pub enum Quotes {
    /// Two quotes stand for one
    Doubled,
    /// A backslash escapes a quote, as Spark writes
    Backslash,
    /// Quotes are data
    None,
}

impl Reading {
    /// Refuses a value that is out of range, and an option that a job with these needs would ignore.
    pub fn check(&self, needs: &Needs) -> Result<(), String> {
        self.check_values()?;
        let no_table = (!matches!(needs.feed, Feed::Table { .. })).then_some("reads no table");
        let no_text = (needs.feed == Feed::Records).then_some("reads typed records");
        let no_lines = matches!(needs.feed, Feed::Files | Feed::RawFiles)
            .then_some("reads whole files")
            .or(no_text);
        let no_bad_rows = (!needs.rejects_records)
            .then_some("finds no row bad")
            .or(no_text);
        refuse("--delimiter", self.delimiter.is_some(), no_table)?;
        refuse("--quotes", self.quotes.is_some(), no_table)?;
        refuse("--decimal", self.decimal.is_some(), no_table)?;
        refuse("--ragged", self.ragged, no_table)?;
        refuse("--encoding", self.encoding.is_some(), no_text)?;
        refuse("--skip-lines", self.skip_lines > 0, no_lines)?;
        refuse("--skip-bad", self.skip_bad > 0, no_bad_rows)
    }

    /// Refuses a value that no job takes.
    pub fn check_values(&self) -> Result<(), String> {
        let is_reserved = |byte: u8| !byte.is_ascii() || b"\"\r\n\0".contains(&byte);
        let fault = if self.delimiter.is_some_and(is_reserved) {
            "`--delimiter` must be an ASCII character other than a quote or a line end".into()
        } else if self.decimal.is_some_and(|mark| !b".,".contains(&mark)) {
            "`--decimal` must be a point or a comma".into()
        } else if self.skip_bad > MAX_SKIP_BAD {
            format!("`--skip-bad` must be at most {MAX_SKIP_BAD}")
        } else if self.encoding.is_some() && self.named_encoding().is_none() {
            "that `--encoding` is unknown; try utf-8, utf-16le, latin1, windows-1251, shift_jis or gbk".into()
        } else {
            return Ok(());
        };
        Err(fault)
    }

    pub(crate) fn named_encoding(&self) -> Option<&'static Encoding> {
        // Other tools write `latin-1` and `utf_8`.
        let name = self.encoding.as_ref()?;
        let spellings = [
            name.clone(),
            name.replace('_', "-"),
            name.replace(['_', '-'], ""),
        ];
        spellings
            .iter()
            .find_map(|label| Encoding::for_label_no_replacement(label.as_bytes()))
    }

    pub(crate) fn decimal_mark(&self) -> u8 {
        self.decimal.unwrap_or(b'.')
    }
}

fn refuse(option: &str, is_given: bool, why_unused: Option<&str>) -> Result<(), String> {
    match why_unused {
        Some(reason) if is_given => Err(format!("this job {reason}, so it takes no `{option}`")),
        _ => Ok(()),
    }
}

fn parse_byte(text: &str) -> Result<u8, &'static str> {
    match text.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        b"space" => Ok(b' '),
        [byte] => Ok(*byte),
        _ => Err("give one ASCII character, or `tab`"),
    }
}
