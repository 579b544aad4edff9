//! Carries the owner, group, mode and access control lists of one file over to another, so that the
//! second is open to nobody to whom the first is closed.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::Path;

use rustix::fs::{Mode, OFlags};

const OWNER_BITS: u32 = 0o700;
const GROUP_BITS: u32 = 0o070;
const OTHER_BITS: u32 = 0o007;
/// The bits of a folder that say who may pass through it.
const SEARCH_BITS: u32 = 0o011;
/// The set-group-id and sticky bits.
const FOLDER_FLAGS: u32 = 0o3000;
const OWNER_READ_WRITE: u32 = 0o600;

/// Who may do what with a file or a folder.
#[derive(Clone)]
pub(super) struct Access {
    mode: u32,
    user: u32,
    group: u32,
    list: Option<Vec<u8>>,
    /// The list that a folder gives to what is made in it.
    default_list: Option<Vec<u8>>,
}

impl Access {
    /// The access to what is at `path`, with all the rights that its owner needs to fill it.
    pub(super) fn of(path: &Path) -> io::Result<Self> {
        let metadata = fs::symlink_metadata(path)?;
        let shared = metadata.mode() & (GROUP_BITS | OTHER_BITS);
        let mode = if metadata.is_dir() {
            shared | OWNER_BITS | metadata.mode() & FOLDER_FLAGS
        } else {
            shared | OWNER_READ_WRITE
        };
        Ok(Self {
            mode,
            user: metadata.uid(),
            group: metadata.gid(),
            list: acl::read(path, acl::ACCESS),
            default_list: acl::read(path, acl::DEFAULT),
        })
    }

    /// Takes away the rights of the group and of others that `mode` lacks.
    pub(super) fn limit_to_mode(&mut self, mode: u32) {
        self.mode &= mode | OWNER_BITS;
    }

    /// Takes away the rights that another file does not give.
    pub(super) fn limit_to_file(&mut self, file: &fs::Metadata) {
        if file.gid() == self.group {
            self.limit_to_mode(file.mode());
        } else {
            self.limit_to_mode(for_another_group(file.mode()));
        }
    }

    /// Takes away the rights of those who cannot pass through a folder.
    pub(super) fn limit_to_folder(&mut self, folder: &fs::Metadata) {
        let mut mode = folder.mode();
        if folder.gid() != self.group {
            mode = for_another_group(mode);
        }
        for class in [GROUP_BITS, OTHER_BITS] {
            if mode & class & SEARCH_BITS == 0 {
                self.mode &= !class;
            }
        }
    }

    /// The same access, for something that stays this process's own.
    pub(super) fn owned_by_this_user(&self) -> Self {
        Self {
            user: rustix::process::geteuid().as_raw(),
            ..self.clone()
        }
    }

    /// Gives a file this access, as far as this process and the file system can.
    pub(super) fn apply(&self, file: &File) {
        let has_group = fchown(file, None, Some(self.group)).is_ok();
        let mut list = self.list.clone();
        if !has_group && let Some(list) = &mut list {
            acl::limit_owning_group(list, self.mode & OTHER_BITS);
        }
        acl::write(file, acl::DEFAULT, self.default_list.as_deref());
        let has_list = acl::write(file, acl::ACCESS, list.as_deref());
        // With a list, the mode's group bits are the most that any of its entries gives. Without
        // the list or the group, they would go to people who did not have them.
        let is_exact = if list.is_some() { has_list } else { has_group };
        let mode = if is_exact {
            self.mode
        } else {
            for_another_group(self.mode)
        };
        let _ = file.set_permissions(Permissions::from_mode(mode));
        // Only root can give a file away.
        let _ = fchown(file, Some(self.user), None);
    }

    pub(super) fn apply_to_folder(&self, folder: &Path) -> io::Result<()> {
        let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        self.apply(&rustix::fs::open(folder, flags, Mode::empty())?.into());
        Ok(())
    }
}

/// When a file's group changes, anyone may pass from the group to the others or back. So both keep
/// only the rights that both had.
fn for_another_group(mode: u32) -> u32 {
    let common = mode >> 3 & mode & OTHER_BITS;
    mode & !(GROUP_BITS | OTHER_BITS) | common << 3 | common
}

/// POSIX access control lists, in the form in which Linux keeps them as extended attributes.
mod acl {
    use std::fs::File;
    use std::path::Path;

    use rustix::fs::{XattrFlags, fremovexattr, fsetxattr, lgetxattr, lgetxattr_query};

    pub const ACCESS: &str = "system.posix_acl_access";
    pub const DEFAULT: &str = "system.posix_acl_default";

    const HEADER_LEN: usize = 4;
    /// An entry is a tag and rights of two bytes each, and an id of four, all little-endian.
    const ENTRY_LEN: usize = 8;
    const OWNING_GROUP_TAG: u8 = 4;

    pub fn read(path: &Path, name: &str) -> Option<Vec<u8>> {
        let len = lgetxattr_query(path, name).ok()?;
        let mut list = vec![0; len];
        let len = lgetxattr(path, name, &mut list[..]).ok()?;
        list.truncate(len);
        Some(list)
    }

    /// Sets or removes a list, and tells whether that succeeded.
    pub fn write(file: &File, name: &str, list: Option<&[u8]>) -> bool {
        match list {
            Some(list) => fsetxattr(file, name, list, XattrFlags::empty()).is_ok(),
            None => fremovexattr(file, name).is_ok(),
        }
    }

    pub fn limit_owning_group(list: &mut [u8], most: u32) {
        let entries = list.get_mut(HEADER_LEN..).unwrap_or_default();
        for entry in entries.chunks_exact_mut(ENTRY_LEN) {
            if let [OWNING_GROUP_TAG, 0, rights, ..] = entry {
                *rights &= most as u8;
            }
        }
    }
}
