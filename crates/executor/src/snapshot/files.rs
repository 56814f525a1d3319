//! Reading and replacing single files, never through a symbolic link.

use std::ffi::OsStr;
use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, symlink};
use std::path::Path;

use super::{Kind, LARGEST, Name};

fn kind(metadata: &Metadata) -> Kind {
    match metadata.mode() & 0o100 {
        _ if metadata.is_symlink() => Kind::Link,
        0 => Kind::File,
        _ => Kind::Executable,
    }
}

/// Opens a file without waiting, should a pipe have taken its place.
pub(super) fn open(path: &Path) -> io::Result<File> {
    File::options().read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(path)
}

/// The kind and size of each of `names` that can be read, and their contents one after the other.
pub fn fetch(root: &Path, names: &[Name]) -> (Vec<Option<(Kind, usize)>>, Vec<u8>) {
    let mut body = Vec::new();
    let fetch = |name: &Name| {
        let (kind, content) = read(&root.join(name.path()))?;
        body.extend(&content);
        Some((kind, content.len()))
    };
    (names.iter().map(fetch).collect(), body)
}

/// The kind and content of what is at `path`, unless it is gone, unreadable or too large.
pub(super) fn read(path: &Path) -> Option<(Kind, Vec<u8>)> {
    let Ok(file) = open(path) else {
        return Some((Kind::Link, fs::read_link(path).ok()?.into_os_string().into_vec()));
    };
    let metadata = file.metadata().ok().filter(|metadata| metadata.is_file() && metadata.len() <= LARGEST)?;
    let mut content = Vec::with_capacity(metadata.len() as usize);
    file.take(metadata.len()).read_to_end(&mut content).ok()?;
    Some((kind(&metadata), content))
}

/// Replaces the file `name` in one step, or with no `version` removes it and the folders that this empties. The
/// new file lacks the `withheld` permissions.
pub fn put(root: &Path, name: &Name, version: Option<(Kind, &[u8])>, withheld: u32) -> io::Result<()> {
    let path = root.join(name.path());
    let folders: Vec<_> = name.folders().map(|folder| root.join(folder.path())).collect();
    if let Some(link) = folders.iter().find(|folder| folder.is_symlink()) {
        return Err(io::Error::other(format!("{} is now a symbolic link", link.display())));
    }
    let Some((kind, content)) = version else {
        fs::remove_file(&path)?;
        let _ = folders.iter().rev().try_for_each(fs::remove_dir);
        return Ok(());
    };
    let folder = folders.last().map_or(root, |folder| folder);
    fs::create_dir_all(folder)?;
    // An empty folder may have taken the file's place.
    let _ = fs::remove_dir(&path);
    let mut draft = tempfile::Builder::new();
    if kind == Kind::Link {
        let link = draft.make_in(folder, |draft| symlink(OsStr::from_bytes(content), draft))?;
        return Ok(link.persist(&path)?);
    }
    let mut file = draft.permissions(Permissions::from_mode(0o666 & !withheld)).tempfile_in(folder)?;
    file.write_all(content)?;
    // Otherwise, who may read and write it stays as it is.
    let old = fs::symlink_metadata(&path).ok().filter(|old| old.is_file() && old.mode() & 0o400 != 0);
    let mode = old.map_or_else(|| file.as_file().metadata(), Ok)?.mode() & 0o666 & !withheld;
    let executable = if kind == Kind::Executable { (mode & 0o444) >> 2 } else { 0 };
    file.as_file().set_permissions(Permissions::from_mode(mode | executable))?;
    file.persist(&path)?;
    Ok(())
}
