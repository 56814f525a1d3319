//! What a job has changed, and what an undo did.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use nac_executor::trees::{ChangedPath, FileDiff};
use serde::Serialize;

use crate::secrets::Secrets;
use crate::thread::{Change, FileChange};

/// What a job or one thread has changed. It displays as a patch in git's format.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Diff {
    /// In the order of their paths.
    pub files: Vec<FileDiff>,
    /// By thread, the files with changes that have not landed. Only a thread's own diff has those.
    pub not_landed: BTreeMap<String, Vec<String>>,
}

impl Diff {
    pub(crate) fn redacted(mut self, secrets: &Secrets) -> Self {
        self.not_landed.values_mut().flatten().for_each(|path| secrets.scrub(path));
        for file in &mut self.files {
            secrets.scrub(&mut file.path);
            secrets.scrub(&mut file.patch);
        }
        self
    }
}

impl fmt::Display for Diff {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.files.iter().try_for_each(|file| out.write_str(&file.patch))
    }
}

/// Which changes a [`Diff`] has. By default it has all that have landed, with their patches.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct DiffOptions {
    /// Only this thread's, whether they have landed, are held, or are still being made.
    pub thread: Option<String>,
    /// Only count each file's lines.
    pub without_patches: bool,
    pub(crate) only_unlanded: bool,
}

/// What an undo did.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Undone {
    /// What it did to each file.
    pub files: Vec<FileChange>,
    /// The branches that it moved.
    pub branches: Vec<String>,
    /// What it had to leave as it is, and why.
    pub left: BTreeMap<String, String>,
    /// The folder with a copy of all that it replaced or removed.
    pub saved: Option<PathBuf>,
}

/// A keeper's list of changes, as evidence has it.
pub(crate) fn file_changes(changed: Vec<ChangedPath>) -> Vec<FileChange> {
    let convert = |ChangedPath { path, existed, exists, ignored_files }| FileChange {
        path,
        change: Change::of(existed, exists),
        ignored_files,
        or_by: vec![],
    };
    changed.into_iter().map(convert).collect()
}
