//! What `-D` sets. Scripts see every property; those that only tune Hadoop have no other effect.

use std::collections::BTreeMap;
use std::str::FromStr;

use super::{unsupported, usage};
use crate::RunError;

pub(super) const COMPARATOR: &str = "mapreduce.job.output.key.comparator.class";
pub(super) const COMPARATOR_OPTIONS: &str = "mapreduce.partition.keycomparator.options";
pub(super) const COMPRESS: &str = "mapreduce.output.fileoutputformat.compress";
pub(super) const CODEC: &str = "mapreduce.output.fileoutputformat.compress.codec";
pub(super) const KEY_SEPARATOR: &str = "mapreduce.map.output.key.field.separator";
pub(super) const MAP_ATTEMPTS: &str = "mapreduce.map.maxattempts";
pub(super) const MAP_BACKUPS: &str = "mapreduce.map.speculative";
pub(super) const MIN_SPLIT: &str = "mapreduce.input.fileinputformat.split.minsize";
pub(super) const OUTPUT_SEPARATOR: &str = "mapreduce.output.textoutputformat.separator";
pub(super) const PARTITIONER: &str = "mapred.partitioner.class";
pub(super) const PARTITIONER_OPTIONS: &str = "mapreduce.partition.keypartitioner.options";
pub(super) const REDUCES: &str = "mapreduce.job.reduces";
pub(super) const REDUCE_ATTEMPTS: &str = "mapreduce.reduce.maxattempts";
pub(super) const REDUCE_BACKUPS: &str = "mapreduce.reduce.speculative";
pub(super) const TIMEOUT: &str = "mapreduce.task.timeout";

/// Present names, and the old ones that Hadoop takes for them.
const NAMES: [[&str; 2]; 15] = [
    [COMPARATOR, "mapred.output.key.comparator.class"],
    [COMPARATOR_OPTIONS, "mapred.text.key.comparator.options"],
    [COMPRESS, "mapred.output.compress"],
    [CODEC, "mapred.output.compression.codec"],
    [KEY_SEPARATOR, "map.output.key.field.separator"],
    [MAP_ATTEMPTS, "mapred.map.max.attempts"],
    [MAP_BACKUPS, "mapred.map.tasks.speculative.execution"],
    [MIN_SPLIT, "mapred.min.split.size"],
    [OUTPUT_SEPARATOR, "mapred.textoutputformat.separator"],
    [PARTITIONER_OPTIONS, "mapred.text.key.partitioner.options"],
    [REDUCES, "mapred.reduce.tasks"],
    [REDUCE_ATTEMPTS, "mapred.reduce.max.attempts"],
    [REDUCE_BACKUPS, "mapred.reduce.tasks.speculative.execution"],
    [TIMEOUT, "mapred.task.timeout"],
    ["mapreduce.job.name", "mapred.job.name"],
];

#[derive(Default)]
pub(super) struct Properties(BTreeMap<String, String>);

impl Properties {
    pub(super) fn set(&mut self, name: &str, value: &str) -> Result<(), RunError> {
        let name = name.trim();
        if changes_result(name, value) {
            return Err(unsupported(format_args!("-D {name}={value}")));
        }
        let own = [name];
        let names = NAMES
            .iter()
            .find(|names| names.contains(&name))
            .map_or(&own[..], |names| names);
        self.0
            .extend(names.iter().map(|&name| (name.into(), value.into())));
        Ok(())
    }

    pub(super) fn text(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    /// A number or a boolean.
    pub(super) fn get<T: FromStr>(&self, name: &str) -> Result<Option<T>, RunError> {
        let parse = |text: &str| {
            text.trim()
                .to_lowercase()
                .parse()
                .map_err(|_| usage(format!("{name} cannot be {text:?}")))
        };
        self.text(name).map(parse).transpose()
    }

    /// The last part of the name of a class, unless it is not Hadoop's own.
    pub(super) fn class(&self, name: &str) -> Option<&str> {
        let class = self.text(name)?.trim();
        class
            .strip_prefix("org.apache.hadoop.")
            .map_or(Some(class), |rest| rest.rsplit('.').next())
    }

    /// The error for a property whose value is not one of those that are known.
    pub(super) fn refuse(&self, name: &str) -> RunError {
        unsupported(format_args!(
            "{name}={}",
            self.text(name).unwrap_or_default()
        ))
    }

    /// The properties as environment variables.
    pub(super) fn variables(&self) -> impl Iterator<Item = (String, String)> {
        let safe = |name: &str| name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        self.0
            .iter()
            .map(move |(name, value)| (safe(name), value.clone()))
    }
}

/// Whether a property that nothing here reads would make Hadoop give another result.
fn changes_result(name: &str, value: &str) -> bool {
    match name {
        COMPARATOR | PARTITIONER | "mapred.output.key.comparator.class" => false,
        "stream.map.input"
        | "stream.map.output"
        | "stream.reduce.input"
        | "stream.reduce.output" => value != "text",
        "stream.map.input.ignoreKey" => value != "true",
        "stream.stderr.reporter.prefix" => value != "reporter:",
        "textinputformat.record.delimiter" => value != "\n",
        "fs.defaultFS" | "fs.default.name" => value != "local" && !value.starts_with("file:"),
        "stream.addenvironment"
        | "mapreduce.job.cache.files"
        | "mapreduce.job.cache.archives"
        | "mapred.cache.files"
        | "mapred.cache.archives"
        | "mapreduce.input.fileinputformat.inputdir"
        | "mapreduce.input.linerecordreader.line.maxlength" => true,
        _ => {
            let is_hadoops = ["mapred.", "mapreduce.", "stream."]
                .iter()
                .any(|start| name.starts_with(start));
            is_hadoops && (name.ends_with(".class") || name.ends_with(".streamprocessor"))
        }
    }
}
