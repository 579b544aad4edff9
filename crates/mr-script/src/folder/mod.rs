//! Working folders. Each shows the side files and, on the user's own machine, what the user's folder
//! holds, so that relative paths work. Yet nothing in it can change the user's files or another attempt's.

mod copies;
mod layout;
mod read_only;

use std::collections::HashMap;
use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use mr_job::{Context, Fatal, Result, TaskInfo, anyhow};
use parking_lot::Mutex;
use rustix::fs::{AtFlags, CWD, Timespec, Timestamps, utimensat};
use tempfile::TempDir;

use crate::format::Role;
use crate::options::StreamOptions;
use copies::{FolderItem, FolderItemKind};
use layout::{ATTEMPT_PREFIX, FolderLayout};

/// The counter of the files that scripts wrote in their working folders.
const DISCARDED_COUNTER: &str = "mr.files_discarded";
/// Where a link leads that stands for something too large. Nothing can be found or made there.
const NOWHERE: &str = "/dev/null/too-large-to-copy";

/// The working folders of one job on one worker. Making one takes time, so they are used again.
#[derive(Default)]
pub(crate) struct FolderPool(Mutex<Option<JobFolders>>);

struct JobFolders {
    /// The job's folder of side files. A program may run one job value more than once.
    job_folder: PathBuf,
    layout: Arc<FolderLayout>,
    free: Vec<WorkingFolder>,
    has_warned: bool,
}

pub(crate) struct WorkingFolder {
    /// It lies among the side files, and goes when those do.
    root: TempDir,
    /// Where scripts start.
    path: PathBuf,
    layout: Arc<FolderLayout>,
    /// What it held when it was made.
    stamps: HashMap<PathBuf, Stamp>,
}

/// Enough to tell that a file was changed or replaced.
#[derive(PartialEq, Eq)]
struct Stamp {
    inode: u64,
    mode: u32,
    /// The length and the time of anything but a folder.
    contents: Option<(u64, SystemTime)>,
}

/// What scripts did to a folder.
#[derive(Default)]
struct Changes {
    /// The files and folders that they made or changed.
    written: Vec<PathBuf>,
    /// How many of the original entries are as they were.
    unchanged: usize,
}

impl FolderPool {
    /// A folder for this attempt alone.
    pub(crate) fn take(&self, task: &TaskInfo, options: &StreamOptions) -> Result<WorkingFolder> {
        self.try_take(task, options)
            .map_err(|error| anyhow!("cannot make a working folder for the scripts: {error}"))
    }

    fn try_take(&self, task: &TaskInfo, options: &StreamOptions) -> io::Result<WorkingFolder> {
        let mut guard = self.0.lock();
        let pool = match &mut *guard {
            Some(pool) if pool.job_folder == task.folder => pool,
            other => other.insert(JobFolders {
                job_folder: task.folder.clone(),
                layout: Arc::new(FolderLayout::plan(task, options)?),
                free: Vec::new(),
                has_warned: false,
            }),
        };
        if let Some(folder) = pool.free.pop() {
            return Ok(folder);
        }
        let layout = pool.layout.clone();
        drop(guard);
        WorkingFolder::make(layout)
    }

    /// Tells of the files that an attempt's scripts left, and keeps the folder if it can be restored.
    /// It fails if a script missed a file, since the script may have carried on without it.
    pub(crate) fn give_back(&self, folder: WorkingFolder, context: &Context) -> Result<()> {
        if let Some(message) = folder.missed_entry() {
            return Err(Fatal(message).into());
        }
        let mut changes = Changes::default();
        let is_restored = folder
            .remove_additions(&folder.mirror(), &mut changes)
            .is_ok()
            && changes.unchanged == folder.stamps.len()
            && folder
                .remove_additions(&folder.temporary(), &mut Changes::default())
                .is_ok();
        // Python writes these by itself.
        changes
            .written
            .retain(|path| !path.iter().any(|name| name == "__pycache__"));

        let mut guard = self.0.lock();
        let Some(pool) = guard.as_mut() else {
            return Ok(());
        };
        if let Some(first) = changes.written.iter().min() {
            context.count(DISCARDED_COUNTER, changes.written.len() as u64);
            if !std::mem::replace(&mut pool.has_warned, true) {
                tracing::warn!(
                    "files that scripts wrote in their working folders were discarded, such as {:?}; only what \
                     scripts print is output, and `--folder-fields` sorts that into folders",
                    first.strip_prefix(&folder.path).unwrap_or(first)
                );
            }
        }
        if is_restored && Arc::ptr_eq(&pool.layout, &folder.layout) {
            pool.free.push(folder);
        }
        Ok(())
    }
}

impl WorkingFolder {
    fn make(layout: Arc<FolderLayout>) -> io::Result<Self> {
        let mut folder = Self {
            root: TempDir::with_prefix_in(ATTEMPT_PREFIX, &layout.side_files)?,
            path: PathBuf::new(),
            layout: layout.clone(),
            stamps: HashMap::new(),
        };
        let mirror = folder.mirror();
        folder.path = mirror.iter().chain(&layout.start).collect();
        fs::create_dir(&mirror)?;
        fs::create_dir(folder.temporary())?;
        for item in &layout.items {
            let path = mirror.join(&item.path);
            match create(item, &path) {
                Ok(()) => {
                    folder
                        .stamps
                        .insert(path.clone(), Stamp::of(&path.symlink_metadata()?)?);
                }
                // Files beside the user come and go, and the job needs no right to read them all.
                Err(error)
                    if matches!(
                        error.kind(),
                        ErrorKind::NotFound | ErrorKind::PermissionDenied
                    ) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(folder)
    }

    /// Where scripts start.
    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    /// The scripts' `$TMPDIR`.
    pub(crate) fn temporary(&self) -> PathBuf {
        self.root.path().join("tmp")
    }

    /// The folder that the layout's paths are relative to.
    fn mirror(&self) -> PathBuf {
        self.root.path().join("work")
    }

    /// A file out of the scripts' sight, for the statuses of one command's pipelines.
    pub(crate) fn pipeline_log(&self, role: Role) -> PathBuf {
        self.root.path().join(format!("{role:?}.log"))
    }

    /// A message about something that a script tried to use, but that was too large to copy.
    pub(crate) fn missed_entry(&self) -> Option<String> {
        let mirror = self.mirror();
        let source = self.layout.items.iter().find_map(|item| {
            let FolderItemKind::Missing { source } = &item.kind else {
                return None;
            };
            // Following a link sets its access time, which started at zero.
            let link = mirror.join(&item.path).symlink_metadata().ok()?;
            (link.is_symlink() && link.atime() != 0).then_some(source)
        })?;
        Some(format!(
            "{} is too large to copy for each attempt, and this system cannot show it read-only; \
             use its absolute path, or send it with `--file`",
            source.display()
        ))
    }

    /// Removes what scripts added below `folder`, and notes what else they changed.
    fn remove_additions(&self, folder: &Path, changes: &mut Changes) -> io::Result<()> {
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            let path = entry.path();
            let metadata = entry.metadata()?;
            let original = self.stamps.get(&path);
            if original == Some(&Stamp::of(&metadata)?) {
                changes.unchanged += 1;
                if metadata.is_dir() {
                    self.remove_additions(&path, changes)?;
                }
                continue;
            }
            changes.written.push(path.clone());
            if metadata.is_dir() {
                fs::remove_dir_all(path)?;
            } else {
                fs::remove_file(path)?;
            }
        }
        Ok(())
    }
}

impl Stamp {
    fn of(metadata: &Metadata) -> io::Result<Self> {
        let contents = (metadata.len(), metadata.modified()?);
        Ok(Self {
            inode: metadata.ino(),
            mode: metadata.mode(),
            contents: (!metadata.is_dir()).then_some(contents),
        })
    }
}

fn create(item: &FolderItem, path: &Path) -> io::Result<()> {
    match &item.kind {
        FolderItemKind::Folder => fs::create_dir(path),
        FolderItemKind::Link { target } => symlink(target, path),
        FolderItemKind::Copy { source } => {
            let modified = source.metadata()?.modified()?;
            fs::copy(source, path)?;
            // With its old time, a compiled module stays valid, and any write shows.
            File::open(path)?.set_modified(modified)
        }
        FolderItemKind::Missing { .. } => {
            symlink(NOWHERE, path)?;
            let times = Timestamps {
                last_access: Timespec::default(),
                last_modification: Timespec::default(),
            };
            Ok(utimensat(CWD, path, &times, AtFlags::SYMLINK_NOFOLLOW)?)
        }
    }
}
