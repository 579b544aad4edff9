//! From the paths that a user typed to the files that a job reads.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use rayon::{ThreadPool, ThreadPoolBuilder, prelude::*};

use crate::hidden::{is_hidden, without_own_files};
use crate::input_list::Packer;
use crate::scheme::store_of;
use crate::store::{Child, Children, Found, Known, Node, Store, Wanted};
use crate::{Error, InputFile, InputList, Result, pattern};

/// A folder's entries are inspected this many at a time, which bounds what is held unpacked.
const ENTRIES_PER_BATCH: usize = 4096;
/// A batch with more entries than this has them inspected side by side.
const ENTRIES_WORTH_THREADS: usize = 256;

/// The files of [`InputList::of`], unpacked. It suits a short list, and does not warn.
pub fn list(paths: &[impl AsRef<Path>]) -> Result<Vec<InputFile>> {
    Ok(pack(paths, |_| {})?.iter().collect())
}

impl InputList {
    /// Lists the files that `paths` stand for, in the order of `paths` and then by name.
    ///
    /// - A folder stands for its files at any depth, except hidden ones: those under names that
    ///   start with `.`, or with `_` unless they hold a `=`, and our own journals and scratch.
    /// - A path that names nothing is tried as a pattern, with the shell's `*`, `?`, `[…]` and `**`.
    ///   No wildcard matches the start of a hidden name.
    /// - Symbolic links are followed. A file that is named twice is listed twice.
    ///
    /// Anything missing or unreadable is an error, and so is a pipe or a device. A path that
    /// stands for no file is logged as a warning.
    pub fn of(paths: &[impl AsRef<Path>]) -> Result<Self> {
        pack(paths, |typed| {
            tracing::warn!(
                "input {} holds no file to read; names that start with `.` or `_` are skipped",
                typed.display()
            );
        })
    }
}

fn pack(paths: &[impl AsRef<Path>], report_empty: impl Fn(&Path)) -> Result<InputList> {
    let mut files = Packer::default();
    let threads = OnceCell::new();
    for (argument, typed) in paths.iter().map(AsRef::as_ref).enumerate() {
        let (store, path) = store_of(typed)?;
        let listed_before = files.len();
        let mut walk = Walk {
            store,
            argument,
            ancestors: Vec::new(),
            files: &mut files,
            threads: &threads,
        };
        walk.add_typed(typed, path)?;
        if files.len() == listed_before {
            report_empty(typed);
        }
    }
    Ok(files.finish())
}

/// Adds the files of one typed path to the list.
struct Walk<'a> {
    store: &'static dyn Store,
    argument: usize,
    /// The folders that are being listed, from the outermost. A link to one of them is a loop.
    ancestors: Vec<PathBuf>,
    files: &'a mut Packer,
    /// A pool of the listing's own, since the caller's threads may all be waiting for jobs. It is
    /// started when it is first needed, and is `None` if the system has no threads to give.
    threads: &'a OnceCell<Option<ThreadPool>>,
}

impl Walk<'_> {
    fn add_typed(&mut self, typed: &Path, path: &Path) -> Result<()> {
        if let Some(found) = self.find(path, Known::Nothing)? {
            return self.add(typed.into(), found);
        }
        let Some(matches) = pattern::expand(self.store, path)? else {
            return Err(Error::Missing { path: typed.into() });
        };
        let mut has_matched = false;
        for candidate in matches {
            if let Some(found) = self.find(&candidate.path, candidate.known)? {
                self.add(candidate.path, found)?;
                has_matched = true;
            }
        }
        if !has_matched {
            return Err(Error::NoMatch {
                pattern: typed.into(),
            });
        }
        Ok(())
    }

    fn find(&self, path: &Path, known: Known) -> Result<Option<Found>> {
        match self.store.resolve(path)? {
            Some(location) => self.store.inspect(location, known),
            None => Ok(None),
        }
    }

    fn add(&mut self, name: PathBuf, found: Found) -> Result<()> {
        match found.node {
            Node::Folder(children) => self.add_folder(&name, &found.location, children),
            Node::File { len, version } => {
                self.files.push(&InputFile {
                    name,
                    location: found.location,
                    len,
                    argument: self.argument,
                    version,
                });
                Ok(())
            }
        }
    }

    fn add_folder(&mut self, name: &Path, folder: &Path, listed: Option<Children>) -> Result<()> {
        if self.ancestors.iter().any(|ancestor| ancestor == folder) {
            return Err(Error::LinkLoop { path: name.into() });
        }
        let children = match listed {
            Some(children) => children,
            None => self
                .store
                .children(folder, Wanted::Trees { name_prefix: "" })?,
        };
        let visible: Vec<&Child> = without_own_files(self.store, folder, &children)?
            .filter(|child| !is_hidden(child))
            .collect();

        self.ancestors.push(folder.into());
        for batch in visible.chunks(ENTRIES_PER_BATCH) {
            for (child, found) in batch.iter().zip(self.inspect_all(folder, batch)) {
                let path = name.join(&child.name);
                match found? {
                    Some(found) => self.add(path, found)?,
                    // It may have been renamed, and then the listing would lack its data.
                    None => return Err(Error::Changed { path }),
                }
            }
        }
        self.ancestors.pop();
        Ok(())
    }

    fn inspect_all(&self, folder: &Path, children: &[&Child]) -> Vec<Result<Option<Found>>> {
        let store = self.store;
        let inspect = |child: &&Child| store.inspect(folder.join(&child.name), child.known.clone());
        if children.len() > ENTRIES_WORTH_THREADS
            && let Some(threads) = self
                .threads
                .get_or_init(|| ThreadPoolBuilder::new().build().ok())
        {
            return threads.install(|| children.par_iter().map(inspect).collect());
        }
        children.iter().map(inspect).collect()
    }
}
