//! Why a run could not begin. Once it has begun, every ending is an [`Outcome`](crate::Outcome).

use std::path::PathBuf;

use crate::problem::Problem;
use crate::tools::mcp;
use crate::{executor, providers, session, workspace};

/// Why the runtime could not do as it was asked.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A job, script, prompt or config has a mistake.
    #[error(transparent)]
    Problem(#[from] Problem),
    /// A model cannot be had as it was asked for.
    #[error(transparent)]
    Model(#[from] providers::Error),
    /// The builder was not given this folder.
    #[error("the runtime has no {0}; call `.{0}(folder)` on its builder")]
    Unset(&'static str),
    /// A folder cannot be used.
    #[error("cannot use {} as the {role}: {cause}", path.display())]
    Folder {
        /// What it was to be.
        role: &'static str,
        /// Which.
        path: PathBuf,
        /// Why not.
        cause: std::io::Error,
    },
    /// A session cannot be found, read or written.
    #[error(transparent)]
    Session(#[from] session::Error),
    /// An executor cannot be started or confined.
    #[error(transparent)]
    Executor(#[from] executor::Error),
    /// Trees or a worktree cannot be used.
    #[error(transparent)]
    Workspace(#[from] workspace::Error),
    /// An MCP server cannot be started.
    #[error(transparent)]
    Mcp(#[from] mcp::Error),
    /// The run has ended, so its job cannot be reloaded.
    #[error("the run has ended; resume the session with the new job")]
    Ended,
}

impl Error {
    /// The exit status that `nac` gives for it: 2 if the caller asked for something wrong, else 4.
    pub fn exit_code(&self) -> u8 {
        match self {
            Self::Session(error) => error.exit_code(),
            Self::Workspace(error) if error.is_refusal() => 2,
            Self::Executor(_) | Self::Workspace(_) | Self::Mcp(_) => 4,
            _ => 2,
        }
    }
}
