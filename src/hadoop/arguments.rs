//! Streaming's options, which have one dash and so are not for clap.

use super::properties::{PARTITIONER, Properties, REDUCES};
use super::{unsupported, usage};
use crate::RunError;

#[derive(Default)]
pub(super) struct Arguments<'a> {
    pub(super) inputs: Vec<&'a str>,
    pub(super) output: Option<&'a str>,
    pub(super) mapper: Option<&'a str>,
    pub(super) combiner: Option<&'a str>,
    pub(super) reducer: Option<&'a str>,
    pub(super) files: Vec<&'a str>,
    pub(super) archives: Vec<&'a str>,
    pub(super) env: Vec<(String, String)>,
    pub(super) properties: Properties,
}

impl<'a> Arguments<'a> {
    pub(super) fn parse(mut words: &[&'a str]) -> Result<Self, RunError> {
        // These options outrank `-D`, wherever it stands.
        let (mut parsed, mut overrides) = (Self::default(), Vec::new());
        while let [word, rest @ ..] = words {
            let Some(name) = word.strip_prefix("--").or(word.strip_prefix('-')) else {
                return Err(usage(format!(
                    "unexpected argument {word:?}; quote a command that has spaces"
                )));
            };
            words = rest;
            if let Some(setting) = name.strip_prefix('D').filter(|setting| !setting.is_empty()) {
                parsed.define(setting)?;
                continue;
            }
            let count = match name {
                "verbose" => continue,
                "lazyOutput" | "background" => return Err(unsupported(word)),
                // The shell may have expanded a pattern.
                "input" | "file" => rest
                    .iter()
                    .take_while(|word| !word.starts_with('-'))
                    .count(),
                _ => 1,
            };
            let Some((values @ &[value, ..], rest)) = rest.split_at_checked(count) else {
                return Err(usage(format!("`{word}` is unknown, or lacks its value")));
            };
            words = rest;
            match (name, value.rsplit('.').next().unwrap_or(value)) {
                ("input", _) => parsed
                    .inputs
                    .extend(values.iter().flat_map(|list| list.split(','))),
                ("output", _) => parsed.output = Some(value),
                ("mapper", _) => parsed.mapper = Some(value),
                ("combiner", _) => parsed.combiner = Some(value),
                ("reducer", _) => parsed.reducer = Some(value),
                ("file", _) => parsed.files.extend(values),
                ("files" | "cacheFile", _) => parsed.files.extend(value.split(',')),
                ("archives" | "cacheArchive", _) => parsed.archives.extend(value.split(',')),
                ("cmdenv", _) => parsed
                    .env
                    .push(setting(value).map(|(name, value)| (name.into(), value.into()))?),
                ("D" | "jobconf", _) => parsed.define(value)?,
                ("numReduceTasks", _) => overrides.push((REDUCES, value)),
                ("partitioner", _) => overrides.push((PARTITIONER, value)),
                ("inputformat", "TextInputFormat")
                | ("outputformat", "TextOutputFormat")
                | ("io", "text") => {}
                ("fs", "local" | "file:///")
                | ("jt" | "libjars" | "mapdebug" | "reducedebug", _) => {}
                ("inputformat" | "outputformat" | "inputreader" | "io" | "conf" | "fs", _) => {
                    return Err(unsupported(format_args!("{word} {value}")));
                }
                _ => {
                    return Err(usage(format!(
                        "`{word}` is not an option of Hadoop Streaming"
                    )));
                }
            }
        }
        overrides
            .into_iter()
            .try_for_each(|(name, value)| parsed.properties.set(name, value))?;
        Ok(parsed)
    }

    fn define(&mut self, text: &str) -> Result<(), RunError> {
        setting(text).and_then(|(name, value)| self.properties.set(name, value))
    }
}

fn setting(text: &str) -> Result<(&str, &str), RunError> {
    let setting = text.split_once('=').filter(|(name, _)| !name.is_empty());
    setting.ok_or_else(|| usage(format!("{text:?} is not of the form NAME=VALUE")))
}
