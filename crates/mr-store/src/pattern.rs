//! Expands a quoted glob as a shell would, on any store.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use glob::{MatchOptions, Pattern};

use crate::Result;
use crate::listing::is_hidden;
use crate::store::{Node, Store};

/// A path that matches if it exists, with its node if that is known.
type Match = (PathBuf, Option<Node>);

/// The paths that match, in order, or `None` if `pattern` has no wildcard.
pub(crate) fn expand(store: &dyn Store, pattern: &Path) -> Result<Option<Vec<Match>>> {
    let bytes = pattern.as_os_str().as_bytes();
    let Some(wildcard) = bytes.iter().position(is_wildcard) else {
        return Ok(None);
    };
    // Cut as bytes, since the components of a path would lose a slash of `s3://`.
    let cut = bytes[..wildcard]
        .iter()
        .rposition(|&byte| byte == b'/')
        .map_or(0, |slash| slash + 1);
    let [base, rest] =
        [&bytes[..cut], &bytes[cut..]].map(|half| Path::new(OsStr::from_bytes(half)));

    let mut matches = Vec::new();
    descend(
        store,
        (base.into(), None),
        &rest.iter().collect::<Vec<_>>(),
        &mut matches,
    )?;
    matches.sort_by(|a, b| a.0.cmp(&b.0));
    matches.dedup_by(|a, b| a.0 == b.0);
    Ok(Some(matches))
}

fn is_wildcard(byte: &u8) -> bool {
    b"*?[".contains(byte)
}

fn descend(store: &dyn Store, at: Match, steps: &[&OsStr], matches: &mut Vec<Match>) -> Result<()> {
    let [step, rest @ ..] = steps else {
        matches.push(at);
        return Ok(());
    };
    let folder = at.0;
    let pattern = match Pattern::new(&step.to_string_lossy()) {
        Ok(pattern) if step.as_bytes().iter().any(is_wildcard) => pattern,
        // To a shell too, a malformed pattern is a plain name.
        _ => return descend(store, (folder.join(step), None), rest, matches),
    };
    // A final `**` is `*`, since a folder already stands for all that is below it.
    let any_depth = *step == "**" && !rest.is_empty();
    let options = MatchOptions {
        require_literal_leading_dot: true,
        ..MatchOptions::new()
    };

    for child in store.children(if folder.as_os_str().is_empty() {
        Path::new(".")
    } else {
        &folder
    })? {
        let path = folder.join(&child.name);
        if any_depth {
            if matches!(child.node, Some(Node::Folder)) && !is_hidden(&child) {
                descend(store, (path, child.node), steps, matches)?;
            }
        } else if pattern.matches_with(&child.name.to_string_lossy(), options) {
            descend(store, (path, child.node), rest, matches)?;
        }
    }
    if any_depth {
        descend(store, (folder, None), rest, matches)
    } else {
        Ok(())
    }
}
