//! Reads the files that a job is made of, from disk or from the bundle, and remembers which they were.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use super::caller::CallerAccess;
use super::paths::{names_in, normalize};
use super::resolved::Source;
use crate::problem::Problem;
use crate::{bundled, disk, text};

/// The most bytes in a job file, a script or a prompt.
pub(super) const LARGEST: usize = 1 << 20;

/// The files of one job, as far as it has been loaded.
#[derive(Debug, Default)]
pub(crate) struct Files {
    /// Each file read from disk, with the digest of its content.
    pub read: BTreeMap<PathBuf, String>,
    /// Each path that was looked at, found or not: a change to any of them may change the job.
    pub sought: BTreeSet<PathBuf>,
    /// Set where the caller is not the user.
    pub(super) caller: Option<CallerAccess>,
}

impl Files {
    pub(super) fn may_read(&self, path: &Path) -> Result<(), Problem> {
        match &self.caller {
            Some(caller) => caller.may_read(path),
            None => Ok(()),
        }
    }

    /// The one true path of the file at `path`, if there is a file.
    pub(super) fn find(&mut self, path: &Path) -> Option<PathBuf> {
        let plain = normalize(path);
        if path.is_relative() {
            return bundled::file(plain.to_str()?).map(|_| plain);
        }
        self.sought.insert(plain);
        let real = path.canonicalize().ok().filter(|real| real.is_file())?;
        self.sought.insert(real.clone());
        Some(real)
    }

    /// The file that `name` leads to from `folder`.
    pub(super) fn named(&mut self, folder: &Path, name: &str) -> Result<PathBuf, Problem> {
        let path = folder.join(name.trim());
        self.find(&path).ok_or_else(|| {
            let path = normalize(&path);
            let problem = Problem::new(format!("there is no file {}", path.display()));
            let beside = path.parent().map(names_in).unwrap_or_default();
            let typed = path.file_name().unwrap_or_default().to_string_lossy();
            match text::nearest(&typed, beside.iter().map(String::as_str)) {
                _ if path.is_dir() => problem.help("that is a folder; name a file in it"),
                Some(nearest) => problem.help(format!("did you mean `{nearest}`?")),
                None if name.contains('\\') => problem.help("write paths with `/`"),
                None => problem,
            }
        })
    }

    /// Reads a file that [`Self::find`] found.
    pub(super) fn load(&mut self, path: PathBuf) -> Result<Source, Problem> {
        if let Some(text) = path.to_str().filter(|_| path.is_relative()).and_then(bundled::file) {
            return Ok(Source { path, text: text.into() });
        }
        self.may_read(&path)?;
        let bytes = disk::read_bytes(&path, LARGEST)?;
        self.read.insert(path.clone(), digest(&bytes));
        Ok(Source { text: disk::decode(&path, &bytes)?, path })
    }

    /// Counts the file at `path`, which something else reads, among these. It need not be there.
    pub fn note(&mut self, path: &Path) {
        if let Some(real) = self.find(path).filter(|real| !self.read.contains_key(real)) {
            let _ = self.load(real);
        }
    }
}

/// The SHA-256 of `bytes`, in hexadecimal.
pub(super) fn digest(bytes: &[u8]) -> String {
    format!("{:x}", Sha256::digest(bytes))
}
