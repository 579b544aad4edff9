//! Expands a quoted glob as a shell would, on any store.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use glob::Pattern;

use crate::Result;
use crate::hidden::{is_hidden, without_own_files};
use crate::store::{Child, Children, Known, Node, Store, Wanted};

const WILDCARDS: [char; 3] = ['*', '?', '['];

/// A path that matches the pattern, if it exists.
pub(crate) struct Candidate {
    pub path: PathBuf,
    pub known: Known,
}

/// The paths that match, in order, or `None` if `pattern` has no wildcard.
pub(crate) fn expand(store: &dyn Store, pattern: &Path) -> Result<Option<Vec<Candidate>>> {
    let bytes = pattern.as_os_str().as_bytes();
    let is_wildcard = |&byte: &u8| WILDCARDS.contains(&char::from(byte));
    let Some(wildcard) = bytes.iter().position(is_wildcard) else {
        return Ok(None);
    };
    // The path is cut as bytes, since its components would lose a slash of `s3://`.
    let last_slash = bytes[..wildcard].iter().rposition(|&byte| byte == b'/');
    let (base, rest) = bytes.split_at(last_slash.map_or(0, |slash| slash + 1));
    let base = Candidate {
        path: OsStr::from_bytes(base).into(),
        known: Known::Nothing,
    };
    let steps: Vec<&OsStr> = Path::new(OsStr::from_bytes(rest)).iter().collect();

    let mut search = Search {
        store,
        matches: Vec::new(),
    };
    search.descend(base, &steps)?;
    let mut matches = search.matches;
    matches.sort_by(|a, b| a.path.cmp(&b.path));
    matches.dedup_by(|a, b| a.path == b.path);
    Ok(Some(matches))
}

struct Search<'a> {
    store: &'a dyn Store,
    matches: Vec<Candidate>,
}

impl Search<'_> {
    /// Finds what matches `steps` below `folder`.
    fn descend(&mut self, folder: Candidate, steps: &[&OsStr]) -> Result<()> {
        let [step, rest @ ..] = steps else {
            self.matches.push(folder);
            return Ok(());
        };
        let text = step.to_string_lossy();
        let Some(pattern) = parse(&text) else {
            return self.descend_to_name(&folder, step, rest);
        };
        let children = self.children(&folder, &text)?;
        let entries = without_own_files(self.store, folder.path_to_list(), &children)?;

        // A final `**` is `*`, since a folder already stands for all that is below it.
        if text == "**" && !rest.is_empty() {
            for child in entries {
                if matches!(child.known, Known::Everything(Node::Folder(_))) && !is_hidden(child) {
                    self.descend(folder.child(child), steps)?;
                }
            }
            let listed = Candidate {
                path: folder.path,
                known: Known::Everything(Node::Folder(Some(children))),
            };
            return self.descend(listed, rest);
        }
        let names_hidden_files = text.starts_with(['.', '_']);
        for child in entries {
            if (names_hidden_files || !is_hidden(child))
                && pattern.matches(&child.name.to_string_lossy())
            {
                self.descend(folder.child(child), rest)?;
            }
        }
        Ok(())
    }

    fn descend_to_name(&mut self, folder: &Candidate, name: &OsStr, rest: &[&OsStr]) -> Result<()> {
        // `..` is in no listing.
        if let Some(children) = folder.listed_children()
            && name != ".."
        {
            let first = children.partition_point(|child| child.name.as_os_str() < name);
            for child in children[first..].iter().take_while(|it| it.name == name) {
                self.descend(folder.child(child), rest)?;
            }
            return Ok(());
        }
        let unlisted = Candidate {
            path: folder.path.join(name),
            known: Known::Nothing,
        };
        self.descend(unlisted, rest)
    }

    /// The entries of `folder`, or at least those that can match `step`.
    fn children(&self, folder: &Candidate, step: &str) -> Result<Children> {
        if let Some(children) = folder.listed_children() {
            return Ok(children.clone());
        }
        // With a step such as `day=*`, every entry that starts so is visited.
        let name_prefix = step.trim_end_matches('*');
        let wanted = if name_prefix.contains(WILDCARDS) {
            Wanted::Entries
        } else {
            Wanted::Trees { name_prefix }
        };
        self.store.children(folder.path_to_list(), wanted)
    }
}

impl Candidate {
    fn child(&self, child: &Child) -> Self {
        Self {
            path: self.path.join(&child.name),
            known: child.known.clone(),
        }
    }

    fn listed_children(&self) -> Option<&Children> {
        match &self.known {
            Known::Everything(Node::Folder(children)) => children.as_ref(),
            _ => None,
        }
    }

    fn path_to_list(&self) -> &Path {
        if self.path.as_os_str().is_empty() {
            Path::new(".")
        } else {
            &self.path
        }
    }
}

/// The pattern of one step, unless it is a plain name. To a shell too, a malformed pattern is one.
fn parse(step: &str) -> Option<Pattern> {
    if !step.contains(WILDCARDS) {
        return None;
    }
    // Shells negate a set with `^` as with `!`, but the glob crate would take `^` for a member.
    Pattern::new(&step.replace("[^", "[!")).ok()
}
