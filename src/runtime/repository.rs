//! Notices what a run with `tree: shared` leaves in the repository for git to execute later, outside any sandbox.
//!
//! Workers must be able to commit, and the kernel cannot open a folder but for two of its entries. So hooks and
//! settings stay writable, and the user is told of any that appear.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::{disk, executor, text};

const LARGEST: usize = 1 << 20;
/// Settings that everyday git commands write, and that run nothing.
const HARMLESS: [&str; 8] = ["remote", "merge", "rebase", "fetch", "name", "email", "active", "vscode-merge-base"];

/// The hooks and settings of a workspace's repository at one moment.
pub(super) struct Repository {
    folder: Option<PathBuf>,
    found: BTreeSet<(String, Vec<u8>)>,
}

impl Repository {
    pub fn of(workspace: &Path) -> Self {
        let own = Some(workspace.join(".git")).filter(|folder| folder.is_dir());
        let folder = own.or_else(|| executor::git_folders(workspace).pop());
        Self { found: folder.as_deref().map(look).unwrap_or_default(), folder }
    }

    /// A warning of what has been added or changed since.
    pub fn note(&self) -> Option<String> {
        let folder = self.folder.as_ref()?;
        let new: Vec<_> = look(folder).difference(&self.found).map(|(name, _)| name.clone()).collect();
        let folder = folder.display();
        let names = text::list(&new, 10);
        (!new.is_empty()).then(|| {
            format!("Look at {folder} before you next run git, which may execute what changed there: {names}.")
        })
    }
}

/// The name and content of each hook, and of each setting that might run something.
fn look(folder: &Path) -> BTreeSet<(String, Vec<u8>)> {
    let read = |file: &Path| file.is_file().then(|| disk::read_bytes(file, LARGEST).ok()).flatten().unwrap_or_default();
    let hooks = folder.join("hooks").read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let hooks = hooks.filter(|hook| hook.extension().is_none_or(|extension| extension != "sample"));
    let hooks = hooks.map(|hook| (format!("hooks/{}", hook.file_name().unwrap_or_default().display()), read(&hook)));
    let config = String::from_utf8_lossy(&read(&folder.join("config"))).into_owned();
    let settings = config.lines().filter_map(|line| line.split_once('='));
    let settings = settings.filter(|(key, _)| !HARMLESS.contains(&key.trim()));
    hooks
        .chain(settings.map(|(key, value)| (format!("`{}` in config", text::preview(key, 40)), value.into())))
        .collect()
}
