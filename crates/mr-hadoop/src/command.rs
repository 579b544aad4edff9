//! Hadoop runs a command without a shell, so each of its words is quoted for ours.

use std::path::Path;

use mr_script::ShellCommand;

use crate::cache::Cache;
use crate::error::Error;

pub(crate) fn translate(command: &str, cache: &Cache) -> Result<ShellCommand, Error> {
    if command.starts_with("org.apache.") {
        return Err(Error::unsupported(command));
    }
    let words = split(command);
    let Some((&program, arguments)) = words.split_first() else {
        return Err(Error::usage("a command is empty"));
    };
    // A file that comes with the job outranks a program on the `PATH`.
    let program = match cache.name_of(Path::new(program)) {
        Some(name) => format!("./{name}"),
        None => program.to_owned(),
    };
    // Without `exec`, the shell's own `echo` or `printf` would run, not the program that Hadoop runs.
    let mut words = vec!["exec", &program];
    words.extend(arguments);
    let text = shlex::try_join(words)
        .map_err(|error| Error::usage(format!("{command:?} cannot be run: {error}")))?;
    Ok(text.as_str().into())
}

/// Splits as Hadoop does: spaces and quotes both end a word, nothing is escaped, and no word is empty.
fn split(mut command: &str) -> Vec<&str> {
    let mut words = Vec::new();
    while let Some(at) = command.find([' ', '\'', '"']) {
        words.push(&command[..at]);
        let mark = &command[at..=at];
        command = &command[at + 1..];
        if mark != " " {
            let (quoted, rest) = command.split_once(mark).unwrap_or((command, ""));
            words.push(quoted);
            command = rest;
        }
    }
    words.push(command);
    words.retain(|word| !word.is_empty());
    words
}
