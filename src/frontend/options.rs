//! The options from which a frontend builds its runtime.

use std::path::PathBuf;

use nac::Runtime;
use serde::{Deserialize, Serialize};

use super::Folders;

/// How to run a job, whichever it is.
#[derive(Debug, Clone, Default, clap::Args, Serialize, Deserialize)]
pub struct Options {
    /// The model for every role, as PROVIDER/NAME [env: NAC_MODEL]
    #[arg(long, short)]
    pub model: Option<String>,
    /// The model server's address [env: NAC_BASE_URL]
    #[arg(long, value_name = "URL")]
    pub base_url: Option<String>,
    /// Write every reply to FILE, for --model replay/FILE
    #[arg(long, value_name = "FILE")]
    pub record: Option<PathBuf>,
    /// Let commands do whatever you can
    #[arg(long)]
    pub no_sandbox: bool,
}

impl Options {
    /// With `NAC_MODEL` and `NAC_BASE_URL` in place of flags that were not given.
    pub fn or_environment(self) -> Self {
        let variable = |name| std::env::var(name).ok().filter(|value| !value.trim().is_empty());
        let model = self.model.or(variable("NAC_MODEL"));
        let base_url = self.base_url.or(variable("NAC_BASE_URL"));
        Self { model, base_url, ..self }
    }

    pub fn runtime(&self, folders: &Folders) -> Result<Runtime, nac::Error> {
        let mut builder = folders.builder();
        if let Some(model) = &self.model {
            builder = builder.model(resolve_replay_path(model, folders));
        }
        if let Some(url) = &self.base_url {
            builder = builder.base_url(url);
        }
        if let Some(file) = &self.record {
            builder = builder.record(folders.current.join(file));
        }
        if self.no_sandbox {
            builder = builder.sandbox(false);
        }
        builder.build()
    }
}

/// The library looks for a replay file in the workspace, but the user typed its path in the current directory.
fn resolve_replay_path(model: &str, folders: &Folders) -> String {
    if let Some(file) = model.strip_prefix("replay/") {
        let file = folders.current.join(file);
        if folders.current != folders.workspace && file.exists() {
            return format!("replay/{}", file.display());
        }
    }
    model.into()
}
