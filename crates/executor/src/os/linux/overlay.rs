//! Overlay mounts in a namespace of their own, and the marks that they leave in their layers.

use std::ffi::{CString, OsStr};
use std::fs::{self, File, Metadata};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use rustix::fs::{CWD, FileType, Mode};
use rustix::mount::{MountFlags, MountPropagationFlags};
use rustix::thread::{CapabilitySet, CapabilitySets, LinkNameSpaceType, UnshareFlags};

/// Whether this marks a deleted file.
pub fn is_whiteout(metadata: &Metadata) -> bool {
    metadata.file_type().is_char_device() && metadata.rdev() == 0
}

/// Marks `path` as deleted.
pub fn make_whiteout(path: &Path) -> io::Result<()> {
    Ok(rustix::fs::mknodat(CWD, path, FileType::CharacterDevice, Mode::empty(), 0)?)
}

/// Whether `folder` hides those of its name in lower layers.
pub fn is_opaque(folder: &Path) -> bool {
    let mut value = [0];
    rustix::fs::lgetxattr(folder, "user.overlay.opaque", &mut value[..]).is_ok() && value == *b"y"
}

/// A place beneath `folder` where a file system is mounted, which an overlay would not show.
pub fn mount_beneath(folder: &Path) -> Option<PathBuf> {
    let mounts = fs::read("/proc/self/mounts").ok()?;
    let places = mounts.lines().filter_map(|line| line.fields().nth(1));
    let mut places = places.map(|place| PathBuf::from(OsStr::from_bytes(&place.replace(r"\040", " "))));
    places.find(|place| place.starts_with(folder) && place != folder)
}

/// Lays `layers`, the topmost first, and then `upper` over `root`, for this process and all that it starts. `work` is
/// an empty folder beside `upper`. The process must have one thread only.
pub fn mount_overlay(root: &Path, layers: &[PathBuf], upper: &Path, work: &Path) -> io::Result<()> {
    let is_privileged = unshare(UnshareFlags::NEWNS).is_ok();
    if !is_privileged {
        let user = rustix::process::geteuid().as_raw();
        let group = rustix::process::getegid().as_raw();
        // The kernel's own words for this, such as "No space left on device", would mislead.
        let refused = |_| io::Error::other("this system refuses new user namespaces");
        unshare(UnshareFlags::NEWUSER | UnshareFlags::NEWNS).map_err(refused)?;
        fs::write("/proc/self/setgroups", "deny")?;
        fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
        fs::write("/proc/self/gid_map", format!("{group} {group} 1"))?;
    }
    // Or the mount would spread to everyone else.
    rustix::mount::mount_change("/", MountPropagationFlags::DOWNSTREAM | MountPropagationFlags::REC)?;
    let lower: Vec<_> = layers.iter().map(PathBuf::as_path).chain([root]).map(escape).collect();
    // With `volatile`, leaving does not wait for the disk. What lands is synced then.
    let start = b"userxattr,volatile,index=off,lowerdir=".to_vec();
    let options = [start, lower.join(&b':'), b",upperdir=".into(), escape(upper), b",workdir=".into(), escape(work)];
    let options = CString::new(options.concat())?;
    rustix::mount::mount("nac", root, "overlay", MountFlags::empty(), &*options)?;
    if is_privileged { Ok(()) } else { drop_capabilities() }
}

/// Enters the mounts of the process `holder`. This process must have one thread only.
pub fn join_overlay(holder: u32) -> io::Result<()> {
    let users = File::open(format!("/proc/{holder}/ns/user"))?;
    let mounts = File::open(format!("/proc/{holder}/ns/mnt"))?;
    let is_privileged = users.metadata()?.ino() == fs::metadata("/proc/self/ns/user")?.ino();
    if !is_privileged {
        rustix::thread::move_into_link_name_space(users.as_fd(), Some(LinkNameSpaceType::User))?;
    }
    rustix::thread::move_into_link_name_space(mounts.as_fd(), Some(LinkNameSpaceType::Mount))?;
    if is_privileged { Ok(()) } else { drop_capabilities() }
}

fn unshare(flags: UnshareFlags) -> io::Result<()> {
    // SAFETY: only the table of descriptors is unsafe to unshare, and no caller asks for that.
    Ok(unsafe { rustix::thread::unshare_unsafe(flags) }?)
}

/// A new user namespace gives all of them, with which an ordinary user could write read-only files.
fn drop_capabilities() -> io::Result<()> {
    let none = CapabilitySet::empty();
    Ok(rustix::thread::set_capabilities(None, CapabilitySets { effective: none, permitted: none, inheritable: none })?)
}

fn escape(path: &Path) -> Vec<u8> {
    path.as_os_str().as_bytes().replace(r"\", r"\\").replace(":", r"\:").replace(",", r"\,")
}
