//! Rearranging the mounts of a process that has its own.

use std::ffi::CString;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustix::fs::{AtFlags, CWD, StatxAttributes, StatxFlags};
use rustix::mount::{MountAttrFlags, MountFlags, MoveMountFlags, OpenTreeFlags};

/// A file or a folder with all that is mounted in it, as it is now, to be put somewhere later.
pub struct Detached(OwnedFd);

impl Detached {
    pub fn of(path: &Path) -> io::Result<Self> {
        let flags = OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::OPEN_TREE_CLOEXEC | OpenTreeFlags::AT_RECURSIVE;
        Ok(Self(rustix::mount::open_tree(CWD, path, flags)?))
    }

    /// A file that nobody can open, not even root.
    pub fn closed_file() -> io::Result<Self> {
        Self::of(Path::new("/dev/null"))?.with(MountAttrFlags::MOUNT_ATTR_NODEV)?.read_only()
    }

    pub fn read_only(self) -> io::Result<Self> {
        self.with(MountAttrFlags::MOUNT_ATTR_RDONLY)
    }

    pub fn is_folder(&self) -> bool {
        rustix::fs::fstat(&self.0).is_ok_and(|status| rustix::fs::FileType::from_raw_mode(status.st_mode).is_dir())
    }

    /// Puts it over `path`, which must be of the same kind.
    pub fn attach(self, path: &Path) -> io::Result<()> {
        Ok(rustix::mount::move_mount(&self.0, "", CWD, path, MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH)?)
    }

    fn with(self, attributes: MountAttrFlags) -> io::Result<Self> {
        set_attributes(self.0.as_raw_fd(), Path::new(""), libc::AT_EMPTY_PATH | libc::AT_RECURSIVE, attributes)?;
        Ok(self)
    }
}

/// Makes all mounts read-only, which also keeps modes, times and owners from being changed.
pub fn make_all_read_only() -> io::Result<()> {
    set_attributes(libc::AT_FDCWD, Path::new("/"), libc::AT_RECURSIVE, MountAttrFlags::MOUNT_ATTR_RDONLY)
}

/// The same for the one at `path`, and not for those in it.
pub fn make_read_only(path: &Path) -> io::Result<()> {
    set_attributes(libc::AT_FDCWD, path, 0, MountAttrFlags::MOUNT_ATTR_RDONLY)
}

/// Puts an empty folder that is kept in memory over `path`.
pub fn mount_empty(path: &Path) -> io::Result<()> {
    Ok(rustix::mount::mount("nac", path, "tmpfs", MountFlags::NOSUID | MountFlags::NODEV, c"mode=700")?)
}

/// Takes the user's terminals out of sight. New ones can still be made.
pub fn own_terminals() -> io::Result<()> {
    Ok(rustix::mount::mount("nac", "/dev/pts", "devpts", MountFlags::NOSUID, c"ptmxmode=666,mode=620")?)
}

/// Whether something may be mounted on `path` or beneath it.
pub fn may_hold_mount(path: &Path) -> bool {
    let Ok(status) = rustix::fs::statx(CWD, path, AtFlags::SYMLINK_NOFOLLOW, StatxFlags::TYPE) else { return true };
    let is_folder = rustix::fs::FileType::from_raw_mode(status.stx_mode.into()).is_dir();
    let any_inside = || std::fs::read_dir(path).map_or(true, |all| all.flatten().any(|it| may_hold_mount(&it.path())));
    status.stx_attributes.contains(StatxAttributes::MOUNT_ROOT) || (is_folder && any_inside())
}

fn set_attributes(from: RawFd, path: &Path, flags: libc::c_int, set: MountAttrFlags) -> io::Result<()> {
    let path = CString::new(path.as_os_str().as_bytes())?;
    let attributes = libc::mount_attr { attr_set: set.bits().into(), attr_clr: 0, propagation: 0, userns_fd: 0 };
    let size = size_of_val(&attributes);
    // SAFETY: the path and the attributes outlive the call, which only reads them.
    let status = unsafe { libc::syscall(libc::SYS_mount_setattr, from, path.as_ptr(), flags, &attributes, size) };
    if status < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}
