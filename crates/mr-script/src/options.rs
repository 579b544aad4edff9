//! What the user says about a job of scripts.

use std::str::FromStr;

use clap::Args;
use serde::{Deserialize, Serialize};

/// Run any programs as mapper and reducer, over lines of a key, a tab and a value
#[derive(Args, Clone, Debug, Default, Serialize, Deserialize)]
pub struct StreamOptions {
    /// A shell command that reads input lines and prints pairs [default: the lines are the pairs]
    #[arg(long, value_name = "CMD", required_unless_present = "reducer")]
    pub mapper: Option<ShellCommand>,
    /// A shell command that shrinks sorted batches of a mapper's pairs
    #[arg(long, value_name = "CMD")]
    pub combiner: Option<ShellCommand>,
    /// A shell command that reads sorted pairs and prints the output [default: none, and no sorting]
    #[arg(long, value_name = "CMD")]
    pub reducer: Option<ShellCommand>,
    /// The first line of each file is a header, which the mapper gets before each split of that file
    #[arg(long, requires = "mapper")]
    pub header: bool,
    /// How many of a pair's tab-separated fields are its key [default: 1]
    #[arg(long, value_name = "N")]
    pub key_fields: Option<usize>,
    /// How many of the key's fields choose its reducer [default: all]
    #[arg(long, value_name = "N")]
    pub partition_fields: Option<usize>,
    /// Fields that sort as numbers (n) or in reverse (r), such as 2nr,3 [default: byte order]
    #[arg(long, value_name = "FIELDS", value_delimiter = ',')]
    pub sort_by: Vec<FieldOrder>,
    /// How many leading fields of each output line name the folders that the rest of it goes to
    #[arg(long, value_name = "N")]
    pub folder_fields: Option<usize>,
    /// A variable to add to the commands' environment
    #[arg(long, value_name = "NAME=VALUE", value_parser = parse_variable)]
    pub env: Vec<(String, String)>,
}

impl StreamOptions {
    pub(crate) fn commands(&self) -> impl Iterator<Item = &str> {
        [&self.mapper, &self.combiner, &self.reducer]
            .into_iter()
            .flatten()
            .map(|command| command.text.as_str())
    }
}

/// A command for `sh -c`, made from its text with `into()`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ShellCommand {
    pub(crate) text: String,
}

impl From<&str> for ShellCommand {
    fn from(text: &str) -> Self {
        Self { text: text.into() }
    }
}

/// How one field of a line sorts. It is parsed from text such as `2nr`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct FieldOrder {
    /// How many fields come before it.
    pub(crate) index: usize,
    pub(crate) is_numeric: bool,
    pub(crate) is_reversed: bool,
}

impl FromStr for FieldOrder {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let number = text.trim_end_matches(['n', 'r']).parse::<usize>().ok();
        let index = number.and_then(|number| number.checked_sub(1)).ok_or(
            "write a field's number from 1, then n for numbers or r to reverse, as in 2nr",
        )?;
        Ok(Self {
            index,
            is_numeric: text.contains('n'),
            is_reversed: text.contains('r'),
        })
    }
}

fn parse_variable(text: &str) -> Result<(String, String), &'static str> {
    match text.split_once('=') {
        Some((name, value)) if !name.is_empty() => Ok((name.into(), value.into())),
        _ => Err("write NAME=VALUE, as in LC_ALL=C"),
    }
}
