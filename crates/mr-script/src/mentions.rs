//! The files that a job's commands lead to: those that they name, and those that these name in turn.
//!
//! No language is parsed. A module counts as used if its name is a word of a command or of a script
//! that is used. That finds too much rather than too little, and misses only names that are computed.

use std::collections::{BTreeSet, HashSet};
use std::fs::{self, File};
use std::io::Read;
use std::ops::Bound;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

/// The endings of files that an interpreter runs or imports.
const CODE_TYPES: &[&str] = &[
    "awk", "bash", "cjs", "class", "jar", "jl", "jq", "js", "lua", "mjs", "php", "pl", "pm", "py",
    "R", "r", "rb", "sed", "sh", "so", "sql", "tcl", "ts",
];
/// The modules that importing their folder runs.
const ENTRY_POINTS: &[&str] = &["__init__.py", "__main__.py", "index.js"];
/// Words that suggest that a script uses files which it does not name.
const LISTING_WORDS: &[&str] = &[
    "glob",
    "iterdir",
    "listdir",
    "ls",
    "map_input_file",
    "mapreduce_map_input_file",
    "readdir",
    "readdirSync",
    "rglob",
    "scandir",
    "walk",
];
/// These bound the search, which runs before each job.
const MAX_TEXT_BYTES: usize = 16 << 20;
const MAX_SCRIPT_BYTES: u64 = 1 << 20;
const MAX_SUBFOLDER_ENTRIES: usize = 5000;
const MAX_FOLDERS: usize = 500;

#[derive(Default)]
pub(crate) struct Mentions {
    /// The scripts, modules and data files.
    pub(crate) files: BTreeSet<PathBuf>,
    /// The commands and the scripts, joined.
    pub(crate) text: String,
    /// What may be a path in the commands themselves.
    command_paths: HashSet<String>,
    /// What may be a path anywhere in the text.
    paths: HashSet<String>,
    /// The parts of those paths between slashes and dots.
    words: HashSet<String>,
    listed: HashSet<PathBuf>,
    /// What the listed folders hold, and nothing has mentioned yet.
    candidates: Vec<UnmentionedEntry>,
}

struct UnmentionedEntry {
    path: PathBuf,
    name: String,
    is_folder: bool,
}

impl Mentions {
    /// Relative paths start in any of `folders`.
    pub(crate) fn find<'c>(commands: impl Iterator<Item = &'c str>, folders: &[PathBuf]) -> Self {
        let mut found = Self::default();
        for command in commands {
            found.add_text(command);
            found.paths.extend(shlex::Shlex::new(command));
        }
        found.command_paths = found.paths.clone();
        for folder in folders {
            found.list(folder, usize::MAX);
            for named in found.command_paths.clone() {
                // An absolute path may well be a log that the command writes to.
                let path = join(folder, &named);
                if is_script(&path) || path.is_file() && Path::new(&named).is_relative() {
                    found.add_file(path);
                }
            }
        }
        loop {
            let candidates = std::mem::take(&mut found.candidates);
            let (mentioned, others): (Vec<_>, _) = candidates
                .into_iter()
                .partition(|candidate| found.is_mentioned(candidate, folders));
            found.candidates = others;
            if mentioned.is_empty() {
                return found;
            }
            for candidate in mentioned {
                if candidate.is_folder {
                    found.list(&candidate.path, MAX_SUBFOLDER_ENTRIES);
                } else {
                    found.add_file(candidate.path);
                }
            }
        }
    }

    pub(crate) fn has_word(&self, word: &str) -> bool {
        self.words.contains(word)
    }

    /// The files that the text names by an absolute path. As beside the user, a name without an
    /// ending counts only for a script.
    pub(crate) fn absolute_files(&self) -> impl Iterator<Item = PathBuf> {
        let paths = self.paths.iter().map(PathBuf::from);
        paths.filter(|path| {
            path.is_absolute() && path.is_file() && (path.extension().is_some() || is_script(path))
        })
    }

    /// The programs in these folders whose names the text has.
    pub(crate) fn programs_in(&self, folders: &[PathBuf]) -> impl Iterator<Item = PathBuf> {
        let entries = folders.iter().flat_map(fs::read_dir).flatten().flatten();
        entries
            .filter(|entry| self.paths.contains(&*entry.file_name().to_string_lossy()))
            .map(|entry| entry.path())
            .filter(|path| is_script(path))
    }

    /// Whether there is a sign that the scripts use files which they do not name.
    pub(crate) fn may_list_files(&self) -> bool {
        let is_listing = |word: &String| word == "find" || word.contains('*');
        self.command_paths.iter().any(is_listing)
            || self.text.contains(" in *")
            || LISTING_WORDS.iter().any(|word| self.has_word(word))
    }

    /// Whether one of the files is within `folder`.
    pub(crate) fn has_file_below(&self, folder: &Path) -> bool {
        // Paths sort by their components, so what a folder holds comes right after it.
        let mut after = self
            .files
            .range::<Path, _>((Bound::Excluded(folder), Bound::Unbounded));
        after.next().is_some_and(|file| file.starts_with(folder))
    }

    /// Whether a command itself has this name as a path.
    pub(crate) fn is_in_command(&self, name: &str) -> bool {
        self.command_paths.contains(name) || self.command_paths.contains(&format!("{name}/"))
    }

    fn is_mentioned(&self, candidate: &UnmentionedEntry, folders: &[PathBuf]) -> bool {
        let UnmentionedEntry { path, name, .. } = candidate;
        if candidate.is_folder {
            return self.words.contains(name);
        }
        if has_code_type(path) {
            let module = name.split('.').next().unwrap_or(name);
            return self.words.contains(module) || ENTRY_POINTS.contains(&name.as_str());
        }
        let is_named = self.paths.contains(name)
            || folders.iter().any(|folder| {
                let relative = path.strip_prefix(folder).ok().and_then(Path::to_str);
                relative.is_some_and(|relative| self.paths.contains(relative))
            });
        // Without an ending, a name in a script is more likely a variable's than a file's.
        is_named && (name.contains('.') || is_script(path))
    }

    fn list(&mut self, folder: &Path, max_entries: usize) {
        let Ok(real_path) = folder.canonicalize() else {
            return;
        };
        if self.listed.len() >= MAX_FOLDERS || !self.listed.insert(real_path) {
            return;
        }
        for entry in fs::read_dir(folder)
            .into_iter()
            .flatten()
            .flatten()
            .take(max_entries)
        {
            let path = entry.path();
            let is_folder = entry
                .file_type()
                .is_ok_and(|kind| kind.is_dir() || kind.is_symlink() && path.is_dir());
            if let Ok(name) = entry.file_name().into_string() {
                self.candidates.push(UnmentionedEntry {
                    path,
                    name,
                    is_folder,
                });
            }
        }
    }

    fn add_file(&mut self, path: PathBuf) {
        if !path.is_file() || !self.files.insert(path.clone()) || !is_script(&path) {
            return;
        }
        let start = read_start(&path, MAX_SCRIPT_BYTES);
        let is_binary = start.contains(&0);
        if is_binary || self.text.len() > MAX_TEXT_BYTES {
            return;
        }
        self.add_text(&String::from_utf8_lossy(&start));
        // Interpreters look for modules beside the script, or beside what it links to.
        for script in [path.clone(), path.canonicalize().unwrap_or(path)] {
            self.list(script.parent().unwrap_or(&script), MAX_SUBFOLDER_ENTRIES);
        }
    }

    fn add_text(&mut self, text: &str) {
        self.text.push_str(text);
        self.text.push('\n');
        let is_in_path =
            |character: char| character.is_alphanumeric() || "_-./+@".contains(character);
        for path in text.split(|character| !is_in_path(character)) {
            let path = path.trim_start_matches("./");
            if !path.is_empty() && self.paths.insert(path.to_owned()) {
                self.words.extend(path.split('/').map(String::from));
                self.words.extend(path.split(['/', '.']).map(String::from));
            }
        }
    }
}

/// `path` as seen from `folder`, with any `../` at its start resolved.
fn join(mut folder: &Path, mut path: &str) -> PathBuf {
    while let Some(rest) = path.strip_prefix("../") {
        folder = folder.parent().unwrap_or(folder);
        path = rest;
    }
    folder.join(path.trim_start_matches("./"))
}

fn has_code_type(path: &Path) -> bool {
    path.extension()
        .is_some_and(|ending| CODE_TYPES.iter().any(|known| ending == *known))
}

/// Whether a path leads to code, by its ending, its execute bit or its `#!`.
pub(crate) fn is_script(path: &Path) -> bool {
    path.metadata().is_ok_and(|metadata| {
        let is_executable = metadata.permissions().mode() & 0o111 != 0;
        metadata.is_file() && (is_executable || has_code_type(path) || read_start(path, 2) == b"#!")
    })
}

/// As much of a file's start as can be read.
pub(crate) fn read_start(path: &Path, max_bytes: u64) -> Vec<u8> {
    let mut start = Vec::new();
    if path.is_file()
        && let Ok(file) = File::open(path)
    {
        let _ = file.take(max_bytes).read_to_end(&mut start);
    }
    start
}
