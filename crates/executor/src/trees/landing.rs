//! Merging a tree's work onto what has landed since the tree began.

use std::fs;
use std::io;

use super::disk::{self, At};
use super::git::Repository;
use super::ledger::{Ledger, outputs_file, staged_path};
use super::merge::{Merged, has_markers, merge};
use super::name::Name;
use super::objects::{Kind, is_file};
use super::project::Project;
use super::tree::Tree;
use super::work::{Edit, Work};
use super::{branches, writer};

pub struct Landing {
    /// The work without what conflicts.
    pub work: Work,
    pub conflicts: Vec<Name>,
    /// What the orchestrator should know.
    pub notes: Vec<String>,
}

/// `work`, as it would land now.
pub fn merged(project: &Project, ledger: &Ledger, tree: &Tree, work: &Work) -> io::Result<Landing> {
    let objects = &project.objects;
    let since = tree.landings.end..ledger.landed.len();
    let mut landing = Landing { work: Work { edits: vec![], ..work.clone() }, conflicts: vec![], notes: vec![] };
    for edit in &work.edits {
        let current = ledger.landed_edit(&since, &edit.name).map(|landed| &landed.after);
        let merged = match current {
            Some(current) => merge(objects, edit.before.as_ref(), edit.after.as_ref(), current.as_ref())?,
            None => Merged::Clean(edit.after.clone()),
        };
        let is_now_file = |folder: Name| {
            work.edit(&folder).is_none()
                && ledger.landed_edit(&since, &folder).is_some_and(|it| is_file(it.after.as_ref()))
        };
        let replaces_folder =
            is_file(edit.after.as_ref()) && edit.before.as_ref().is_some_and(|it| it.kind == Kind::Folder);
        let mut beneath = ledger.pending.range(edit.name.descendants());
        let is_blocked = (edit.after.is_some() && edit.name.folders().any(is_now_file))
            || (replaces_folder && beneath.any(|(name, landed)| landed.exists() && work.edit(name).is_none()));
        let is_unresolved = match edit.after.as_ref().filter(|_| tree.conflicts.contains(&edit.name)) {
            Some(after) => has_markers(objects, after)?,
            None => false,
        };
        match merged {
            Merged::Clean(after) if !is_blocked && !is_unresolved => {
                let before = current.unwrap_or(&edit.before).clone();
                landing.work.edits.push(Edit { before, after, ..edit.clone() });
            }
            _ => landing.conflicts.push(edit.name.clone()),
        }
    }
    landing.work.branches.clear();
    for moved in &work.branches {
        let landed = ledger.pending_branches.get(&(moved.repository.clone(), moved.branch.clone()));
        if landed.is_none_or(|landed| landed.after == moved.before || landed.after == moved.after) {
            landing.work.branches.push(moved.clone());
        } else if let Some((repository, commit)) = project.repository(&moved.repository).zip(moved.after.as_ref()) {
            let kept = branches::keep(&repository, commit, &project.session)?;
            let branch = &moved.branch;
            landing.notes.push(format!(
                "Another thread moved {branch} first, so these changes land uncommitted. The commits are at {kept}."
            ));
        }
    }
    Ok(landing)
}

/// Copies the commits of `work` from the tree, and gives what the orchestrator should know. A branch whose commits git
/// cannot copy is left out.
pub fn secure_commits(project: &Project, tree: &Tree, work: &mut Work) -> io::Result<Vec<String>> {
    let import = |repository: &Repository, folder: &Name, commit| {
        branches::import(repository, &tree.top(project).join(folder.path()), commit)
    };
    let mut notes = vec![];
    let mut copied = vec![];
    for moved in &work.branches {
        if let Some((repository, commit)) = project.repository(&moved.repository).zip(moved.after.as_deref())
            && let Err(error) = import(&repository, &moved.repository, commit)
        {
            repository.has_room()?;
            notes
                .push(format!("The branch {} does not land, since git cannot copy its commits: {error}", moved.branch));
        } else {
            copied.push(moved.clone());
        }
    }
    for (folder, commit) in &work.detached {
        let is_new = |repository: &Repository| repository.run(&["cat-file", "-e", commit]).is_err();
        let Some(repository) = project.repository(folder).filter(is_new) else { continue };
        let shown = project.shown(folder);
        match import(&repository, folder, commit).and_then(|()| branches::keep(&repository, commit, &project.session)) {
            Ok(kept) => notes.push(format!("Commits that are on no branch of {shown} are at {kept} there.")),
            Err(error) => {
                repository.has_room()?;
                notes.push(format!("Commits that are on no branch of {shown} cannot be copied: {error}"));
            }
        }
    }
    work.branches = copied;
    Ok(notes)
}

/// Takes the outputs of `work` from the tree.
pub fn secure_outputs(project: &Project, tree: &Tree, work: &Work) -> io::Result<()> {
    if work.outputs.is_empty() {
        return Ok(());
    }
    let files = tree.files(project);
    let relocation = tree.relocation_back(project)?;
    let top = tree.top(project);
    let is_in_use = tree.is_in_use(project);
    for output in work.outputs.iter().filter(|output| output.exists) {
        let Some((path, metadata)) = files.find(&output.name) else { continue };
        let staged = staged_path(project, work.id, &output.name);
        fs::create_dir_all(staged.parent().unwrap_or(&staged)).at(&staged)?;
        if metadata.is_dir() {
            writer::make_folder(&staged)?;
            continue;
        }
        disk::remove_all(&staged)?;
        if let Some(relocation) = &relocation
            && relocation.transfer(&path, &staged, true)?
        {
            continue;
        }
        if metadata.is_symlink() {
            std::os::unix::fs::symlink(fs::read_link(&path).at(&path)?, &staged).at(&staged)?;
            continue;
        }
        if is_in_use || !path.starts_with(&top) || fs::hard_link(&path, &staged).is_err() {
            disk::copy_file(&path, &staged)?;
        }
        // Whatever lands later is then newer, and no build takes this for its result.
        if metadata.modified()? > tree.made {
            disk::open(&staged)?.set_modified(tree.made).at(&staged)?;
        }
    }
    disk::save(&outputs_file(project, work.id), &work.outputs)
}

/// `held`, with what a process has done since in the same tree.
pub fn extended(held: &Work, later: &Work) -> Work {
    let mut work = held.clone();
    for edit in &later.edits {
        match work.edits.binary_search_by(|known| known.name.cmp(&edit.name)) {
            Ok(index) => work.edits[index].after.clone_from(&edit.after),
            Err(index) => work.edits.insert(index, edit.clone()),
        }
    }
    work
}
