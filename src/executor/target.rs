//! Where an executor runs. A target only says how to start one.

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde::{Deserialize, Serialize};

use super::protocol::{ARGUMENT, Setup};
use super::{Launcher, Program, remote, server};

/// Where an executor runs. It is read from an entry under `targets:` in the user's config.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Written", into = "Written")]
pub enum Target {
    /// This machine.
    #[default]
    Local,
    /// A Slurm job, on a node that shares this machine's files.
    Slurm(Slurm),
    /// Another machine, with a workspace of its own.
    Ssh(Ssh),
    /// A container in which the workspace is mounted.
    Container(Container),
    /// Wherever a command leads, such as `kubectl exec -i POD --`.
    Command {
        /// The program and its arguments. It must run the words that follow them, and pass its input and output on.
        words: Vec<String>,
        /// The workspace there.
        workspace: PathBuf,
    },
}

/// How to ask Slurm for a worker's allocation.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Slurm {
    /// Options for `srun`.
    pub args: Vec<String>,
}

/// How to reach another machine.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Ssh {
    /// The destination, as `ssh` takes it.
    pub host: String,
    /// The workspace there.
    pub workspace: PathBuf,
    /// Options for `ssh`.
    #[serde(default)]
    pub args: Vec<String>,
}

/// How to start a worker's container.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Container {
    /// The image.
    pub image: String,
    /// What runs it.
    #[serde(default)]
    pub engine: Engine,
    /// Options for the engine's `run`.
    #[serde(default)]
    pub args: Vec<String>,
}

/// A program that runs containers.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Engine {
    /// Podman.
    #[default]
    Podman,
    /// Docker.
    Docker,
}

impl Engine {
    pub(super) fn program(self) -> &'static str {
        match self {
            Self::Podman => "podman",
            Self::Docker => "docker",
        }
    }
}

/// A target as the config has it.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Written {
    slurm: Option<Slurm>,
    ssh: Option<Ssh>,
    container: Option<Container>,
    command: Option<Vec<String>>,
    workspace: Option<PathBuf>,
}

impl TryFrom<Written> for Target {
    type Error = &'static str;

    fn try_from(Written { slurm, ssh, container, command, workspace }: Written) -> Result<Self, Self::Error> {
        let command = match (command, workspace) {
            (Some(words), _) if words.is_empty() => return Err("`command` is empty; list a program and its arguments"),
            (Some(words), Some(workspace)) => Some(Self::Command { words, workspace }),
            (Some(_), None) => return Err("`command` needs a `workspace` beside it: the folder to work in there"),
            (None, Some(_)) => return Err("`workspace` goes beside `command`, or inside `ssh`"),
            (None, None) => None,
        };
        let kinds = [slurm.map(Self::Slurm), ssh.map(Self::Ssh), container.map(Self::Container), command];
        match <[Self; 1]>::try_from(kinds.into_iter().flatten().collect::<Vec<_>>()) {
            Ok([target]) if target.workspace().is_none_or(Path::is_absolute) => Ok(target),
            Ok(_) => Err("`workspace` must be an absolute path, such as /srv/project"),
            Err(_) => Err("a target needs exactly one of `slurm`, `ssh`, `container` and `command`, as in `slurm: {}`"),
        }
    }
}

impl From<Target> for Written {
    fn from(target: Target) -> Self {
        let none = Self::default();
        match target {
            Target::Local => none,
            Target::Slurm(slurm) => Self { slurm: Some(slurm), ..none },
            Target::Ssh(ssh) => Self { ssh: Some(ssh), ..none },
            Target::Container(container) => Self { container: Some(container), ..none },
            Target::Command { words, workspace } => Self { command: Some(words), workspace: Some(workspace), ..none },
        }
    }
}

/// How to start one executor.
pub(super) struct Start {
    /// Leads to an executor on its standard input and output. If its standard error is piped, the end of that
    /// explains a failure.
    pub command: Command,
    /// The first thing that the executor is told.
    pub setup: Setup,
}

impl Target {
    /// Whether it is this machine, which no entry in a config stands for.
    pub fn is_local(&self) -> bool {
        *self == Self::Local
    }

    /// Its own workspace, unless it works in this machine's.
    pub fn workspace(&self) -> Option<&Path> {
        match self {
            Self::Local | Self::Slurm(_) | Self::Container(_) => None,
            Self::Ssh(Ssh { workspace, .. }) | Self::Command { workspace, .. } => Some(workspace),
        }
    }

    /// How to start an executor for `launcher`. The label names it to people. This may block.
    pub(super) fn start(&self, launcher: &Launcher, label: &str) -> Start {
        if let Some(start) = remote::start(launcher, label) {
            return start;
        }
        let (program, stderr) = match launcher.program() {
            Program::Binary(path) => (path.as_path(), Stdio::piped()),
            // This very build has nothing to complain of, so it is not worth a descriptor.
            _ => (server::own_binary(), Stdio::null()),
        };
        let mut command = Command::new(program);
        // The environment travels in the setup. `LD_*` must not load a worker's files before confinement.
        command.arg0("nac").arg(ARGUMENT).env_clear().stderr(stderr);
        Start { command, setup: launcher.setup() }
    }
}
