//! Keeping a repository's index in step with a branch that nac moves.

use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::git::{self, RawChange, Repository};
use super::name::Name;

/// Makes `index` follow a change of `HEAD` from `old` to `new`. What is staged for other files stays.
pub fn follow(repository: &Repository, index: &Path, old: Option<&str>, new: Option<&str>) -> io::Result<()> {
    let update = |words: &[&str], input: &[u8]| {
        let mut update = repository.unfiltered(&[&["update-index", "-z"], words].concat());
        update.env("GIT_INDEX_FILE", index);
        git::run(update, input).map(drop)
    };
    let is_sparse = repository.is_set("core.sparsecheckout");
    let mut entries = vec![];
    let mut not_checked_out = vec![];
    for RawChange { name, new_mode, new_id, .. } in repository.changes(None, old, new)? {
        let path = [name.path().as_os_str().as_bytes(), b"\0"].concat();
        entries.extend(format!("{new_mode} {new_id}\t").bytes());
        entries.extend(&path);
        if is_sparse && new_mode != "000000" && !repository.has_file(&name) {
            not_checked_out.extend(path);
        }
    }
    update(&["--replace", "--index-info"], &entries)?;
    if not_checked_out.is_empty() { Ok(()) } else { update(&["--skip-worktree", "--stdin"], &not_checked_out) }
}

/// Whether a move of `HEAD` from `old` to `new` would replace staged content that neither has.
pub fn replaces_staged(repository: &Repository, old: &str, new: &str) -> io::Result<bool> {
    let differing_from = |commit| -> io::Result<Vec<Name>> {
        Ok(git::names(&repository.run(&["diff-index", "--cached", "--name-only", "-z", commit])?).collect())
    };
    let staged = differing_from(old)?;
    if staged.is_empty() {
        return Ok(false);
    }
    let unlike_new = differing_from(new)?;
    let moved = repository.changes(None, Some(old), Some(new))?;
    Ok(moved.iter().any(|change| staged.contains(&change.name) && unlike_new.contains(&change.name)))
}

/// Gives each file that has a conflict the content that it has in `commit`.
pub fn resolve_conflicts(repository: &Repository, commit: &str) -> io::Result<()> {
    let unmerged = repository.run(&["diff-index", "--cached", "--name-only", "--diff-filter=U", "-z", commit])?;
    if !unmerged.is_empty() {
        let words = ["--literal-pathspecs", "reset", "-q", commit, "--pathspec-from-file=-", "--pathspec-file-nul"];
        git::run(repository.unfiltered(&words), &unmerged)?;
    }
    Ok(())
}
