//! Hadoop runs a command without a shell, so each of its words is quoted for ours.

use std::path::Path;

use super::cache::Cache;
use super::{unsupported, usage};
use crate::RunError;
use crate::jobs::ShellCommand;

/// With `is_strict` false, any exit status will do.
pub(super) fn translate(
    command: &str,
    cache: &Cache,
    is_strict: bool,
) -> Result<ShellCommand, RunError> {
    if command.starts_with("org.apache.") || command.eq_ignore_ascii_case("aggregate") {
        return Err(unsupported(command));
    }
    let words = split(command);
    let Some((program, arguments)) = words.split_first() else {
        return Err(usage("a command is empty"));
    };
    // A file that comes with the job outranks a program on the `PATH`.
    let shipped = cache
        .name_of(Path::new(program))
        .map(|name| format!("./{name}"));
    let words = [shipped.as_deref().unwrap_or(program)]
        .into_iter()
        .chain(arguments.iter().copied());
    let text = words.map(quote).collect::<Vec<_>>().join(" ");
    // A shell's own `echo` or `printf` is not the program that Hadoop would run.
    let text = if is_strict {
        format!("exec {text}")
    } else {
        format!("(exec {text}) || [ $? -lt 126 ]")
    };
    Ok(text.as_str().into())
}

/// Spaces and quotes both end a word, nothing is escaped, and no word is empty.
fn split(mut command: &str) -> Vec<&str> {
    let mut words = Vec::new();
    while let Some(at) = command.find([' ', '\'', '"']) {
        let (word, mark, rest) = (&command[..at], &command[at..=at], &command[at + 1..]);
        let (quoted, rest) = if mark == " " {
            ("", rest)
        } else {
            rest.split_once(mark).unwrap_or((rest, ""))
        };
        words.extend([word, quoted]);
        command = rest;
    }
    words.push(command);
    words.retain(|word| !word.is_empty());
    words
}

fn quote(word: &str) -> String {
    let is_plain = word
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || "-_./,:=".contains(c));
    if is_plain {
        word.into()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}
