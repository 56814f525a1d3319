//! What all parts do with files.

use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::name::Name;
use crate::os;

/// The name under which a file is written before it takes its place.
const DRAFT: &str = ".nac-landing";
/// For more files than this, one sync of their file system is quicker than one for each.
const SYNCED_SINGLY: usize = 32;

/// Says where an I/O error happened.
pub trait At<T> {
    fn at(self, path: &Path) -> io::Result<T>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, path: &Path) -> io::Result<T> {
        self.map_err(|error| io::Error::new(error.kind(), format!("{}: {error}", path.display())))
    }
}

pub fn is_out_of_room(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::FileTooLarge)
}

/// Differs once a file has been written.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Stamp(u64, i64, i64);

impl Stamp {
    /// What is in a folder has stamps of its own.
    const FOLDER: Self = Self(0, 0, 0);

    pub fn is_folder(self) -> bool {
        self == Self::FOLDER
    }
    pub fn of(metadata: &Metadata) -> Self {
        if metadata.is_dir() {
            return Self::FOLDER;
        }
        let modified = metadata.mtime().wrapping_mul(1_000_000_000).wrapping_add(metadata.mtime_nsec());
        let changed = metadata.ctime().wrapping_mul(1_000_000_000).wrapping_add(metadata.ctime_nsec());
        Self(metadata.len(), modified, changed)
    }
}

/// When a file last changed in any way. Unlike the time of modification, no program can set this.
pub fn changed_at(metadata: &Metadata) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::new(metadata.ctime().max(0) as u64, metadata.ctime_nsec() as u32)
}

/// Opens a file that is not a link, without waiting should a pipe have taken its place.
pub fn open(path: &Path) -> io::Result<File> {
    let open = || File::options().read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(path);
    open().at(path)
}

/// The names in `folder` and what each is; none if it is gone or cannot be listed.
pub fn list(folder: &Path) -> impl Iterator<Item = (std::ffi::OsString, Metadata)> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| Some((entry.file_name(), entry.metadata().ok()?)))
}

/// Gives `visit` all that is beneath `folder` in the tree at `top`, parents first. It enters a folder if `visit`
/// returns true.
pub fn walk(top: &Path, folder: &Name, visit: &mut impl FnMut(&Name, &Metadata) -> bool) {
    let mut folders = vec![folder.clone()];
    while let Some(folder) = folders.pop() {
        for (child, metadata) in list(&top.join(folder.path())) {
            let name = folder.join(child);
            if visit(&name, &metadata) && metadata.is_dir() {
                folders.push(name);
            }
        }
    }
}

/// Lets the owner read a file, or list and change a folder, whatever a command has made of its permissions.
pub fn make_accessible(path: &Path, metadata: &Metadata) {
    let needed = if metadata.is_dir() { 0o700 } else { 0o400 };
    if (metadata.is_dir() || metadata.is_file()) && metadata.mode() & needed != needed {
        let _ = fs::set_permissions(path, Permissions::from_mode(metadata.mode() | needed));
    }
}

/// Removes whatever is at `path`, read-only folders included.
pub fn remove_all(path: &Path) -> io::Result<()> {
    let Ok(metadata) = path.symlink_metadata() else { return Ok(()) };
    if !metadata.is_dir() {
        return fs::remove_file(path).at(path);
    }
    match fs::remove_dir_all(path) {
        Err(error) if error.kind() == ErrorKind::PermissionDenied => {
            make_accessible(path, &metadata);
            walk(path, &Name::default(), &mut |name, metadata| {
                if metadata.is_dir() {
                    make_accessible(&path.join(name.path()), metadata);
                }
                true
            });
            fs::remove_dir_all(path).at(path)
        }
        removed => removed.at(path),
    }
}

/// Copies a file with its permissions and its time. The file system clones it if it can.
pub fn copy_file(from: &Path, to: &Path) -> io::Result<()> {
    let mut source = open(from)?;
    let metadata = source.metadata()?;
    let mut copy = File::options().write(true).create_new(true).mode(0o600).open(to).at(to)?;
    io::copy(&mut source, &mut copy).at(to)?;
    copy.set_permissions(metadata.permissions()).at(to)?;
    copy.set_modified(metadata.modified()?).at(to)
}

/// Puts what `write` makes at `path`, in one step.
pub fn replace(path: &Path, write: impl FnOnce(&Path) -> io::Result<()>) -> io::Result<()> {
    let draft = path.with_file_name(DRAFT);
    remove_all(&draft)?;
    let replaced = write(&draft).and_then(|()| fs::rename(&draft, path));
    if replaced.is_err() {
        let _ = fs::remove_file(&draft);
    }
    replaced
}

/// Returns once `files`, which are on one file system, are on disk.
pub fn sync(files: &[PathBuf]) -> io::Result<()> {
    match files {
        [first, ..] if files.len() > SYNCED_SINGLY => os::sync_file_system(first.parent().unwrap_or(first)).at(first),
        _ => files.iter().try_for_each(|file| File::open(file).and_then(|file| file.sync_data()).at(file)),
    }
}

/// Puts a value in place in one step.
pub fn save(path: &Path, value: &impl Serialize) -> io::Result<()> {
    crate::disk::replace(path, &serde_json::to_vec(value)?).at(path)
}

/// The value saved at `path`, if there is one.
pub fn load<T: DeserializeOwned>(path: &Path) -> io::Result<Option<T>> {
    match fs::read(path) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        read => serde_json::from_slice(&read.at(path)?).map_err(io::Error::from).at(path),
    }
}
