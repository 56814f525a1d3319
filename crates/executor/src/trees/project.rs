//! The checkout and the keeper's own files: what every part works on.

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::SystemTime;

use super::git::Repository;
use super::ignored::Rules;
use super::messages::KeeperSettings;
use super::name::Name;
use super::objects::Objects;
use super::stack::Stack;
use crate::paths::resolve;

pub struct Project {
    /// The top of the checkout: that of the workspace's repository, if it has one.
    pub root: PathBuf,
    /// The workspace, from there.
    pub workspace: Name,
    pub state: PathBuf,
    pub session: String,
    pub objects: Objects,
    pub env: BTreeMap<String, String>,
    last_id: AtomicU64,
}

impl Project {
    pub fn new(settings: &KeeperSettings, env: &BTreeMap<String, String>) -> Self {
        let home = env.get("HOME").map(|home| resolve(Path::new(home)).real);
        let state = resolve(&home.clone().unwrap_or_else(|| "/".into()).join(&settings.state)).real;
        let workspace = resolve(&settings.workspace).real;
        // A repository of settings in the home folder is no project, nor is one that ignores the whole workspace.
        let is_project = |top: &&Path| {
            let inside = name_from(top, &workspace);
            let is_disowned = || Rules::new(Stack::of(top), None).ignored_folder(&inside.join("any")).is_some();
            *top == workspace || (Some(*top) != home.as_deref() && !state.starts_with(top) && !is_disowned())
        };
        let root = crate::disk::repository_root(&workspace).filter(is_project).unwrap_or(&workspace).to_owned();
        let micros = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as u64;
        Self {
            workspace: name_from(&root, &workspace),
            root,
            objects: Objects::new(state.join("objects")),
            state,
            session: settings.session.clone(),
            env: env.clone(),
            last_id: micros.into(),
        }
    }

    /// A number that no keeper of this session has used. They grow with time.
    pub fn new_id(&self) -> u64 {
        self.last_id.fetch_add(1, Ordering::Relaxed) + 1
    }

    /// The folder for one thing of a `kind`.
    pub fn folder(&self, kind: &str, id: u64) -> PathBuf {
        self.state.join(kind).join(id.to_string())
    }

    /// The ids of the things of a `kind`, oldest first.
    pub fn ids(&self, kind: &str) -> Vec<u64> {
        let entries = super::disk::list(&self.state.join(kind));
        let mut ids: Vec<_> = entries.filter_map(|(name, _)| name.to_str()?.parse().ok()).collect();
        ids.sort_unstable();
        ids
    }

    pub fn files(&self) -> Stack {
        Stack::of(&self.root)
    }

    /// The ignore rules of the checkout as it is now.
    pub fn rules(&self) -> Rules {
        Rules::new(self.files(), self.repository(&main_repository()).as_ref())
    }

    /// The repository whose own folder, or whose `.git` file, has this name in the checkout.
    pub fn repository(&self, name: &Name) -> Option<Repository> {
        Repository::at(&self.root.join(name.path()), &self.env)
    }

    pub fn shown(&self, name: &Name) -> String {
        name.shown_from(&self.workspace)
    }

    pub fn all_shown<'a>(&self, names: impl IntoIterator<Item = &'a Name>) -> Vec<String> {
        names.into_iter().map(|name| self.shown(name)).collect()
    }
}

/// The name of the main repository's folder.
pub fn main_repository() -> Name {
    Name::new(b".git")
}

/// The name of `path`, which is in the tree at `top`.
pub fn name_from(top: &Path, path: &Path) -> Name {
    Name::new(path.strip_prefix(top).unwrap_or(path).as_os_str().as_bytes())
}
