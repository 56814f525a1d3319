//! The user's checkout and the workers' private trees: landing, the diff and undo.
//!
//! All of it is done by a keeper, which runs where the files are; see `nac_executor::trees`. This module asks it.

mod changes;
mod error;
mod keeper;
mod migration;
mod tree;
mod worktree;

pub(crate) use nac_executor::trees::{
    Contents, Delivery, Fate, OutsideChange, Owner as TreeOwner, Purpose, Review, Way, git_version,
};
pub use nac_executor::trees::{FileDiff, Undo};

pub(crate) use self::changes::file_changes;
pub use self::changes::{Diff, DiffOptions, Undone};
pub use self::error::Error;
pub use self::keeper::Trees;
pub(crate) use self::keeper::Workspace;
pub(crate) use self::tree::Tree;
pub(crate) use self::worktree::{WorkFolder, Worktree};
