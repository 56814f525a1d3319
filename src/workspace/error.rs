//! What can go wrong with a workspace.

use std::io;
use std::path::PathBuf;

use crate::executor;

/// Why the workspace could not be recorded or changed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The executor could not read or write it.
    #[error(transparent)]
    Executor(#[from] executor::Error),
    /// The keeper of its trees could not, as when the disk is full.
    #[error("cannot keep or land the job's work: {0}. Nothing is lost; fix that, then run `nac resume`")]
    Keeper(String),
    /// Git failed, with this message.
    #[error("git failed: {0}")]
    Git(String),
    /// The session's folder or a worktree could not be written.
    #[error("cannot write in {}: {source}; make room or fix its permissions", folder.display())]
    Store {
        /// Where.
        folder: PathBuf,
        /// The cause.
        source: io::Error,
    },
    /// An earlier release's checkpoints hold something that nac did not write.
    #[error("the checkpoints in {} are damaged; remove that folder to go on without them", .0.display())]
    Damaged(PathBuf),
    /// There is no undo to take back.
    #[error("there is nothing to redo: `nac undo --redo` takes back an earlier `nac undo`")]
    NothingToRedo,
    /// There is no repository to make a worktree of.
    #[error("cannot make a worktree of {}: {why}; commit the project to git, or work without one", directory.display())]
    NoWorktree {
        /// Where the session began.
        directory: PathBuf,
        /// The cause.
        why: String,
    },
    /// Removing a worktree would lose work.
    #[error("the branch {branch}, in {}, has {what}; merge or copy what you need, or drop it with `nac rm --force`", folder.display())]
    Unmerged {
        /// What would be lost.
        what: String,
        /// The session's branch.
        branch: String,
        /// Its worktree.
        folder: PathBuf,
    },
    /// Removing a session would lose this.
    #[error("the session has {0}; take what you need, then use `nac rm --force`")]
    Irreplaceable(String),
}

impl Error {
    /// Whether the caller asked for something that cannot be done, as against a failure.
    pub fn is_refusal(&self) -> bool {
        matches!(self, Self::NothingToRedo | Self::NoWorktree { .. } | Self::Unmerged { .. } | Self::Irreplaceable(_))
    }
}

pub(super) type Result<T> = std::result::Result<T, Error>;
