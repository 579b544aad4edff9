//! What `-D` sets. Scripts see every property; those that only tune Hadoop have no other effect.

use std::collections::BTreeMap;
use std::str::FromStr;

use crate::error::Error;

pub(crate) const BLOCK_SIZE: &str = "dfs.blocksize";
pub(crate) const COMPARATOR: &str = "mapreduce.job.output.key.comparator.class";
pub(crate) const COMPARATOR_OPTIONS: &str = "mapreduce.partition.keycomparator.options";
pub(crate) const COMPRESS: &str = "mapreduce.output.fileoutputformat.compress";
pub(crate) const CODEC: &str = "mapreduce.output.fileoutputformat.compress.codec";
pub(crate) const IGNORE_KEY: &str = "stream.map.input.ignoreKey";
pub(crate) const KEY_SEPARATOR: &str = "mapreduce.map.output.key.field.separator";
pub(crate) const KEY_VALUE_SEPARATOR: &str =
    "mapreduce.input.keyvaluelinerecordreader.key.value.separator";
pub(crate) const LINES_PER_MAP: &str = "mapreduce.input.lineinputformat.linespermap";
pub(crate) const MAPS: &str = "mapreduce.job.maps";
pub(crate) const MAP_ENV: &str = "mapreduce.map.env";
pub(crate) const MAP_ATTEMPTS: &str = "mapreduce.map.maxattempts";
pub(crate) const MAP_BACKUPS: &str = "mapreduce.map.speculative";
pub(crate) const MIN_SPLIT: &str = "mapreduce.input.fileinputformat.split.minsize";
pub(crate) const OUTPUT_SEPARATOR: &str = "mapreduce.output.textoutputformat.separator";
pub(crate) const PARTITIONER: &str = "mapred.partitioner.class";
pub(crate) const PARTITIONER_OPTIONS: &str = "mapreduce.partition.keypartitioner.options";
pub(crate) const REDUCES: &str = "mapreduce.job.reduces";
pub(crate) const REDUCE_ATTEMPTS: &str = "mapreduce.reduce.maxattempts";
pub(crate) const REDUCE_BACKUPS: &str = "mapreduce.reduce.speculative";
pub(crate) const REDUCE_ENV: &str = "mapreduce.reduce.env";
pub(crate) const TIMEOUT: &str = "mapreduce.task.timeout";

/// Present names, and the old ones that Hadoop takes for them.
const NAMES: &[[&str; 2]] = &[
    [BLOCK_SIZE, "dfs.block.size"],
    [COMPARATOR, "mapred.output.key.comparator.class"],
    [COMPARATOR_OPTIONS, "mapred.text.key.comparator.options"],
    [COMPRESS, "mapred.output.compress"],
    [CODEC, "mapred.output.compression.codec"],
    [KEY_SEPARATOR, "map.output.key.field.separator"],
    [KEY_VALUE_SEPARATOR, "key.value.separator.in.input.line"],
    [LINES_PER_MAP, "mapred.line.input.format.linespermap"],
    [MAPS, "mapred.map.tasks"],
    [MAP_ENV, "mapred.map.child.env"],
    [MAP_ATTEMPTS, "mapred.map.max.attempts"],
    [MAP_BACKUPS, "mapred.map.tasks.speculative.execution"],
    [MIN_SPLIT, "mapred.min.split.size"],
    [OUTPUT_SEPARATOR, "mapred.textoutputformat.separator"],
    [PARTITIONER_OPTIONS, "mapred.text.key.partitioner.options"],
    [REDUCES, "mapred.reduce.tasks"],
    [REDUCE_ATTEMPTS, "mapred.reduce.max.attempts"],
    [REDUCE_BACKUPS, "mapred.reduce.tasks.speculative.execution"],
    [REDUCE_ENV, "mapred.reduce.child.env"],
    [TIMEOUT, "mapred.task.timeout"],
    ["mapreduce.job.name", "mapred.job.name"],
];

#[derive(Default)]
pub(crate) struct Properties(BTreeMap<String, String>);

impl Properties {
    pub(crate) fn set(&mut self, name: &str, value: &str) -> Result<(), Error> {
        let name = name.trim();
        if changes_result(name, value) {
            return Err(Error::unsupported(format_args!("-D {name}={value}")));
        }
        match NAMES.iter().find(|synonyms| synonyms.contains(&name)) {
            Some(synonyms) => {
                for &synonym in synonyms {
                    self.0.insert(synonym.into(), value.into());
                }
            }
            None => {
                self.0.insert(name.into(), value.into());
            }
        }
        Ok(())
    }

    pub(crate) fn text(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    /// A number or a boolean.
    pub(crate) fn get<T: FromStr>(&self, name: &str) -> Result<Option<T>, Error> {
        let parse = |text: &str| {
            text.trim()
                .to_lowercase()
                .parse()
                .map_err(|_| Error::usage(format!("{name} cannot be {text:?}")))
        };
        self.text(name).map(parse).transpose()
    }

    /// A number of bytes, which may end in `k`, `m`, `g` or `t`.
    pub(crate) fn size(&self, name: &str) -> Result<Option<u64>, Error> {
        let Some(text) = self.text(name) else {
            return Ok(None);
        };
        let size = parse_size::Config::new()
            .with_binary()
            .parse_size(text.trim());
        size.map(Some).map_err(|_| self.refuse(name))
    }

    /// What stands between fields, which is a tab by default.
    pub(crate) fn separator(&self, name: &str) -> Result<Vec<u8>, Error> {
        let text = self.text(name).unwrap_or("\t");
        if text.is_empty() || text.contains('\n') {
            return Err(self.refuse(name));
        }
        Ok(text.into())
    }

    /// The class that a property names, as [`own_class`] gives it.
    pub(crate) fn class(&self, name: &str) -> Option<&str> {
        self.text(name).map(own_class)
    }

    /// The error for a property whose value is not one of those that are known.
    pub(crate) fn refuse(&self, name: &str) -> Error {
        Error::unsupported(format_args!(
            "{name}={}",
            self.text(name).unwrap_or_default()
        ))
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0
            .iter()
            .map(|(name, value)| (name.as_str(), value.as_str()))
    }

    /// The properties as environment variables.
    pub(crate) fn variables(&self) -> impl Iterator<Item = (String, String)> {
        self.iter().map(|(name, value)| {
            let name = name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
            (name, value.to_owned())
        })
    }
}

/// The name of one of Hadoop's own classes without its package. Any other name is left as it is.
pub(crate) fn own_class(name: &str) -> &str {
    let name = name.trim();
    match name.rsplit_once('.') {
        Some((_, class)) if name.starts_with("org.apache.hadoop.") => class,
        _ => name,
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
