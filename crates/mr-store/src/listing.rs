//! From the paths that a user typed to the files that a job reads.

use std::path::{Path, PathBuf};

use rayon::{ThreadPoolBuilder, prelude::*};

use crate::store::{self, Child, Node, Store};
use crate::{Error, InputFile, Result, pattern};

/// A folder with more entries than this has them inspected side by side.
const MANY: usize = 256;

/// Lists the files that `paths` stand for, in the order of `paths` and then by name.
///
/// - A folder stands for its files at any depth, except under names that start with `.` or `_`.
/// - A path that names nothing is tried as a pattern, with the shell's `*`, `?`, `[…]` and `**`.
/// - Symbolic links are followed. A file that is named twice is listed twice.
///
/// Anything missing or unreadable is an error, and so is a pipe or a device.
pub fn list(paths: &[impl AsRef<Path>]) -> Result<Vec<InputFile>> {
    let mut files = Vec::new();
    for (argument, typed) in paths.iter().map(AsRef::as_ref).enumerate() {
        let (store, path) = store::of(typed)?;
        let mut walk = Walk {
            store,
            argument,
            ancestors: Vec::new(),
            files: &mut files,
        };
        if walk.start(typed, path, None)? {
            continue;
        }
        let Some(matches) = pattern::expand(store, path)? else {
            return Err(Error::Missing { path: typed.into() });
        };
        let mut found = false;
        for (path, node) in matches {
            found |= walk.start(&path, &path, node)?;
        }
        if !found {
            return Err(Error::NoMatch {
                pattern: typed.into(),
            });
        }
    }
    Ok(files)
}

/// Whether a folder's listing skips this entry.
pub(crate) fn is_hidden(child: &Child) -> bool {
    matches!(child.name.as_encoded_bytes(), [b'.' | b'_', ..])
}

/// What is at a path, and where that is.
type Found = Option<(PathBuf, Node)>;

fn look(store: &dyn Store, location: PathBuf, known: Option<Node>) -> Result<Found> {
    match known {
        Some(node) => Ok(Some((location, node))),
        None => store.inspect(&location),
    }
}

struct Walk<'a> {
    store: &'static dyn Store,
    argument: usize,
    ancestors: Vec<PathBuf>,
    files: &'a mut Vec<InputFile>,
}

impl Walk<'_> {
    /// Adds the files at or below `path`, and tells whether it exists.
    fn start(&mut self, name: &Path, path: &Path, node: Option<Node>) -> Result<bool> {
        let Some(location) = self.store.resolve(path)? else {
            return Ok(false);
        };
        self.visit(name.into(), look(self.store, location, node)?)
    }

    fn visit(&mut self, name: PathBuf, found: Found) -> Result<bool> {
        match found {
            None => return Ok(false),
            Some((location, Node::Folder)) => self.descend(&name, &location)?,
            Some((location, Node::File { len, version })) => {
                self.files.push(InputFile {
                    name,
                    location,
                    len,
                    argument: self.argument,
                    version,
                });
            }
        }
        Ok(true)
    }

    fn descend(&mut self, name: &Path, folder: &Path) -> Result<()> {
        if self.ancestors.iter().any(|ancestor| ancestor == folder) {
            return Err(Error::LinkLoop { path: name.into() });
        }
        let mut children = self.store.children(folder)?;
        children.retain(|child| !is_hidden(child));
        children.sort_by(|a, b| a.name.cmp(&b.name));
        self.ancestors.push(folder.into());
        let (store, names) = (
            self.store,
            Vec::from_iter(children.iter().map(|child| name.join(&child.name))),
        );
        let look = |child: Child| look(store, folder.join(child.name), child.node);
        // A pool of its own, since the caller's threads may all be waiting for jobs.
        let threads = (children.len() > MANY)
            .then(|| ThreadPoolBuilder::new().build().ok())
            .flatten();
        let found: Vec<_> = match threads {
            Some(threads) => threads.install(|| children.into_par_iter().map(look).collect()),
            None => children.into_iter().map(look).collect(),
        };
        for (name, found) in names.into_iter().zip(found) {
            if !self.visit(name.clone(), found?)? {
                return Err(Error::Changed { path: name });
            }
        }
        self.ancestors.pop();
        Ok(())
    }
}
