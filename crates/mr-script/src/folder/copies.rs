//! Plans the copy of a file or a folder, if it is small enough.

use std::fs;
use std::path::{Path, PathBuf};

use crate::mentions::is_script;

/// One entry of a working folder.
pub(super) struct FolderItem {
    /// Its path below the folder that mirrors the user's.
    pub(super) path: PathBuf,
    pub(super) kind: FolderItemKind,
}

pub(super) enum FolderItemKind {
    Folder,
    Copy {
        source: PathBuf,
    },
    Link {
        target: PathBuf,
    },
    /// It can be neither copied nor shown read-only, so a broken link stands for it.
    Missing {
        source: PathBuf,
    },
}

/// How much may still be copied.
#[derive(Clone, Copy)]
pub(super) struct Budget {
    pub(super) entries: u64,
    pub(super) bytes: u64,
    /// How many entries may be looked at. Unlike the others, this is spent on what proves too large too.
    pub(super) visits: u64,
}

impl Budget {
    /// The items that copy `source` to `path`, if all of it fits.
    pub(super) fn plan_copy(&mut self, source: &Path, path: &Path) -> Option<Vec<FolderItem>> {
        let mut walk = CopyWalk {
            top: source,
            left: *self,
            items: Vec::new(),
        };
        let fits = walk.add(source, path).is_some();
        self.visits = walk.left.visits;
        if fits {
            *self = walk.left;
        }
        fits.then_some(walk.items)
    }
}

struct CopyWalk<'a> {
    top: &'a Path,
    left: Budget,
    items: Vec<FolderItem>,
}

impl CopyWalk<'_> {
    /// Gives `None` once the budget is spent, or if a folder cannot be listed.
    fn add(&mut self, source: &Path, path: &Path) -> Option<()> {
        self.left.visits = self.left.visits.checked_sub(1)?;
        self.left.entries = self.left.entries.checked_sub(1)?;
        let Ok(metadata) = source.metadata() else {
            // It is a broken link, or has just been removed.
            return Some(());
        };
        let kind = if let Some(target) = self.link_to_keep(source) {
            FolderItemKind::Link { target }
        } else if metadata.is_dir() {
            FolderItemKind::Folder
        } else if metadata.is_file() {
            self.left.bytes = self.left.bytes.checked_sub(metadata.len())?;
            FolderItemKind::Copy {
                source: source.into(),
            }
        } else {
            // A named pipe, a socket or a device holds no data to copy or to lose.
            FolderItemKind::Link {
                target: source.into(),
            }
        };
        let is_folder = matches!(kind, FolderItemKind::Folder);
        self.items.push(FolderItem {
            path: path.into(),
            kind,
        });
        if is_folder {
            for entry in fs::read_dir(source).ok()? {
                let name = entry.ok()?.file_name();
                self.add(&source.join(&name), &path.join(&name))?;
            }
        }
        Some(())
    }

    /// The target of a link that stays a link. Any other is replaced by a copy of what it leads to.
    fn link_to_keep(&self, source: &Path) -> Option<PathBuf> {
        let target = fs::read_link(source).ok()?;
        let real_path = source.canonicalize().ok()?;
        if target.is_relative() && source != self.top && real_path.starts_with(self.top) {
            return Some(target);
        }
        // A program finds its libraries and modules beside its real self.
        is_script(&real_path).then_some(real_path)
    }
}
