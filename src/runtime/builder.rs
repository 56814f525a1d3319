//! What a runtime is told by its caller.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Config, Error, Inner, Runtime};
use crate::executor::Program;
use crate::model::Model;
use crate::plugin::{Check, Hook, Plugins, Tool};

/// Describes a [`Runtime`]. It needs a [`home`](Self::home) and a [`workspace`](Self::workspace).
#[derive(Clone, Default)]
pub struct Builder(BuilderSettings);

#[derive(Clone)]
pub(super) struct BuilderSettings {
    pub home: PathBuf,
    pub workspace: PathBuf,
    pub config: Option<PathBuf>,
    pub env: BTreeMap<String, String>,
    pub keys: BTreeMap<String, String>,
    pub model: Option<String>,
    pub base_url: Option<String>,
    pub models: Vec<Arc<dyn Model>>,
    pub plugins: Plugins,
    pub program: Program,
    pub sandbox: Option<bool>,
    pub record: Option<PathBuf>,
}

impl Default for BuilderSettings {
    fn default() -> Self {
        let (home, workspace, config, env, keys, model, base_url, models, plugins, sandbox, record) =
            Default::default();
        let program = Program::Itself;
        Self { home, workspace, config, env, keys, model, base_url, models, plugins, program, sandbox, record }
    }
}

impl Builder {
    /// The folder for sessions and other state. Workers cannot see into it.
    pub fn home(mut self, folder: impl Into<PathBuf>) -> Self {
        self.0.home = folder.into();
        self
    }

    /// The folder in which jobs are carried out.
    pub fn workspace(mut self, folder: impl Into<PathBuf>) -> Self {
        self.0.workspace = folder.into();
        self
    }

    /// The user's folder, with any `config.yaml`, `AGENTS.md`, `skills/` and `jobs/`.
    pub fn config(mut self, folder: impl Into<PathBuf>) -> Self {
        self.0.config = Some(folder.into());
        self
    }

    /// The environment, usually `std::env::vars()`. Providers find their keys in it; commands get it without them.
    pub fn env(mut self, variables: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>) -> Self {
        self.0.env.extend(variables.into_iter().map(|(name, value)| (name.into(), value.into())));
        self
    }

    /// The key for a provider such as `anthropic`, in place of any in the environment.
    pub fn key(mut self, provider: impl Into<String>, key: impl Into<String>) -> Self {
        self.0.keys.insert(provider.into(), key.into());
        self
    }

    /// The model for every role, as `PROVIDER/NAME`, whatever a job says.
    pub fn model(mut self, name: impl Into<String>) -> Self {
        self.0.model = Some(name.into());
        self
    }

    /// A server address in place of the provider's own.
    pub fn base_url(mut self, url: impl Into<String>) -> Self {
        self.0.base_url = Some(url.into());
        self
    }

    /// Adds a model that jobs can use by its name. The first one added serves jobs that name none.
    pub fn custom_model(mut self, model: impl Model + 'static) -> Self {
        self.0.models.push(Arc::new(model));
        self
    }

    /// Adds a tool for workers.
    pub fn tool(mut self, tool: impl Tool + 'static) -> Self {
        self.0.plugins.tools.push(Arc::new(tool));
        self
    }

    /// Adds a hook. It runs before those of a job's scripts.
    pub fn hook(mut self, hook: impl Hook + 'static) -> Self {
        self.0.plugins.hooks.push(Arc::new(hook));
        self
    }

    /// Adds a check that criteria can name.
    pub fn check(mut self, name: impl Into<String>, check: impl Check + 'static) -> Self {
        self.0.plugins.checks.insert(name.into(), Arc::new(check));
        self
    }

    /// The program that serves as the executor; by default the running one.
    pub fn executor(mut self, program: Program) -> Self {
        self.0.program = program;
        self
    }

    /// Whether commands are confined. By default they are; a resumed session keeps what it had.
    pub fn sandbox(mut self, confine: bool) -> Self {
        self.0.sandbox = Some(confine);
        self
    }

    /// Writes every reply to `file`, for the model `replay/FILE`.
    pub fn record(mut self, file: impl Into<PathBuf>) -> Self {
        self.0.record = Some(file.into());
        self
    }

    /// Reads the user's config and checks the folders. It writes nothing.
    pub fn build(self) -> Result<Runtime, Error> {
        let mut given = self.0;
        given.workspace = folder("workspace", &given.workspace, |path| path.join(".").canonicalize())?;
        given.home = folder("home", &given.home, |path| path.canonicalize().or_else(|_| std::path::absolute(path)))?;
        let config = given.config.as_deref().map(Config::read).transpose()?.unwrap_or_default();
        Ok(Runtime(Arc::new(Inner { given, config })))
    }
}

fn folder(role: &'static str, path: &Path, find: fn(&Path) -> std::io::Result<PathBuf>) -> Result<PathBuf, Error> {
    if path.as_os_str().is_empty() {
        return Err(Error::Unset(role));
    }
    find(path).map_err(|cause| Error::Folder { role, path: path.into(), cause })
}
