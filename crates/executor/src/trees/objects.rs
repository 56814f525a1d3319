//! Versions of files, and the store of their contents. Each content is kept once, under git's id for it.

use std::fs::{self, File, Metadata};
use std::io::{self, Read, Seek, Write};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use sha1::{Digest, Sha1};
use sha2::Sha256;

use super::disk::{self, At};

/// A larger file is not read into memory: it is neither merged nor shown line by line.
pub const LARGEST_TEXT: u64 = 32 << 20;

const LFS_VERSION: &str = "https://git-lfs.github.com/spec/v1";

/// What is at a path.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    File,
    /// A symbolic link, whose content is its target.
    Link,
    Folder,
    /// Something of which no copy was kept.
    Unknown,
}

/// One state of a file.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Version {
    pub kind: Kind,
    /// Git's id for its content; empty if it has none.
    pub id: String,
    /// Its permissions.
    pub mode: u32,
}

impl Version {
    pub fn unknown() -> Self {
        Self { kind: Kind::Unknown, id: String::new(), mode: 0 }
    }

    pub fn folder(mode: u32) -> Self {
        Self { kind: Kind::Folder, id: String::new(), mode }
    }

    pub fn is_executable(&self) -> bool {
        self.kind == Kind::File && self.mode & 0o100 != 0
    }

    pub fn has_content(&self) -> bool {
        matches!(self.kind, Kind::File | Kind::Link)
    }

    /// What is at `path`, without keeping a copy. A pipe, a socket or a device counts as nothing.
    pub(super) fn at(path: &Path) -> io::Result<Option<Self>> {
        let Ok(metadata) = path.symlink_metadata() else { return Ok(None) };
        let mode = permissions(&metadata);
        Ok(if metadata.is_dir() {
            Some(Self::folder(mode))
        } else if metadata.is_symlink() {
            Some(Self { kind: Kind::Link, id: identify(&link_target(path)?), mode: 0 })
        } else if metadata.is_file() {
            Some(Self { kind: Kind::File, id: hash(&mut disk::open(path)?, &mut io::sink()).at(path)?, mode })
        } else {
            None
        })
    }
}

/// Whether two versions are the same to git, which of all permissions knows only the executable bit.
pub fn are_alike(a: Option<&Version>, b: Option<&Version>) -> bool {
    match (a, b) {
        (Some(a), Some(b)) => {
            a.kind == b.kind && a.kind != Kind::Unknown && a.id == b.id && a.is_executable() == b.is_executable()
        }
        (a, b) => a.is_none() && b.is_none(),
    }
}

pub fn is_file(version: Option<&Version>) -> bool {
    version.is_some_and(|version| version.kind != Kind::Folder)
}

/// A worker's files never get the bits that change the user.
pub fn permissions(metadata: &Metadata) -> u32 {
    metadata.mode() & 0o777
}

pub fn link_target(path: &Path) -> io::Result<Vec<u8>> {
    Ok(fs::read_link(path).at(path)?.into_os_string().into_vec())
}

pub struct Objects {
    folder: PathBuf,
    unsynced: Mutex<Vec<PathBuf>>,
}

impl Objects {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, unsynced: Mutex::default() }
    }

    pub fn path(&self, version: &Version) -> PathBuf {
        self.folder.join(&version.id)
    }

    /// Keeps a copy of what is at `path`.
    pub fn store(&self, path: &Path) -> io::Result<Option<Version>> {
        let Some(mut version) = Version::at(path)? else { return Ok(None) };
        if version.kind == Kind::Link {
            version.id = self.store_bytes(&link_target(path)?)?;
        } else if version.kind == Kind::File && !self.has(&version.id, path.symlink_metadata().at(path)?.len()) {
            // It is hashed again as it is copied, since it may have changed.
            let mut copy = self.draft()?;
            version.id = hash(&mut disk::open(path)?, &mut copy).at(&self.folder)?;
            self.keep(copy, &version.id)?;
        }
        Ok(Some(version))
    }

    /// Keeps `content`, and gives its id.
    pub fn store_bytes(&self, content: &[u8]) -> io::Result<String> {
        let id = identify(content);
        if !self.has(&id, content.len() as u64) {
            let mut copy = self.draft()?;
            copy.write_all(content).at(&self.folder)?;
            self.keep(copy, &id)?;
        }
        Ok(id)
    }

    /// The content of `version`, unless it has none or is too large.
    pub fn read(&self, version: &Version) -> io::Result<Option<Vec<u8>>> {
        let path = self.path(version);
        if !version.has_content() || path.metadata().at(&path)?.len() > LARGEST_TEXT {
            return Ok(None);
        }
        fs::read(&path).at(&path).map(Some)
    }

    /// The same, unless it is binary, by git's own test.
    pub fn read_text(&self, version: &Version) -> io::Result<Option<Vec<u8>>> {
        Ok(self.read(version)?.filter(|content| !content.contains(&0)))
    }

    /// Whether git could have stored `version` as the blob `id`: as it is, with other line endings or, if the
    /// repository `has_lfs`, as a pointer.
    pub fn is_stored_as(&self, version: &Version, id: &str, has_lfs: bool) -> bool {
        let with_line_feeds = || Some(identify(&self.read_text(version).ok()??.replace("\r\n", "\n")));
        let as_pointer = || {
            let mut hasher = Sha256::new();
            let size = io::copy(&mut File::open(self.path(version)).ok()?, &mut hasher).ok()?;
            let oid = hasher.finalize();
            Some(identify(format!("version {LFS_VERSION}\noid sha256:{oid:x}\nsize {size}\n").as_bytes()))
        };
        let is_it = |other: String| other == id;
        version.id == id || with_line_feeds().is_some_and(is_it) || (has_lfs && as_pointer().is_some_and(is_it))
    }

    /// Returns once all that was stored is on disk.
    pub fn sync(&self) -> io::Result<()> {
        let mut files = std::mem::take(&mut *self.unsynced.lock());
        if !files.is_empty() {
            files.push(self.folder.clone());
        }
        disk::sync(&files)
    }

    /// A power cut may have left an object that was never synced too short.
    fn has(&self, id: &str, size: u64) -> bool {
        self.folder.join(id).metadata().is_ok_and(|object| object.len() == size)
    }

    fn draft(&self) -> io::Result<tempfile::NamedTempFile> {
        fs::create_dir_all(&self.folder).and_then(|()| tempfile::NamedTempFile::new_in(&self.folder)).at(&self.folder)
    }

    fn keep(&self, draft: tempfile::NamedTempFile, id: &str) -> io::Result<()> {
        let path = self.folder.join(id);
        draft.persist(&path).map_err(io::Error::from).at(&path)?;
        self.unsynced.lock().push(path);
        Ok(())
    }
}

fn identify(content: &[u8]) -> String {
    format!("{:x}", hasher(content.len() as u64).chain_update(content).finalize())
}

fn hasher(size: u64) -> Sha1 {
    Sha1::new_with_prefix(format!("blob {size}\0"))
}

/// Gives the id of `file` as long as it is now, and writes that much of it to `copy`.
fn hash(file: &mut File, copy: &mut impl Write) -> io::Result<String> {
    file.rewind()?;
    let size = file.metadata()?.len();
    let mut hasher = hasher(size);
    let mut buffer = vec![0; size.clamp(1, 256 << 10) as usize];
    let mut rest = file.take(size);
    loop {
        let count = rest.read(&mut buffer)?;
        if count == 0 {
            return Ok(format!("{:x}", hasher.finalize()));
        }
        hasher.update(&buffer[..count]);
        copy.write_all(&buffer[..count])?;
    }
}
