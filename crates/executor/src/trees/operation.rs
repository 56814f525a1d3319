//! A merge, a rebase or the like that the user has begun and not finished.

use std::io;

use super::git::{self, Repository};
use super::index;

/// The files and folders in which git keeps the state of one.
pub const STATE: [&str; 8] = [
    "MERGE_HEAD",
    "MERGE_MSG",
    "MERGE_MODE",
    "CHERRY_PICK_HEAD",
    "REVERT_HEAD",
    "rebase-merge",
    "rebase-apply",
    "sequencer",
];

/// The branch that is being rebased.
pub fn rebased_branch(repository: &Repository) -> Option<String> {
    let name = repository.read("rebase-merge/head-name").or_else(|| repository.read("rebase-apply/head-name"))?;
    name.trim().strip_prefix("refs/heads/").map(String::from)
}

/// Ends a rebase of `branch`, which has been moved to its result. It may be done again after a crash.
pub fn end_rebase(repository: &Repository, branch: &str) -> io::Result<()> {
    if rebased_branch(repository).as_deref() != Some(branch) {
        return Ok(());
    }
    repository.run(&["symbolic-ref", "HEAD", &format!("refs/heads/{branch}")])?;
    repository.run(&["update-ref", "-d", "REBASE_HEAD"])?;
    repository.run(&["rebase", "--quit"]).map(drop)
}

/// Makes way for a move of `branch` to `new`, if that completes a merge or a rebase. Any other operation on that branch
/// is an error.
pub fn make_way(repository: &Repository, branch: &str, new: Option<&str>) -> io::Result<()> {
    let under_way = |what: &str| Err(io::Error::other(format!("a {what} of it is under way in the checkout")));
    if rebased_branch(repository).as_deref() == Some(branch) {
        let reached = repository.head().trim().to_owned();
        let Some(new) = new.filter(|new| repository.is_forward(None, &reached, new)) else {
            return under_way("rebase");
        };
        index::resolve_conflicts(repository, new)?;
        return index::follow(repository, &repository.folder.join("index"), Some(&reached), Some(new));
    }
    if git::branch_of(&repository.head()) != Some(branch) {
        return Ok(());
    }
    if repository.read("CHERRY_PICK_HEAD").or(repository.read("REVERT_HEAD")).is_some() {
        return under_way("cherry-pick or revert");
    }
    let Some(merged) = repository.read("MERGE_HEAD") else { return Ok(()) };
    let completes = |new: &&str| merged.lines().all(|head| repository.is_forward(None, head, new));
    let Some(new) = new.filter(completes) else { return under_way("merge") };
    index::resolve_conflicts(repository, new)?;
    repository.run(&["merge", "--quit"]).map(drop)
}
