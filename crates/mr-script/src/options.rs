//! What the user says about a job of scripts.

use std::fs::File;
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use clap::Args;
use serde::{Deserialize, Serialize};

/// The endings of files that an interpreter runs.
const SCRIPT_TYPES: &str = "awk bash jar jl jq js lua mjs php pl py R r rb sed sh sql tcl ts";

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
    /// How many of a pair's tab-separated fields are its key [default: 1]
    #[arg(long, value_name = "N")]
    pub key_fields: Option<usize>,
    /// How many of the key's fields choose its reducer [default: all]
    #[arg(long, value_name = "N")]
    pub partition_fields: Option<usize>,
    /// A variable to add to the commands' environment
    #[arg(long, value_name = "NAME=VALUE", value_parser = parse_variable)]
    pub env: Vec<(String, String)>,
}

impl StreamOptions {
    pub(super) fn commands(&self) -> impl Iterator<Item = &str> {
        [&self.mapper, &self.combiner, &self.reducer]
            .into_iter()
            .flatten()
            .map(|command| &*command.text)
    }
}

/// A command for `sh -c`, made from its text with `into()`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ShellCommand {
    pub(super) text: String,
    /// The hashes of the scripts that it names, so that a job is not resumed once they are edited.
    scripts: Vec<[u8; 32]>,
}

impl From<&str> for ShellCommand {
    fn from(text: &str) -> Self {
        Self {
            text: text.into(),
            scripts: words(text)
                .filter_map(|word| hash_script(word.as_ref()))
                .collect(),
        }
    }
}

/// Roughly the words that a shell would find in a command.
pub(super) fn words(command: &str) -> impl Iterator<Item = &str> {
    let quoted = command.split(['\'', '"']).enumerate();
    let words = quoted.flat_map(|(index, part)| {
        part.split(move |c: char| index % 2 == 0 && (c.is_whitespace() || "|&;()<>=`".contains(c)))
    });
    words.filter(|word| !word.is_empty())
}

/// Other files are left out, since a command may well name one that it writes to.
fn hash_script(path: &Path) -> Option<[u8; 32]> {
    let metadata = path.metadata().ok().filter(|metadata| metadata.is_file())?;
    let (mut file, mut start) = (File::open(path).ok()?, Vec::new());
    file.by_ref().take(2).read_to_end(&mut start).ok()?;
    let is_script = start == b"#!"
        || metadata.permissions().mode() & 0o111 != 0
        || path
            .extension()
            .is_some_and(|ending| SCRIPT_TYPES.split(' ').any(|known| ending == known));
    let file = is_script.then_some(file)?;
    Some(
        blake3::Hasher::new()
            .update(&start)
            .update_reader(file)
            .ok()?
            .finalize()
            .into(),
    )
}

fn parse_variable(text: &str) -> Result<(String, String), &'static str> {
    let variable = text.split_once('=').filter(|(name, _)| !name.is_empty());
    variable
        .map(|(name, value)| (name.into(), value.into()))
        .ok_or("write NAME=VALUE, as in LC_ALL=C")
}
