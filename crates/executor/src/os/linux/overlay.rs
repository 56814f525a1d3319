//! Overlay mounts, and the marks that they leave in their layers.

use std::ffi::{CString, OsStr};
use std::fs::{self, Metadata};
use std::io;

use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use rustix::fs::{CWD, FileType, Mode};
use rustix::mount::MountFlags;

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

/// Shows `upper` over `layers`, the topmost first, at `path`. `work` is an empty folder on the file system of `upper`.
/// The process must have its own mounts.
pub fn mount_overlay(path: &Path, layers: &[PathBuf], upper: &Path, work: &Path) -> io::Result<()> {
    let lower: Vec<_> = layers.iter().map(|layer| escape(layer)).collect();
    // With `volatile`, leaving does not wait for the disk. What lands is synced then.
    let start = b"userxattr,volatile,index=off,lowerdir=".to_vec();
    let options = [start, lower.join(&b':'), b",upperdir=".into(), escape(upper), b",workdir=".into(), escape(work)];
    let options = CString::new(options.concat())?;
    Ok(rustix::mount::mount("nac", path, "overlay", MountFlags::empty(), &*options)?)
}

fn escape(path: &Path) -> Vec<u8> {
    path.as_os_str().as_bytes().replace(r"\", r"\\").replace(":", r"\:").replace(",", r"\,")
}
