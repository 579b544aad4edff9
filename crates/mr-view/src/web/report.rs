//! `--report`: the page, with a job's last status in it.

use std::path::{Path, PathBuf};
use std::{fs, io};

use super::content::Content;
use super::page::Page;
use crate::Error;

/// Where a report will go.
pub(super) struct ReportFile(PathBuf);

impl ReportFile {
    /// Finds out now, and not at a long job's end, that the file cannot be written.
    pub(super) fn at(path: &Path) -> Result<Self, Error> {
        // `--report *.txt` must not replace an input.
        if path.extension().is_none_or(|extension| extension != "html") || path.is_dir() {
            return Err(Error::Usage(
                "`--report` takes the name of a file that ends in .html".into(),
            ));
        }
        let folder = path
            .parent()
            .filter(|folder| *folder != "")
            .unwrap_or(Path::new("."));
        tempfile::tempfile_in(folder).map_err(|cause| cannot_write(path, cause))?;
        Ok(Self(path.into()))
    }

    pub(super) fn exists(&self) -> bool {
        self.0.exists()
    }

    /// A report that cannot be saved is logged, and does not fail the job.
    pub(super) fn save(&self, content: &Content) {
        let page = Page::new(Some(content));
        if let Err(cause) = fs::write(&self.0, page.html) {
            tracing::error!("{}", cannot_write(&self.0, cause));
        }
    }
}

fn cannot_write(path: &Path, cause: io::Error) -> Error {
    Error::cannot(format!("write the report {}", path.display()), cause)
}
