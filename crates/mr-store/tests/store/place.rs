//! A fresh folder or prefix, which a test reaches behind the store's back.

use std::fs;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

pub struct Place {
    pub root: PathBuf,
    /// On object storage it only lends its random name.
    _folder: TempDir,
}

impl Place {
    pub fn local() -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self {
            root: folder.path().canonicalize().unwrap(),
            _folder: folder,
        }
    }

    #[cfg(feature = "s3")]
    pub fn s3() -> Self {
        let folder = tempfile::Builder::new().prefix("test-").tempdir().unwrap();
        let bucket = std::env::var("MR_TEST_BUCKET").expect("run this through .ci/with-s3");
        Self {
            root: Path::new(&format!("s3://{bucket}")).join(folder.path().file_name().unwrap()),
            _folder: folder,
        }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        #[cfg(feature = "s3")]
        if !path.is_absolute() {
            crate::s3::put(&path, bytes.as_ref());
            return path;
        }
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, bytes).unwrap();
        path
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        let file = mr_store::list(&[self.path(name)]).unwrap().remove(0);
        let mut bytes = Vec::new();
        std::io::copy(&mut file.open(0, file.len).unwrap(), &mut bytes).unwrap();
        bytes
    }

    /// Every file and every empty folder, hidden ones too, in order.
    pub fn names(&self) -> Vec<String> {
        #[cfg(feature = "s3")]
        if !self.root.is_absolute() {
            return crate::s3::names(&self.root);
        }
        let mut names: Vec<_> = leaves(&self.root)
            .iter()
            .map(|path| self.relative(path))
            .collect();
        names.retain(|name| !name.is_empty());
        names.sort();
        names
    }

    pub fn relative(&self, path: &Path) -> String {
        path.strip_prefix(&self.root)
            .unwrap()
            .to_string_lossy()
            .into()
    }
}

fn leaves(path: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(path).into_iter().flatten();
    let below: Vec<_> = entries
        .flat_map(|entry| leaves(&entry.unwrap().path()))
        .collect();
    if below.is_empty() {
        vec![path.into()]
    } else {
        below
    }
}
