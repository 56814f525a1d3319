//! The executor's surroundings: its workspace, its commands' environment and its temporary files.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use super::paths::which;
use crate::executor::Error;
use crate::executor::protocol::Setup;

pub struct Place {
    pub workspace: PathBuf,
    pub read_only: bool,
    pub env: BTreeMap<String, String>,
    scratch: PathBuf,
}

impl Place {
    pub fn settle(setup: &Setup, mut env: BTreeMap<String, String>) -> Result<Self, Error> {
        let missing = |error| Error::Lost(format!("cannot use the workspace {}: {error}", setup.workspace.display()));
        let workspace = setup.workspace.canonicalize().map_err(missing)?;
        env.extend(setup.set.clone());
        let scratch = PathBuf::from(format!("/tmp/nac-{:x}", fastrand::u64(..)));
        Ok(Self { workspace, read_only: setup.read_only, env, scratch })
    }
    pub fn confined(&self) -> bool {
        false
    }
    pub fn shell(&self) -> PathBuf {
        which("bash", &self.env).unwrap_or_else(|| "/bin/sh".into())
    }
    pub fn path(&self, path: &str) -> PathBuf {
        self.workspace.join(path)
    }
    pub fn name(&self, path: &Path) -> String {
        path.strip_prefix(&self.workspace).unwrap_or(path).display().to_string()
    }
    pub fn scratch(&self) -> io::Result<&Path> {
        std::fs::create_dir_all(&self.scratch).map(|()| &*self.scratch)
    }
    pub fn clear_scratch(&self) {
        let _ = std::fs::remove_dir_all(&self.scratch);
    }
    pub fn may_write(&self, _real: &Path) -> Result<(), Error> {
        Ok(())
    }
    pub fn advice(&self, _output: &[u8]) -> Option<String> {
        None
    }
    pub fn failure(&self, verb: &str, path: &str, error: &io::Error) -> Error {
        match error.kind() {
            io::ErrorKind::NotFound => Error::Missing(path.into()),
            _ => Error::Failed(format!("cannot {verb} `{path}`: {error}")),
        }
    }
}
