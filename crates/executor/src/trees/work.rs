//! What a tree has changed, and what the checkout was given, as plain data.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::name::Name;
use super::objects::Version;

/// Whom a tree works for.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Owner {
    /// `None` for the run itself: a criterion or a hook.
    pub dispatch: Option<u64>,
    pub thread: String,
    pub batch: u32,
    /// The command that must pass before the work lands.
    pub check: Option<String>,
}

/// One file's change. `None` is no file. If both sides are equal, it was only touched.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Edit {
    pub name: Name,
    pub before: Option<Version>,
    pub after: Option<Version>,
    /// Whether git ignores it. Its content is then never shown.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub ignored: bool,
    /// The time that an ignored file is given. It may be a build's output, and must not pass for that of later sources.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub modified: Option<SystemTime>,
}

/// A change in a build cache. It lands as it is, and is neither merged nor undone.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Output {
    pub name: Name,
    pub exists: bool,
}

/// A branch that was made, moved or deleted.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct BranchMove {
    /// The repository's own folder, such as `.git`.
    pub repository: Name,
    pub branch: String,
    pub before: Option<String>,
    pub after: Option<String>,
}

/// All that one tree has changed.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Work {
    /// Unique among all that a keeper names. Its outputs wait in a folder of this name.
    pub id: u64,
    pub owner: Owner,
    /// In the order of their names.
    pub edits: Vec<Edit>,
    /// They are many, and of use only until they reach the checkout, so the ledger does not hold them.
    #[serde(skip)]
    pub outputs: Vec<Output>,
    /// The build caches that it has changed, each with how many files.
    pub caches: Vec<(Name, usize)>,
    pub branches: Vec<BranchMove>,
    /// The content of the tree's `.git/HEAD`, if that was changed.
    pub head: Option<String>,
    /// The commits at which it left a repository on no branch, by repository.
    pub detached: Vec<(Name, String)>,
    /// The files that git could not bring back, and that it deletes or replaces.
    pub losses: Vec<Name>,
}

impl Work {
    pub fn is_empty(&self) -> bool {
        self.edits.is_empty() && self.caches.is_empty() && self.branches.is_empty()
    }

    pub fn edit(&self, name: &Name) -> Option<&Edit> {
        self.edits.binary_search_by(|edit| edit.name.cmp(name)).ok().map(|index| &self.edits[index])
    }
}

/// Why the checkout was changed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Author {
    /// It was brought up to date after this batch.
    Job(u32),
    /// An undo, known by the number of checkpoints before it.
    Undo(usize),
    /// The taking back of that undo.
    Redo(usize),
}

/// One change of the checkout. Each `before` is what was really there.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Checkpoint {
    pub by: Author,
    /// In the order of their names.
    pub edits: Vec<Edit>,
    pub branches: Vec<BranchMove>,
}
