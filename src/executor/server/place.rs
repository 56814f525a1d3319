//! The executor's surroundings: its workspace, its commands' environment and its temporary files.

use std::collections::BTreeMap;
use std::fs::DirBuilder;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use super::linux;
use super::paths::resolve;
use super::reach::{Access, Reach};
use crate::executor::Error;
use crate::executor::protocol::Setup;

/// Every path in here is absolute and has no link in it.
pub struct Place {
    pub workspace: PathBuf,
    pub read_only: bool,
    pub env: BTreeMap<String, String>,
    /// The names of the variables that commands do not get.
    pub withheld: Vec<String>,
    pub home: Option<PathBuf>,
    /// A folder inside the system's temporary one, which all of this user's executors share.
    pub temp: PathBuf,
    /// What the kernel holds this process to, if it is confined.
    pub reach: Option<Reach>,
    /// This executor's own folder inside `temp`.
    scratch: PathBuf,
}

impl Place {
    /// Resolves the policy on this machine, and confines the calling thread to it.
    pub fn settle(setup: &Setup, mut env: BTreeMap<String, String>) -> Result<Self, Error> {
        env.extend(setup.set.clone());
        let workspace = setup.workspace.canonicalize().and_then(|found| found.read_dir().map(|_| found));
        let unusable = |error| Error::Lost(format!("cannot use the workspace {}: {error}", setup.workspace.display()));
        let workspace = workspace.map_err(unusable)?;
        let folder = |name| env.get(name).map(Path::new).filter(|path| path.is_absolute()).map(|it| resolve(it).real);
        let usable = |temp: &PathBuf| temp.is_dir() && !(setup.read_only && temp.starts_with(&workspace));
        let temp = folder("TMPDIR").filter(usable).unwrap_or_else(|| resolve(Path::new("/tmp")).real);
        let temp = temp.join(format!("nac-{}", rustix::process::geteuid().as_raw()));
        let mut place = Self {
            scratch: temp
                .join(format!("{:016x}", std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), ()))),
            home: folder("HOME"),
            withheld: setup.withheld.iter().filter(|name| !env.contains_key(*name)).cloned().collect(),
            read_only: setup.read_only,
            reach: None,
            workspace,
            env,
            temp,
        };
        if place.read_only {
            place.build_elsewhere();
        }
        if setup.confine {
            // Without it, only what needs a temporary file fails, and says why.
            let _ = private_folder(&place.temp);
            let reach = Reach::new(&place, setup)?;
            if place.temp.parent().is_some_and(|system| reach.throughout(system) < Access::Write) {
                place.env.insert("TMPDIR".into(), place.temp.display().to_string());
            }
            linux::confine(&reach)?;
            place.reach = Some(reach);
        }
        Ok(place)
    }

    /// A path as a model or a job gives it, made absolute.
    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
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
        private_folder(&self.temp)?;
        private_folder(&self.scratch).map(|()| &*self.scratch)
    }

    pub fn clear_scratch(&self) {
        let _ = std::fs::remove_dir_all(&self.scratch);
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
    }
}

/// Makes a folder that only this user can enter, or checks that it is one.
fn private_folder(path: &Path) -> io::Result<()> {
    let made = DirBuilder::new().mode(0o700).create(path);
    let cause = match (path.symlink_metadata(), made) {
        (Ok(found), _) if found.is_dir() && found.uid() == rustix::process::geteuid().as_raw() => return Ok(()),
        (Ok(_), _) => "it is not a folder of this user's".into(),
        (_, Err(error)) | (Err(error), _) => error.to_string(),
    };
    Err(io::Error::other(format!("cannot keep temporary files in {}: {cause}; set TMPDIR", path.display())))
}
