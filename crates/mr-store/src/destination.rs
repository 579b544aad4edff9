//! Where a job's output goes, and what may be in that folder.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::Error;

/// The empty file that marks an output as complete.
pub(crate) const SUCCESS: &str = "_SUCCESS";

/// The staged file that holds the [`Ticket`].
pub(crate) const TICKET: &str = "ticket";

/// A job's output folder, checked and ready for attempts to write to.
///
/// It is a plain value, to send to workers and to keep in the journal. Keep it there: once
/// [`publish`](Self::publish) has finished, only this value can tell the output from another job's.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Destination {
    #[serde(with = "crate::path_bytes")]
    pub(crate) folder: PathBuf,
    #[serde(with = "crate::path_bytes")]
    pub(crate) staging: PathBuf,
    pub(crate) ticket: Ticket,
    /// The one output that this job may replace.
    pub(crate) replaces: Option<OutputStamp>,
}

/// What a job's first `prepare` stages, for a later one to find and for workers to compare.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Ticket {
    pub token: u64,
    /// The job's own output, on local files.
    pub success: Option<OutputStamp>,
    /// How many folders above the output were made for it.
    pub parents_made: usize,
}

/// Tells one local output from another by its `_SUCCESS`, which has to stay empty. Inode numbers
/// are reused and clocks can be coarse, so it takes both.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct OutputStamp {
    pub inode: u64,
    pub modified_seconds: i64,
    pub modified_nanoseconds: i64,
}

impl Destination {
    /// The output folder, as an absolute path or an `s3://` URL.
    pub fn location(&self) -> &Path {
        &self.folder
    }

    /// Where a part is staged. The hash makes one short step of any name.
    pub(crate) fn staged(&self, attempt: u64, name: &str) -> PathBuf {
        let hash = blake3::hash(name.as_bytes()).to_hex();
        self.staging
            .join(format!("attempt-{attempt}-{:.32}", hash.as_str()))
    }

    pub(crate) fn gone(&self) -> Error {
        Error::StagingGone {
            path: self.folder.clone(),
        }
    }

    pub(crate) fn taken(&self) -> Error {
        Error::OutputTaken {
            path: self.folder.clone(),
        }
    }
}

/// Whether a file of this name is one that programs leave in a folder just by looking at it. Such
/// a file holds nobody's work, so it does not keep a job from publishing there.
pub(crate) fn is_litter(name: &str) -> bool {
    const OF_FILE_MANAGERS: [&str; 5] = [
        ".DS_Store",
        ".localized",
        ".directory",
        "Thumbs.db",
        "desktop.ini",
    ];
    // macOS attributes, files that were deleted while open, and the locks of office programs.
    const PREFIXES: [&str; 5] = ["._", ".nfs", ".fuse_hidden", ".~lock.", "~$"];
    // Hadoop's checksums, and the swap files of an editor that shows a part.
    const HIDDEN_SUFFIXES: [&str; 2] = [".crc", ".swp"];

    OF_FILE_MANAGERS.contains(&name)
        || PREFIXES.iter().any(|prefix| name.starts_with(prefix))
        || name.starts_with('.') && HIDDEN_SUFFIXES.iter().any(|suffix| name.ends_with(suffix))
}
