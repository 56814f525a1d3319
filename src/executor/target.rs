//! Where an executor runs. A target only says how to start one.

use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::protocol::{ARGUMENT, Setup};
use super::{Error, Launcher, Program, server};

/// Where an executor runs.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Target {
    /// This machine.
    #[default]
    Local,
}

/// How to start one executor.
pub(super) struct Start {
    /// Leads to an executor on its standard input and output. If its standard error is piped, the end of that
    /// explains a failure.
    pub command: Command,
    /// The first thing that the executor is told.
    pub setup: Setup,
    /// How long it may take to answer.
    pub patience: Duration,
}

impl Target {
    /// How to start an executor for `launcher`. The label names it to people. This may block.
    pub(super) fn start(&self, launcher: &Launcher, _label: &str) -> Result<Start, Error> {
        match self {
            Self::Local => {
                let (program, stderr) = match launcher.program() {
                    Program::Binary(path) => (path.as_path(), Stdio::piped()),
                    // This very build has nothing to complain of, so it is not worth a descriptor.
                    _ => (server::own_binary(), Stdio::null()),
                };
                let mut command = Command::new(program);
                // The environment travels in the setup. `LD_*` must not load a worker's files before confinement.
                command.arg0("nac").arg(ARGUMENT).env_clear().stderr(stderr);
                Ok(Start { command, setup: launcher.setup(), patience: Duration::from_secs(120) })
            }
        }
    }
}
