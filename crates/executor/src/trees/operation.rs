//! A merge, a rebase or the like that the user has begun and not finished.

use std::fs;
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

/// Makes way for a move of `branch` to `new`. A merge that `new` completes is ended, and any other operation on that
/// branch is an error.
pub fn make_way(repository: &Repository, branch: &str, new: Option<&str>) -> io::Result<()> {
    let read = |file: &str| fs::read_to_string(repository.folder.join(file)).ok();
    let under_way = |what: &str| Err(io::Error::other(format!("a {what} of it is under way in the checkout")));
    let mut rebased = ["rebase-merge/head-name", "rebase-apply/head-name"].into_iter().filter_map(read);
    if rebased.any(|name| name.trim().strip_prefix("refs/heads/") == Some(branch)) {
        return under_way("rebase");
    }
    if git::branch_of(&repository.head()) != Some(branch) {
        return Ok(());
    }
    if read("CHERRY_PICK_HEAD").or(read("REVERT_HEAD")).is_some() {
        return under_way("cherry-pick or revert");
    }
    let Some(merged) = read("MERGE_HEAD") else { return Ok(()) };
    let completes = |new: &&str| merged.lines().all(|head| repository.is_forward(None, head, new));
    let Some(new) = new.filter(completes) else { return under_way("merge") };
    index::resolve_conflicts(repository, new)?;
    repository.run(&["merge", "--quit"]).map(drop)
}
