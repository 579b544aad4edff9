//! Streaming's options, which have one dash and so are not for clap.

use crate::error::Error;
use crate::input_format::InputFormat;
use crate::pattern::split_list;
use crate::properties::{PARTITIONER, Properties, REDUCES, own_class};

#[derive(Default)]
pub(crate) struct Arguments<'a> {
    pub(crate) inputs: Vec<&'a str>,
    pub(crate) input_format: InputFormat,
    pub(crate) output: Option<&'a str>,
    pub(crate) mapper: Option<&'a str>,
    pub(crate) combiner: Option<&'a str>,
    pub(crate) reducer: Option<&'a str>,
    pub(crate) files: Vec<&'a str>,
    pub(crate) archives: Vec<&'a str>,
    pub(crate) env: Vec<(String, String)>,
    pub(crate) properties: Properties,
    /// The properties that options of their own set. They outrank `-D`, wherever it stands.
    overrides: Vec<(&'static str, &'a str)>,
}

impl<'a> Arguments<'a> {
    pub(crate) fn parse(mut words: &[&'a str]) -> Result<Self, Error> {
        let mut parsed = Self::default();
        while let [word, rest @ ..] = words {
            words = rest;
            let Some(name) = word.strip_prefix("--").or(word.strip_prefix('-')) else {
                return Err(Error::usage(format!(
                    "unexpected argument {word:?}; quote a command that has spaces"
                )));
            };
            if let Some(setting) = name.strip_prefix('D')
                && !setting.is_empty()
            {
                parsed.set("D", setting)?;
                continue;
            }
            let value_count = match name {
                "verbose" => continue,
                "lazyOutput" | "background" => return Err(Error::unsupported(word)),
                // The shell may have expanded a pattern.
                "input" | "file" => rest
                    .iter()
                    .take_while(|word| !word.starts_with('-'))
                    .count(),
                _ => rest.len().min(1),
            };
            if value_count == 0 {
                return Err(Error::usage(format!(
                    "`{word}` is unknown, or lacks its value"
                )));
            }
            for value in &rest[..value_count] {
                parsed.set(name, value)?;
            }
            words = &rest[value_count..];
        }
        for (name, value) in &parsed.overrides {
            parsed.properties.set(name, value)?;
        }
        Ok(parsed)
    }

    fn set(&mut self, option: &str, value: &'a str) -> Result<(), Error> {
        let unsupported = || Error::unsupported(format_args!("-{option} {value}"));
        match option {
            "input" => self.inputs.extend(split_list(value)),
            "output" => self.output = Some(value),
            "mapper" => self.mapper = Some(value),
            "combiner" => self.combiner = Some(value),
            "reducer" => self.reducer = Some(value),
            "file" => self.files.push(value),
            "files" | "cacheFile" => self.files.extend(value.split(',')),
            "archives" | "cacheArchive" => self.archives.extend(value.split(',')),
            "cmdenv" => {
                let (name, value) = split_setting(value)?;
                self.env.push((name.into(), value.into()));
            }
            "D" | "jobconf" => {
                let (name, value) = split_setting(value)?;
                self.properties.set(name, value)?;
            }
            "numReduceTasks" => self.overrides.push((REDUCES, value)),
            "partitioner" => self.overrides.push((PARTITIONER, value)),
            "inputformat" => {
                self.input_format =
                    InputFormat::from_class(own_class(value)).ok_or_else(unsupported)?;
            }
            "outputformat" if own_class(value) == "TextOutputFormat" => {}
            "io" if value == "text" => {}
            "fs" if value == "local" || value == "file:///" => {}
            "jt" | "libjars" | "mapdebug" | "reducedebug" => {}
            "outputformat" | "inputreader" | "io" | "conf" | "fs" => return Err(unsupported()),
            _ => {
                return Err(Error::usage(format!(
                    "`-{option}` is not an option of Hadoop Streaming"
                )));
            }
        }
        Ok(())
    }
}

fn split_setting(text: &str) -> Result<(&str, &str), Error> {
    let setting = text.split_once('=').filter(|(name, _)| !name.is_empty());
    setting.ok_or_else(|| Error::usage(format!("{text:?} is not of the form NAME=VALUE")))
}
