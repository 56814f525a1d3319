//! What an executor may reach, as its owner states it.

use std::collections::BTreeMap;
use std::path::PathBuf;

use nac_executor::Sandbox;

use crate::secrets::{REDACTED, Secrets, looks_secret};

/// What an executor may reach. `~`, temporary folders and caches are resolved where it runs.
#[derive(Clone, Default)]
pub struct Policy {
    /// Where commands start, and what relative paths are relative to.
    pub workspace: PathBuf,
    /// Whether the kernel holds commands to this policy. The file tools' own refusals hold either way.
    pub confine: bool,
    /// Whether nothing may change the workspace.
    pub read_only: bool,
    /// What the job allows beyond the defaults.
    pub sandbox: Sandbox,
    /// nac's state and config, which can be neither read nor written.
    pub hidden: Vec<PathBuf>,
    /// Folders that can be read even beneath a hidden one, such as skills.
    pub readable: Vec<PathBuf>,
    /// Paths that file tools refuse to write, as lists in gitignore syntax.
    pub protect: Vec<Vec<String>>,
    /// The job's inputs, which file tools refuse to write, as they do `.nac/`.
    pub frozen: Vec<PathBuf>,
    /// The caller's whole environment. Commands get it without its secrets.
    pub env: BTreeMap<String, String>,
    /// Variables that are secret whatever they look like: the providers' keys.
    pub withheld: Vec<String>,
    /// Variables that commands always get.
    pub set: BTreeMap<String, String>,
    /// Known secret values, so that cutting output never leaves half of one.
    pub secrets: Secrets,
}

impl Policy {
    /// The caller's environment without its secrets, under whatever name they stand.
    pub(super) fn public_env(&self) -> BTreeMap<String, String> {
        let secret = |name: &String, value: &str| {
            self.withheld.contains(name) || looks_secret(name, value) || self.secrets.redact(value.trim()) == REDACTED
        };
        self.env.clone().into_iter().filter(|(name, value)| !secret(name, value)).collect()
    }

    /// The value of a variable as commands on this machine see it.
    pub fn variable(&self, name: &str) -> Option<String> {
        self.granted_env().remove(name).or_else(|| self.public_env().remove(name))
    }

    /// What commands get wherever they run: `set`, and the variables that the job names.
    pub(super) fn granted_env(&self) -> BTreeMap<String, String> {
        let named = self.sandbox.env.iter().filter_map(|name| self.env.get_key_value(name));
        named.chain(&self.set).map(|(name, value)| (name.clone(), value.clone())).collect()
    }
}

impl std::fmt::Debug for Policy {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        // The environment holds keys.
        out.debug_struct("Policy").field("workspace", &self.workspace).finish_non_exhaustive()
    }
}
