//! A job's `sandbox` setting. Sessions store it, so its serde form is part of the journal's format.

use serde::{Deserialize, Serialize};

/// What commands and scripts may reach beyond the defaults.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Sandbox {
    /// Whether commands may use the network.
    pub network: bool,
    /// Whether they may also reach link-local addresses, such as a cloud's metadata service.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub link_local: bool,
    /// More paths to write. `~` is the home folder where the command runs; others are relative to the workspace.
    pub write: Vec<String>,
    /// Hidden paths that may be read after all.
    pub read: Vec<String>,
    /// Secret-looking variables that are passed on after all.
    pub env: Vec<String>,
    /// The hosts that `nac.http` may reach.
    pub http: Vec<String>,
}

impl Default for Sandbox {
    fn default() -> Self {
        Self { network: true, link_local: false, write: vec![], read: vec![], env: vec![], http: vec![] }
    }
}

impl Sandbox {
    /// The lists, by key.
    pub fn lists(&self) -> [(&'static str, &[String]); 4] {
        [("write", &self.write), ("read", &self.read), ("env", &self.env), ("http", &self.http)]
    }
}
