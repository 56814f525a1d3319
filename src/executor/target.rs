//! Where an executor runs.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

/// Where an executor runs. It is read from an entry under `targets:` in the user's config.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "TargetEntry", into = "TargetEntry")]
#[non_exhaustive]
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
    pub engine: ContainerEngine,
    /// Options for the engine's `run`.
    #[serde(default)]
    pub args: Vec<String>,
}

/// A program that runs containers.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ContainerEngine {
    /// Podman.
    #[default]
    Podman,
    /// Docker.
    Docker,
}

impl ContainerEngine {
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
struct TargetEntry {
    slurm: Option<Slurm>,
    ssh: Option<Ssh>,
    container: Option<Container>,
    command: Option<Vec<String>>,
    workspace: Option<PathBuf>,
}

impl TryFrom<TargetEntry> for Target {
    type Error = &'static str;

    fn try_from(TargetEntry { slurm, ssh, container, command, workspace }: TargetEntry) -> Result<Self, Self::Error> {
        let command = match (command, workspace) {
            (Some(words), _) if words.is_empty() => return Err("`command` is empty; list a program and its arguments"),
            (Some(words), Some(workspace)) => Some(Self::Command { words, workspace }),
            (Some(_), None) => return Err("`command` needs a `workspace` beside it: the folder to work in there"),
            (None, Some(_)) => return Err("`workspace` goes beside `command`, or inside `ssh`"),
            (None, None) => None,
        };
        let kinds = [slurm.map(Self::Slurm), ssh.map(Self::Ssh), container.map(Self::Container), command];
        let given: Vec<_> = kinds.into_iter().flatten().collect();
        let Ok([target]) = <[Self; 1]>::try_from(given) else {
            return Err("a target needs exactly one of `slurm`, `ssh`, `container` and `command`, as in `slurm: {}`");
        };
        if target.workspace().is_some_and(Path::is_relative) {
            return Err("`workspace` must be an absolute path, such as /srv/project");
        }
        Ok(target)
    }
}

impl From<Target> for TargetEntry {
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
}
