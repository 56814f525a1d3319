//! Moving commits from a tree to the user's repository, and branches in either.

use std::fs;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::Stdio;

use bstr::ByteSlice;

use super::disk::{self, At};
use super::git::{self, Branches, RawChange, Repository};
use super::name::Name;
use super::work::BranchMove;

/// Whether `new` has all of `old`'s history. `objects` is a store with what the repository lacks.
pub fn is_forward(repository: &Repository, objects: &Path, old: &str, new: &str) -> bool {
    let mut check = repository.command(&["merge-base", "--is-ancestor", old, new]);
    check.env("GIT_ALTERNATE_OBJECT_DIRECTORIES", objects);
    git::run(check, &[]).is_ok()
}

/// The files that differ between two commits, or that `new` has if there is no `old`.
pub fn changes(
    repository: &Repository,
    objects: Option<&Path>,
    old: Option<&str>,
    new: &str,
) -> io::Result<Vec<RawChange>> {
    let empty = || git::run(repository.command(&["hash-object", "-t", "tree", "--stdin"]), &[]);
    let old = old.map_or_else(|| empty().map(|id| id.trim().to_str_lossy().into_owned()), |old| Ok(old.into()))?;
    let mut compare = repository.command(&["diff-tree", "-r", "--raw", "-z", "--no-renames", "--no-abbrev", &old, new]);
    if let Some(objects) = objects {
        compare.env("GIT_ALTERNATE_OBJECT_DIRECTORIES", objects);
    }
    Ok(git::raw_changes(&git::run(compare, &[])?))
}

/// Gives the repository `commit` with its history, from the repository's folder in a tree. Git works out each
/// object's id anew, so a forged one replaces nothing.
pub fn import(repository: &Repository, folder: &Path, commit: &str) -> io::Result<()> {
    let mut wanted = format!("{commit}\n");
    for known in repository.branches().values() {
        wanted += &format!("^{known}\n");
    }
    let mut pack = repository.command(&["pack-objects", "--revs", "--stdout", "--quiet"]);
    pack.env("GIT_ALTERNATE_OBJECT_DIRECTORIES", folder.join("objects"));
    let (packed, writer) = io::pipe()?;
    let mut packing = pack.stdin(Stdio::piped()).stdout(writer).stderr(Stdio::null()).spawn()?;
    drop(pack);
    let mut unpack = repository.command(&["unpack-objects", "-q"]);
    let unpacking = unpack.stdin(packed).stdout(Stdio::null()).stderr(Stdio::piped()).spawn()?;
    drop(unpack);
    if let Some(mut input) = packing.stdin.take() {
        let _ = io::Write::write_all(&mut input, wanted.as_bytes());
    }
    let unpacked = unpacking.wait_with_output()?;
    if !packing.wait()?.success() || !unpacked.status.success() {
        return Err(io::Error::other(format!(
            "its commits cannot be copied: {}",
            unpacked.stderr.trim().to_str_lossy()
        )));
    }
    import_large_files(&folder.join("lfs/objects"), &repository.common.join("lfs/objects"))
}

/// Git LFS keeps contents beside the repository's objects, and checks each against its name when it reads it.
fn import_large_files(from: &Path, to: &Path) -> io::Result<()> {
    let mut new = vec![];
    disk::walk(from, &Name::default(), &mut |name, metadata| {
        if metadata.is_file() && !to.join(name.path()).exists() {
            new.push(name.path());
        }
        true
    });
    for path in new {
        let copy = to.join(&path);
        let draft = copy.with_extension("nac");
        fs::create_dir_all(copy.parent().unwrap_or(to)).at(&copy)?;
        disk::remove_all(&draft)?;
        disk::copy_file(&from.join(path), &draft)?;
        fs::rename(&draft, &copy).at(&copy)?;
    }
    Ok(())
}

/// Makes `index` follow a change of `HEAD` from `old` to `new`. What is staged for other files stays.
pub fn follow_in_index(repository: &Repository, index: &Path, old: Option<&str>, new: &str) -> io::Result<()> {
    let mut entries = vec![];
    for RawChange { name, new_mode, new_id, .. } in changes(repository, None, old, new)? {
        entries
            .extend([format!("{new_mode} {new_id}\t").as_bytes(), name.path().as_os_str().as_bytes(), b"\0"].concat());
    }
    let mut update = repository.unfiltered(&["update-index", "-z", "--replace", "--index-info"]);
    update.env("GIT_INDEX_FILE", index);
    git::run(update, &entries)?;
    Ok(())
}

/// Moves a branch of the user's, unless someone else has. It may be done again after a crash. A commit that would be
/// left on no branch is kept under `refs/nac/SESSION`, as is staged content that would be replaced, and the notes
/// that it gives say where.
pub fn apply(repository: &Repository, moved: &BranchMove, session: &str) -> io::Result<Vec<String>> {
    let BranchMove { branch, before, after, .. } = moved;
    let now = repository.branches().remove(branch);
    if now != *before && now != *after {
        return Err(io::Error::other("someone else has moved it"));
    }
    let is_checked_out = git::branch_of(&repository.head()) == Some(branch);
    if is_checked_out_elsewhere(repository, branch) || (is_checked_out && after.is_none()) {
        return Err(io::Error::other("it is checked out"));
    }
    let objects = repository.common.join("objects");
    let is_dropped = |old: &&String| after.as_ref().is_none_or(|new| !is_forward(repository, &objects, old, new));
    let kept = before.as_ref().filter(is_dropped).map(|old| keep(repository, old, session)).transpose()?;
    let mut notes = Vec::from_iter(kept.map(|kept| {
        format!(
            "The branch {branch} was deleted or rewritten. Its old commits are at {kept}, and `nac undo` restores it."
        )
    }));
    if let Some(new) = after.as_ref().filter(|_| is_checked_out) {
        if let Some(old) = before.as_ref().filter(|_| now != *after)
            && replaces_staged(repository, old, new)?
        {
            let staged = repository.run(&["write-tree"])?;
            let kept = keep(repository, &staged.trim().to_str_lossy(), session)?;
            notes.push(format!("The job's commits replace files that you had staged. Those are at {kept}."));
        }
        follow_in_index(repository, &repository.folder.join("index"), before.as_deref(), new)?;
    }
    let reference = format!("refs/heads/{branch}");
    let old = before.as_deref().unwrap_or_default();
    let message = format!("nac session {session}");
    match after {
        _ if now == *after => {}
        Some(new) => drop(repository.run(&["update-ref", "-m", &message, &reference, new, old])?),
        None => drop(repository.run(&["update-ref", "-d", &reference, old])?),
    }
    Ok(notes)
}

/// Whether a move of `HEAD` from `old` to `new` would replace staged content that neither has.
fn replaces_staged(repository: &Repository, old: &str, new: &str) -> io::Result<bool> {
    let differing_from = |commit| -> io::Result<Vec<Name>> {
        Ok(git::names(&repository.run(&["diff-index", "--cached", "--name-only", "-z", commit])?).collect())
    };
    let staged = differing_from(old)?;
    if staged.is_empty() {
        return Ok(false);
    }
    let unlike_new = differing_from(new)?;
    let moved = changes(repository, None, Some(old), new)?;
    Ok(moved.iter().any(|change| staged.contains(&change.name) && unlike_new.contains(&change.name)))
}

/// Saves `commit` from git's clean-up, and gives the name under which it did.
pub fn keep(repository: &Repository, commit: &str, session: &str) -> io::Result<String> {
    let name = format!("refs/nac/{session}/{}", &commit[..12]);
    repository.run(&["update-ref", &name, commit])?;
    Ok(name)
}

fn is_checked_out_elsewhere(repository: &Repository, branch: &str) -> bool {
    let worktrees = repository.common.join("worktrees");
    let linked = disk::list(&worktrees).map(|(name, _)| worktrees.join(name));
    let mut others = linked.chain([repository.common.clone()]).filter(|folder| *folder != repository.folder);
    others.any(|folder| git::branch_of(&fs::read_to_string(folder.join("HEAD")).unwrap_or_default()) == Some(branch))
}

/// Gives the repository's `folder` in a new tree these `branches` and this `head`, in place of the user's.
pub fn show(repository: &Repository, folder: &Path, branches: &Branches, head: &str) -> io::Result<()> {
    let original = repository.branches();
    for (branch, commit) in branches.iter().filter(|(branch, commit)| original.get(*branch) != Some(commit)) {
        write(&folder.join("refs/heads").join(branch), &format!("{commit}\n"))?;
    }
    if head != repository.head() {
        write(&folder.join("HEAD"), head)?;
    }
    let old = git::commit_of(&repository.head(), &original);
    let Some(new) = git::commit_of(head, branches).filter(|new| Some(new) != old.as_ref()) else { return Ok(()) };
    let index = folder.join("index");
    disk::remove_all(&index)?;
    if repository.folder.join("index").exists() {
        disk::copy_file(&repository.folder.join("index"), &index)?;
    }
    follow_in_index(repository, &index, old.as_deref(), &new)
}

fn write(path: &Path, content: &str) -> io::Result<()> {
    disk::remove_all(path)?;
    fs::create_dir_all(path.parent().unwrap_or(path)).and_then(|()| fs::write(path, content)).at(path)
}
