//! Hadoop's path patterns: `*`, `?`, `[a-c]`, `[^a]` or `[!a]`, `{a,b}`, and `\` to escape.
//!
//! They are rewritten to the syntax of the `glob` crate, which the engine's inputs share. The
//! `globset` crate knows more of Hadoop's syntax, but its `?` and `[…]` match bytes, not characters.

use std::path::{Path, PathBuf};

use glob::Pattern;

use crate::paths::is_local;

/// The local paths that match, in order. A path that exists or matches nothing stands for itself.
pub(crate) fn matches(pattern: &Path) -> Vec<PathBuf> {
    if pattern.symlink_metadata().is_ok() {
        return vec![pattern.to_owned()];
    }
    let mut paths = Vec::new();
    for alternative in expand_braces(&pattern.to_string_lossy()) {
        paths.extend(find(&to_glob(&alternative)));
    }
    paths.sort();
    paths.dedup();
    if paths.is_empty() {
        paths.push(pattern.to_owned());
    }
    paths
}

/// The engine's inputs for one of Hadoop's. An alternative that matches nothing is no error, unless
/// none of them matches.
pub(crate) fn inputs(pattern: &str) -> Vec<String> {
    if Path::new(pattern).exists() {
        return vec![pattern.to_owned()];
    }
    let mut inputs = Vec::new();
    for alternative in expand_braces(pattern) {
        let input = to_glob(&alternative);
        let may_match = !is_local(&input) || find(&input).next().is_some();
        if may_match && !inputs.contains(&input) {
            inputs.push(input);
        }
    }
    if inputs.is_empty() {
        inputs.push(to_glob(pattern));
    }
    inputs
}

fn find(glob: &str) -> impl Iterator<Item = PathBuf> + use<> {
    glob::glob(glob).into_iter().flatten().flatten()
}

/// Each character that is not escaped, with its offset and the number of braces that are open around it.
fn with_depths(text: &str) -> Vec<(usize, char, usize)> {
    let mut found = Vec::new();
    let mut depth = 0usize;
    let mut characters = text.char_indices();
    while let Some((at, character)) = characters.next() {
        if character == '\\' {
            characters.next();
            continue;
        }
        if character == '}' {
            depth = depth.saturating_sub(1);
        }
        found.push((at, character, depth));
        if character == '{' {
            depth += 1;
        }
    }
    found
}

/// Splits a list at the commas that are outside braces.
pub(crate) fn split_list(list: &str) -> Vec<&str> {
    let mut items = Vec::new();
    let mut start = 0;
    for (at, character, depth) in with_depths(list) {
        if character == ',' && depth == 0 {
            items.push(&list[start..at]);
            start = at + 1;
        }
    }
    items.push(&list[start..]);
    items
}

/// The patterns without braces that together match what `pattern` does.
fn expand_braces(pattern: &str) -> Vec<String> {
    let characters = with_depths(pattern);
    let outermost = |brace: char, from: usize| {
        characters
            .iter()
            .find(|&&(at, character, depth)| at >= from && character == brace && depth == 0)
            .map(|&(at, ..)| at)
    };
    let braces = outermost('{', 0).and_then(|open| Some((open, outermost('}', open)?)));
    let Some((open, close)) = braces else {
        return vec![pattern.to_owned()];
    };
    let before = &pattern[..open];
    let after = &pattern[close + 1..];
    split_list(&pattern[open + 1..close])
        .iter()
        .flat_map(|choice| expand_braces(&format!("{before}{choice}{after}")))
        .collect()
}

fn to_glob(pattern: &str) -> String {
    let mut glob = String::new();
    let mut is_in_set = false;
    let mut characters = pattern.chars().peekable();
    while let Some(character) = characters.next() {
        match character {
            '\\' if is_in_set => glob.extend(characters.next()),
            '\\' => {
                let escaped = characters.next().unwrap_or('\\');
                glob.push_str(&Pattern::escape(&escaped.to_string()));
            }
            '[' if !is_in_set => {
                is_in_set = true;
                glob.push('[');
                if characters.next_if_eq(&'^').is_some() {
                    glob.push('!');
                }
            }
            ']' => {
                is_in_set = false;
                glob.push(']');
            }
            // To Hadoop, `**` is `*`, and does not descend into folders.
            '*' if characters.peek() == Some(&'*') => {}
            other => glob.push(other),
        }
    }
    glob
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn braces_nest_and_may_be_escaped() {
        assert_eq!(
            expand_braces("{a,b{/c,}}.{x,y}"),
            ["a.x", "a.y", "b/c.x", "b/c.y", "b.x", "b.y"]
        );
        assert_eq!(expand_braces(r"\{a,b}"), [r"\{a,b}"]);
        assert_eq!(split_list("a,{b,c}d,e"), ["a", "{b,c}d", "e"]);
    }

    #[test]
    fn sets_and_escapes_keep_their_meaning() {
        assert_eq!(to_glob(r"[^a][!b][c^]^\*\{/**"), "[!a][!b][c^]^[*]{/*");
    }
}
