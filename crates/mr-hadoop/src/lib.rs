//! Hadoop's command line, translated to plain values.
//!
//! [`Command::parse`] takes the words that would follow `hadoop`. For a Streaming job it gives a
//! [`StreamingJob`], which the caller runs. This crate starts no job and writes to no terminal.

mod aggregate;
mod arguments;
mod cache;
mod command;
mod environment;
mod error;
mod format;
mod fs;
mod input_format;
mod key_spec;
mod paths;
mod pattern;
mod properties;
mod report;
mod separator;
mod splits;
mod streaming;

pub use error::Error;
pub use format::TextFormat;
pub use fs::{FsCommand, FsOutcome};
pub use streaming::{Codec, JobOptions, StreamingJob};

/// The version of Hadoop to claim. Tools choose property names and `fs` verbs by it.
pub const HADOOP_VERSION: &str = "3.4.0";

/// The commands, for a help page.
pub const HELP: &str = "\
Commands:
  jar JAR OPTION...     Run a Streaming job; the jar is not read
  streaming OPTION...   The same
  fs -VERB PATH...      Work with local files
  version

Example:
  mr hadoop streaming -files map.py,sum.py -input logs -output out -mapper map.py -reducer sum.py";

/// What a command line asks for.
pub enum Command {
    /// Run a Streaming job.
    Streaming(Box<StreamingJob>),
    /// Work with files.
    Fs(FsCommand),
    /// Print the version.
    Version,
}

impl Command {
    /// Reads the words that follow `hadoop` or `mapred`.
    pub fn parse(words: &[&str]) -> Result<Self, Error> {
        match words {
            ["jar", jar, class, ..] if !class.starts_with('-') => Err(Error::usage(format!(
                "{jar} cannot be run: there is no JVM, only Streaming's options"
            ))),
            ["jar", _, options @ ..] | ["streaming", options @ ..] => {
                Ok(Self::Streaming(Box::new(StreamingJob::parse(options)?)))
            }
            ["fs", verb, operands @ ..] => Ok(Self::Fs(FsCommand::parse(verb, operands)?)),
            ["version"] => Ok(Self::Version),
            _ => Err(Error::usage(format!(
                "`hadoop {}` is not supported\n\n{HELP}",
                words.join(" ")
            ))),
        }
    }
}
