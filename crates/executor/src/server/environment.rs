//! The executor's surroundings: its workspace, its commands' variables and its temporary files.

use std::collections::BTreeMap;
use std::fs::File;
use std::hash::{BuildHasher, DefaultHasher, Hash, Hasher, RandomState};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::process::geteuid;

use super::home::HomeView;
use super::notices::Notices;
use super::tree::EnteredTree;
use super::variables;
use crate::access::AccessRules;

use crate::error::Error;
use crate::paths::resolve;
use crate::protocol::{Settings, View};
use crate::trees::{TreeEntry, share_lock};
use crate::{disk, os};

/// Every path in here is absolute and has no link in it.
pub struct Environment {
    pub workspace: PathBuf,
    pub tree: Option<EnteredTree>,
    pub read_only: bool,
    pub env: BTreeMap<String, String>,
    /// The names of the variables that commands do not get.
    pub withheld: Vec<String>,
    pub home: Option<PathBuf>,
    /// A folder inside the system's temporary one, which all of this user's executors share.
    pub temp: PathBuf,
    /// What the kernel holds this process to, if it is confined.
    pub rules: Option<AccessRules>,
    /// What it sees copy-on-write, if its view has the home folder.
    pub home_view: Option<HomeView>,
    pub notices: Arc<Notices>,
    /// They keep a later run from mounting the same folders while a kept process is still in them.
    _view_locks: Option<[File; 2]>,
    /// This executor's own folder inside `temp`.
    scratch: PathBuf,
}

impl Environment {
    /// Resolves `settings` on this machine. Nothing is confined yet.
    pub fn new(settings: &Settings, mut env: BTreeMap<String, String>) -> Result<Self, Error> {
        let has_keys = |path: &String| [".ssh", ".gnupg"].iter().any(|keys| path.contains(keys));
        let may_sign = settings.sandbox.read.iter().chain(&settings.sandbox.write).any(has_keys);
        let joins_tree = settings.tree.as_ref().is_some_and(|tree| matches!(tree.entry, TreeEntry::Join(_)));
        let view = settings.view.as_ref();
        let cannot_join = |error| Error::Lost(format!("cannot join the namespaces of the run: {error}"));
        let view_locks = view.map(lock_view).transpose().map_err(cannot_join)?;
        if let Some(view) = view.filter(|_| !joins_tree) {
            let is_offline = view.has_loopback && !settings.sandbox.network;
            os::join(view.holder, is_offline).and_then(|()| os::own_mounts()).map_err(cannot_join)?;
        }
        variables::make_unattended(&mut env, may_sign);
        env.extend(settings.set.clone());
        let tree = settings.tree.as_ref().map(|tree| EnteredTree::enter(tree, view.is_some(), &mut env)).transpose()?;
        let workspace = settings.tree.as_ref().map_or(&settings.workspace, |tree| &tree.workspace);
        let unusable = |error| Error::Lost(format!("cannot use the workspace {}: {error}", workspace.display()));
        let workspace = workspace.canonicalize().map_err(unusable)?;
        workspace.read_dir().map_err(unusable)?;

        let folder = |name| env.get(name).map(Path::new).filter(|path| path.is_absolute()).map(|it| resolve(it).real);
        let usable = |temp: &PathBuf| temp.is_dir() && !(settings.read_only && temp.starts_with(&workspace));
        let system_temp = folder("TMPDIR").filter(usable).unwrap_or_else(|| resolve(Path::new("/tmp")).real);
        let temp = system_temp.join(format!("nac-{}", geteuid().as_raw()));
        // Forked executors may share the seed.
        let random = RandomState::new().hash_one(std::process::id());
        let mut environment = Self {
            scratch: temp.join(format!("{random:016x}")),
            home: folder("HOME"),
            withheld: settings.withheld.iter().filter(|name| !env.contains_key(*name)).cloned().collect(),
            read_only: settings.read_only,
            rules: None,
            home_view: None,
            notices: Arc::default(),
            _view_locks: view_locks,
            workspace,
            tree,
            env,
            temp,
        };
        if environment.read_only {
            environment.build_elsewhere();
        }
        environment.build_apart();
        variables::name_pnpm_store(&mut environment.env, &environment.workspace);
        Ok(environment)
    }

    /// A path as a model or a job gives it, made absolute. One in the checkout leads to the tree.
    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        let path = self.path_as_given(path);
        self.tree.as_ref().and_then(|tree| tree.in_copy(&path)).unwrap_or(path)
    }

    /// The same, as a command would follow it.
    pub fn path_as_given(&self, path: impl AsRef<Path>) -> PathBuf {
        match (path.as_ref().strip_prefix("~"), &self.home) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => self.workspace.join(path),
        }
    }

    /// How an absolute path is shown: relative to the workspace, if it is inside.
    pub fn name(&self, path: &Path) -> String {
        path.strip_prefix(&self.workspace).unwrap_or(path).display().to_string()
    }

    /// This executor's own temporary folder, which is made now if need be.
    pub fn scratch(&self) -> io::Result<&Path> {
        self.make_temp()?;
        make_own_folder(&self.scratch)?;
        Ok(&self.scratch)
    }

    pub fn make_temp(&self) -> io::Result<()> {
        make_own_folder(&self.temp)
    }

    pub fn clear_scratch(&self) {
        let _ = std::fs::remove_dir_all(&self.scratch);
    }

    /// Two trees that shared cargo's folder would run each other's code.
    fn build_apart(&mut self) {
        let Some(tree) = self.tree.as_ref().filter(|tree| tree.is_private()) else { return };
        let folder = self.env.get("CARGO_TARGET_DIR").map(|folder| resolve(&self.workspace.join(folder)).real);
        if folder.is_some_and(|folder| !folder.starts_with(tree.top())) {
            self.env.insert("CARGO_TARGET_DIR".into(), self.scratch.join("cargo").display().to_string());
        }
    }

    /// Has the usual tools keep their by-products out of the workspace, so that tests can still run.
    fn build_elsewhere(&mut self) {
        let mut hasher = DefaultHasher::new();
        self.workspace.hash(&mut hasher);
        let builds = self.temp.join(format!("build-{:016x}", hasher.finish()));
        let folders = [("CARGO_TARGET_DIR", "cargo"), ("MYPY_CACHE_DIR", "mypy"), ("RUFF_CACHE_DIR", "ruff")];
        for (name, folder) in folders {
            self.env.insert(name.into(), builds.join(folder).display().to_string());
        }
        self.env.insert("PYTHONDONTWRITEBYTECODE".into(), "1".into());
        self.env.insert("GIT_OPTIONAL_LOCKS".into(), "0".into());
        // LFS stores a file's content even to tell whether it has changed.
        variables::add_git_settings(&mut self.env, [("lfs.storage", &*builds.join("lfs").to_string_lossy())]);
    }
}

fn lock_view(view: &View) -> io::Result<[File; 2]> {
    Ok([share_lock(&view.session)?, share_lock(&view.caches)?])
}

/// Makes a private folder where other users can write too, and so may have put something under its name.
fn make_own_folder(path: &Path) -> io::Result<()> {
    let made = disk::private_folder(path);
    let cause = match path.symlink_metadata() {
        Ok(found) if found.is_dir() && found.uid() == geteuid().as_raw() => return Ok(()),
        Ok(_) => "it is not a folder of this user's".into(),
        Err(missing) => made.err().unwrap_or(missing).to_string(),
    };
    Err(io::Error::other(format!("cannot keep temporary files in {}: {cause}; set TMPDIR", path.display())))
}
