//! Moving commits from a tree to the user's repository, and branches in either.

use std::fs;
use std::io;

use std::path::Path;
use std::process::Stdio;

use bstr::ByteSlice;

use super::disk::{self, At};
use super::git::{self, Branches, Repository};
use super::name::Name;
use super::work::{Author, BranchMove};
use super::{index, operation};

/// Gives the repository `commit` with its history, from the repository's folder in a tree. Git works out each
/// object's id anew, so a forged one replaces nothing.
pub fn import(repository: &Repository, folder: &Path, commit: &str) -> io::Result<()> {
    let known = repository.run(&["for-each-ref", "--format=^%(objectname)"])?;
    let wanted = [commit.as_bytes(), b"\n", &known].concat();
    let words = ["pack-objects", "--revs", "--stdout", "--quiet", "--missing=allow-promisor"];
    let mut pack = repository.borrowing(Some(&folder.join("objects")), &words);
    let (packed, writer) = io::pipe()?;
    let mut packing = pack.stdin(Stdio::piped()).stdout(writer).stderr(Stdio::piped()).spawn()?;
    drop(pack);
    let mut unpack = repository.command(&["unpack-objects", "-q"]);
    let unpacking = unpack.stdin(packed).stdout(Stdio::null()).stderr(Stdio::piped()).spawn()?;
    drop(unpack);
    if let Some(mut input) = packing.stdin.take() {
        let _ = io::Write::write_all(&mut input, &wanted);
    }
    let unpacked = unpacking.wait_with_output()?;
    if let Some(failed) = [packing.wait_with_output()?, unpacked].iter().find(|output| !output.status.success()) {
        return Err(io::Error::other(failed.stderr.trim().to_str_lossy().into_owned()));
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

/// Moves a branch of the user's, unless someone else has. It may be done again after a crash. A commit that would be
/// left on no branch is kept under `refs/nac/SESSION`, as is staged content that would be replaced, and the notes
/// that it gives say where.
pub fn apply(repository: &Repository, moved: &BranchMove, by: Author, session: &str) -> io::Result<Vec<String>> {
    let BranchMove { branch, before, after, .. } = moved;
    let now = repository.branches().remove(branch);
    if now != *before && now != *after {
        return Err(io::Error::other("someone else has moved it"));
    }
    let is_checked_out = git::branch_of(&repository.head()) == Some(branch);
    // Only an undo may take a repository back to before its first commit.
    let is_deleted = after.is_none() && matches!(by, Author::Job(_));
    if is_checked_out_elsewhere(repository, branch) || (is_checked_out && is_deleted) {
        return Err(io::Error::other("it is checked out"));
    }
    if now != *after {
        operation::make_way(repository, branch, after.as_deref())?;
    }
    let is_dropped = |old: &&String| after.as_ref().is_none_or(|new| !repository.is_forward(None, old, new));
    let kept = before.as_ref().filter(is_dropped).map(|old| keep(repository, old, session)).transpose()?;
    let mut notes = Vec::from_iter(kept.map(|kept| {
        format!(
            "The branch {branch} was deleted or rewritten. Its old commits are at {kept}, and `nac undo` restores it."
        )
    }));
    if is_checked_out {
        if let Some((old, new)) = before.as_ref().zip(after.as_ref()).filter(|_| now != *after)
            && index::replaces_staged(repository, old, new)?
        {
            let staged = repository.run(&["write-tree"])?;
            let kept = keep(repository, &staged.trim().to_str_lossy(), session)?;
            notes.push(format!("The job's commits replace files that you had staged. Those are at {kept}."));
        }
        index::follow(repository, &repository.folder.join("index"), before.as_deref(), after.as_deref())?;
    }
    let reference = format!("refs/heads/{branch}");
    let old = before.as_deref().unwrap_or_default();
    let message = format!("nac session {session}");
    match after {
        _ if now == *after => {}
        Some(new) => drop(repository.run(&["update-ref", "-m", &message, &reference, new, old])?),
        None => drop(repository.run(&["update-ref", "-d", &reference, old])?),
    }
    operation::end_rebase(repository, branch)?;
    Ok(notes)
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
    index::follow(repository, &index, old.as_deref(), Some(&new))
}

fn write(path: &Path, content: &str) -> io::Result<()> {
    disk::remove_all(path)?;
    fs::create_dir_all(path.parent().unwrap_or(path)).and_then(|()| fs::write(path, content)).at(path)
}
