//! Decides what a job's working folders hold.
//!
//! What is small is copied. What is large is linked through a read-only view, which costs nothing.
//! Where the system allows no such view, more is copied, and the rest is missing.

use std::collections::{HashMap, HashSet, VecDeque};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::{fs, io};

use mr_job::TaskInfo;
use rustix::fs::{Access, access};

use super::copies::{Budget, FolderItem, FolderItemKind};
use super::read_only::ReadOnlyView;
use crate::mentions::Mentions;
use crate::options::StreamOptions;

/// What the names of working folders start with.
pub(super) const ATTEMPT_PREFIX: &str = ".mr-attempt-";

/// What is copied in any case.
const SMALL: Budget = Budget {
    entries: 500,
    bytes: 8 << 20,
    visits: 10_000,
};
/// What else is copied when there is no view.
const MEDIUM: Budget = Budget {
    entries: 2000,
    bytes: 64 << 20,
    visits: 20_000,
};
/// What is copied when there is no view, of that which the scripts are known to need.
const LARGE: Budget = Budget {
    entries: 200_000,
    bytes: 2 << 30,
    visits: 400_000,
};

/// With more entries of one type than this in a folder, even linking to each takes too long.
const CROWD: usize = 2000;
/// Words that suggest that a script looks above its own folder, and how far up is then shown.
const CLIMBING_WORDS: &[&str] = &["..", "dirname", "parent", "parents"];
const LEVELS_FOR_SCRIPTS: usize = 2;

pub(super) struct FolderLayout {
    /// The folder of the side files.
    pub(super) side_files: PathBuf,
    /// Where scripts start. It has one name for each level that they may climb with `../`.
    pub(super) start: PathBuf,
    /// A folder comes before what it holds.
    pub(super) items: Vec<FolderItem>,
    /// Links lead through this, so it lives as long as they do.
    view: Option<ReadOnlyView>,
}

/// A file or folder to show.
struct ShownEntry {
    source: PathBuf,
    path: PathBuf,
    is_link: bool,
    need: Likelihood,
}

/// How likely scripts are to use an entry, from most to least.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Likelihood {
    Whole,
    /// It is a folder, and they use something in it.
    Part,
    UnnamedFile,
    UnnamedFolder,
    /// It is hidden, or above the user's folder. It is copied only if there is no other way to show it.
    Unlikely,
}

impl FolderLayout {
    pub(super) fn plan(task: &TaskInfo, options: &StreamOptions) -> io::Result<Self> {
        let side_files = task.folder.canonicalize()?;
        let mut folders = vec![side_files.clone()];
        folders.extend(task.origin.clone());
        let mentions = Mentions::find(options.commands(), &folders);
        let levels = levels_above(&mentions);
        let mut layout = Self {
            side_files,
            start: PathBuf::new(),
            items: Vec::new(),
            view: None,
        };

        let mut entries = Vec::new();
        let shown = task
            .origin
            .iter()
            .flat_map(|origin| origin.ancestors())
            .take(1 + levels);
        let shown: Vec<_> = shown.collect();
        for pair in shown.windows(2).rev() {
            let child = pair[0];
            let parent = pair[1];
            let mut above = list(parent, &layout.start, &mentions);
            above.retain(|entry| entry.source != child);
            for entry in &mut above {
                if entry.need > Likelihood::Part {
                    entry.need = Likelihood::Unlikely;
                }
            }
            entries.extend(above);
            layout.start.extend(child.file_name());
            layout.add(layout.start.clone(), FolderItemKind::Folder);
        }
        let mut sent = HashSet::new();
        for entry in list_all(&layout.side_files, &layout.start, &mentions) {
            sent.insert(entry.path.clone());
            entries.push(ShownEntry {
                need: Likelihood::Whole,
                ..entry
            });
        }
        if let Some(origin) = &task.origin {
            let beside = list(origin, &layout.start, &mentions);
            entries.extend(
                beside
                    .into_iter()
                    .filter(|entry| !sent.contains(&entry.path)),
            );
        }
        entries.sort_by(|a, b| a.need.cmp(&b.need).then_with(|| a.path.cmp(&b.path)));

        let mut small = SMALL;
        entries.retain(|entry| {
            entry.need == Likelihood::Unlikely || !layout.add_copy(entry, &mut small)
        });
        layout.add_links(&mut entries);
        layout.add_without_view(entries.into(), &mentions);
        Ok(layout)
    }

    fn add(&mut self, path: PathBuf, kind: FolderItemKind) {
        self.items.push(FolderItem { path, kind });
    }

    /// Tells whether the entry fits in the budget.
    fn add_copy(&mut self, entry: &ShownEntry, budget: &mut Budget) -> bool {
        let Some(items) = budget.plan_copy(&entry.source, &entry.path) else {
            return false;
        };
        self.items.extend(items);
        true
    }

    /// Takes the entries that a read-only view can show.
    fn add_links(&mut self, entries: &mut Vec<ShownEntry>) {
        let real_paths: Vec<_> = entries.iter().map(ShownEntry::real_path).collect();
        let Some(view) = ReadOnlyView::open(&real_paths) else {
            return;
        };
        for (entry, real_path) in std::mem::take(entries).into_iter().zip(real_paths) {
            match view.path_to(&real_path) {
                Some(target) => self.add(entry.path, FolderItemKind::Link { target }),
                None => entries.push(entry),
            }
        }
        self.view = Some(view);
    }

    fn add_without_view(&mut self, mut entries: VecDeque<ShownEntry>, mentions: &Mentions) {
        let mut medium = MEDIUM;
        let mut large = LARGE;
        while let Some(entry) = entries.pop_front() {
            let source = entry.source.clone();
            if source.is_file() && access(&source, Access::WRITE_OK).is_err() {
                self.add(entry.path, FolderItemKind::Link { target: source });
                continue;
            }
            let budget = if entry.need == Likelihood::Whole {
                &mut large
            } else {
                &mut medium
            };
            if self.add_copy(&entry, budget) {
                continue;
            }
            if entry.need <= Likelihood::Part && mentions.has_file_below(&source) {
                let mut children = list(&source, &entry.path, mentions);
                children.sort_by_key(|child| child.need);
                for child in children.into_iter().rev() {
                    entries.push_front(child);
                }
                self.add(entry.path, FolderItemKind::Folder);
            } else {
                self.add(entry.path, FolderItemKind::Missing { source });
            }
        }
    }
}

impl ShownEntry {
    fn real_path(&self) -> PathBuf {
        if self.is_link
            && let Ok(path) = self.source.canonicalize()
        {
            return path;
        }
        self.source.clone()
    }
}

/// How many of the folders above the user's are shown too.
fn levels_above(mentions: &Mentions) -> usize {
    let words = mentions.text.split_whitespace();
    let written = words
        .map(|word| word.matches("../").count())
        .max()
        .unwrap_or(0);
    if CLIMBING_WORDS.iter().any(|word| mentions.has_word(word)) {
        written.max(LEVELS_FOR_SCRIPTS)
    } else {
        written
    }
}

/// What a folder holds, to be shown below `path`. A job needs no right to list it.
fn list_all(folder: &Path, path: &Path, mentions: &Mentions) -> Vec<ShownEntry> {
    let mut entries = Vec::new();
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let name = entry.file_name();
        let Ok(file_type) = entry.file_type() else {
            continue;
        };
        if name
            .as_encoded_bytes()
            .starts_with(ATTEMPT_PREFIX.as_bytes())
        {
            continue;
        }
        let source = entry.path();
        entries.push(ShownEntry {
            need: need(&source, &name, file_type.is_file(), mentions),
            source,
            path: path.join(name),
            is_link: file_type.is_symlink(),
        });
    }
    entries
}

/// Like [`list_all`], without the crowds of entries that the scripts show no sign of using.
fn list(folder: &Path, path: &Path, mentions: &Mentions) -> Vec<ShownEntry> {
    let mut entries = list_all(folder, path, mentions);
    if mentions.may_list_files() {
        return entries;
    }
    let type_of = |entry: &ShownEntry| {
        // `part.001` and `part.002` are of one type.
        let ending = entry.path.extension().unwrap_or_default();
        let is_number = ending.as_encoded_bytes().iter().all(u8::is_ascii_digit);
        if is_number {
            OsString::new()
        } else {
            ending.to_owned()
        }
    };
    let mut counts = HashMap::<OsString, usize>::new();
    for entry in &entries {
        *counts.entry(type_of(entry)).or_default() += 1;
    }
    counts.retain(|ending, count| {
        *count > CROWD
            && (ending.is_empty() || !mentions.text.contains(&format!(".{}", ending.display())))
    });
    entries.retain(|entry| {
        let name = entry.path.file_name().unwrap_or_default().to_string_lossy();
        entry.need <= Likelihood::Part
            || mentions.has_word(&name)
            || !counts.contains_key(&type_of(entry))
    });
    entries
}

fn need(source: &Path, name: &OsStr, is_file: bool, mentions: &Mentions) -> Likelihood {
    let name = name.to_string_lossy();
    if mentions.files.contains(source) || mentions.is_in_command(&name) {
        Likelihood::Whole
    } else if !is_file && mentions.has_file_below(source) {
        let is_python_environment = source.join("pyvenv.cfg").exists();
        if is_python_environment {
            Likelihood::Whole
        } else {
            Likelihood::Part
        }
    } else if name == "node_modules" && mentions.has_word("node") {
        Likelihood::Whole
    } else if name.starts_with('.') {
        Likelihood::Unlikely
    } else if is_file {
        Likelihood::UnnamedFile
    } else {
        Likelihood::UnnamedFolder
    }
}
