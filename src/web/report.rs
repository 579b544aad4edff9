//! `--report`: the page, with a job's last document in it.

use std::path::{Path, PathBuf};

use super::page::Page;
use crate::RunError;
use crate::error::cannot;
use crate::view::Document;

/// Where a report will go.
pub(super) struct Report(PathBuf);

impl Report {
    /// Finds out now, and not at a long job's end, that the file cannot be written.
    pub(super) fn at(path: &Path) -> Result<Self, RunError> {
        // `--report *.txt` must not replace an input.
        if path.extension().is_none_or(|extension| extension != "html") || path.is_dir() {
            return Err(RunError::Usage(
                "`--report` takes the name of a file that ends in .html".into(),
            ));
        }
        let folder = path
            .parent()
            .filter(|folder| *folder != "")
            .unwrap_or(Path::new("."));
        tempfile::tempfile_in(folder).map_err(cannot(writing(path)))?;
        Ok(Self(path.into()))
    }

    pub(super) fn save(&self, document: &Document) -> Result<(), RunError> {
        std::fs::write(&self.0, Page::new(Some(document)).html).map_err(cannot(writing(&self.0)))
    }
}

fn writing(path: &Path) -> String {
    format!("write the report {}", path.display())
}
