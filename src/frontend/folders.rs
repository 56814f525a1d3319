//! nac's folders and environment, as this process finds them.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use etcetera::BaseStrategy;
use nac::session::Sessions;
use nac::{Builder, Runtime};

#[derive(Debug, Clone)]
pub struct Folders {
    /// For sessions and other state.
    pub home: PathBuf,
    /// For `config.yaml`, and the user's own jobs and skills.
    pub config: PathBuf,
    /// Where this process was started, which paths on its command line are relative to.
    pub current: PathBuf,
    /// The workspace: the same, or what `-C` names.
    pub workspace: PathBuf,
}

impl Folders {
    pub fn find(directory: Option<&Path>) -> Result<Self> {
        let current = std::env::current_dir().context("cannot tell the current directory")?;
        let home;
        let config;
        if let Some(folder) = std::env::var_os("NAC_HOME").filter(|folder| !folder.is_empty()) {
            home = current.join(folder);
            config = home.clone();
        } else {
            let user = etcetera::choose_base_strategy().context("cannot find your home folder; set NAC_HOME")?;
            home = user.state_dir().unwrap_or_else(|| user.data_dir()).join("nac");
            config = user.config_dir().join("nac");
        }
        let workspace = directory.unwrap_or(&current);
        let workspace = workspace.canonicalize().with_context(|| format!("cannot work in {}", workspace.display()))?;
        Ok(Self { home, config, current, workspace })
    }

    /// A runtime with these folders and this process's environment, to which more can be added.
    pub fn builder(&self) -> Builder {
        let as_unicode = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        };
        let builder = Runtime::builder().home(&self.home).config(&self.config).workspace(&self.workspace);
        builder.env(std::env::vars_os().filter_map(as_unicode))
    }

    pub fn runtime(&self) -> Result<Runtime, nac::Error> {
        self.builder().build()
    }

    pub fn sessions(&self) -> Sessions {
        Sessions::new(&self.home)
    }
}
