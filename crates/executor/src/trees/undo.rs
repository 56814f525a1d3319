//! Taking the job's changes back while keeping the user's.

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;

use super::ledger::{Ledger, Record};
use super::merge::{Merged, merge};
use super::messages::{Undo, Undone};
use super::name::Name;
use super::objects::{Kind, Objects, Version, is_file};
use super::project::Project;
use super::work::{Author, BranchMove, Checkpoint, Edit};
use super::{checkout, evidence};

/// Takes changes back, unless there is no undo to redo. A file in which the user's edits overlap them is left.
pub fn undo(project: &Project, ledger: &mut Ledger, what: Undo) -> io::Result<Option<Undone>> {
    let Some(span) = span(&ledger.checkpoints, what) else { return Ok(None) };
    let by = if what == Undo::Redo { Author::Redo(span.start) } else { Author::Undo(ledger.checkpoints.len()) };
    let checkpoints = &ledger.checkpoints[span];
    let mut undone = Undone::default();
    let mut edits = vec![];
    let mut changed = by_file(checkpoints.iter().flat_map(|checkpoint| &checkpoint.edits));
    for repository in adopted_repositories(project, &changed) {
        changed.retain(|name, _| **name != repository && name.beneath(&repository).is_none());
        undone.left.insert(project.shown(&repository), "you have added to this repository".into());
    }
    for (name, changes) in changed {
        let now = checkout::current(project, name)?;
        let ignored = changes.iter().any(|edit| edit.ignored);
        match reverted(&project.objects, &changes, now.clone())? {
            Ok(after) if after == now => {}
            Ok(after) => edits.push(Edit { name: name.clone(), before: now, after, ignored, modified: None }),
            Err(why) => {
                undone.left.insert(project.shown(name), why.into());
            }
        }
    }
    let branches = reversed(checkpoints);
    if edits.is_empty() && branches.is_empty() {
        return Ok(Some(undone));
    }
    let replaced = edits.iter().filter_map(|edit| Some((&edit.name, edit.before.as_ref()?)));
    undone.saved = checkout::save_copies(project, replaced)?;
    ledger.add(project, Record::Applying(Checkpoint { by, edits, branches }))?;
    let applied = checkout::finish(project, ledger)?;
    undone.left.extend(applied.left.into_iter().map(|(name, why)| (project.shown(&name), why)));
    undone.left_branches = applied.left_branches;
    if let Some(made) = ledger.checkpoints.last() {
        let shown = made.edits.iter().filter(|edit| evidence::is_shown(edit));
        undone.changed = shown.map(|edit| evidence::changed_path(project, edit)).collect();
        undone.branches = made.branches.iter().map(|moved| moved.branch.clone()).collect();
    }
    Ok(Some(undone))
}

/// The repositories that the job made and that have gained objects or refs since. Half of one would be of no use.
fn adopted_repositories(project: &Project, changed: &BTreeMap<&Name, Vec<Edit>>) -> Vec<Name> {
    let has_gained = |repository: &&Name| {
        let mut contents =
            ["objects", "refs"].into_iter().flat_map(|part| project.files().descendants(&repository.join(part)));
        contents.any(|name| !changed.contains_key(&name))
    };
    changed.keys().copied().filter(|name| name.file_name() == ".git").filter(has_gained).cloned().collect()
}

/// The checkpoints whose changes `what` takes back.
fn span(checkpoints: &[Checkpoint], what: Undo) -> Option<Range<usize>> {
    match what {
        Undo::All => Some(0..checkpoints.len()),
        Undo::After(last) => {
            let stays = |checkpoint: &Checkpoint| matches!(checkpoint.by, Author::Job(batch) if batch <= last);
            Some(checkpoints.iter().rposition(stays).map_or(0, |index| index + 1)..checkpoints.len())
        }
        Undo::Redo => {
            let standing = |start: &usize| !checkpoints.iter().any(|later| later.by == Author::Redo(*start));
            let starts = checkpoints.iter().filter_map(|checkpoint| match checkpoint.by {
                Author::Undo(start) => Some(start),
                _ => None,
            });
            let start = starts.rev().find(standing)?;
            let last = checkpoints.iter().rposition(|checkpoint| checkpoint.by == Author::Undo(start))?;
            Some(start..last + 1)
        }
    }
}

/// `edits` by file. Those with no change of the user's between them are joined into one.
pub fn by_file<'a>(edits: impl Iterator<Item = &'a Edit>) -> BTreeMap<&'a Name, Vec<Edit>> {
    let mut changes: BTreeMap<&Name, Vec<Edit>> = BTreeMap::new();
    for edit in edits {
        let known = changes.entry(&edit.name).or_insert_with(|| Vec::with_capacity(1));
        match known.last_mut() {
            Some(last) if last.after == edit.before => last.after.clone_from(&edit.after),
            _ => known.push(edit.clone()),
        }
        known.pop_if(|last| last.before == last.after);
    }
    changes.retain(|_, edits| !edits.is_empty());
    changes
}

/// The file `now` without `edits`, or why that cannot be had.
pub fn reverted(
    objects: &Objects,
    edits: &[Edit],
    mut now: Option<Version>,
) -> io::Result<Result<Option<Version>, &'static str>> {
    for Edit { before, after, .. } in edits.iter().rev() {
        if before.iter().chain(after).any(|version| version.kind == Kind::Unknown) {
            return Ok(Err("no copy of it was kept"));
        }
        match merge(objects, after.as_ref(), before.as_ref(), now.as_ref())? {
            Merged::Clean(version) => now = version,
            Merged::Conflict(_) if ![before, after].iter().any(|it| is_file(it.as_ref())) => {}
            Merged::Conflict(_) => return Ok(Err("your later edit overlaps the job's")),
        }
    }
    Ok(Ok(now))
}

/// The moves that take back those in `checkpoints`. Where the user moved a branch in between, only the later ones.
fn reversed(checkpoints: &[Checkpoint]) -> Vec<BranchMove> {
    let mut moves: BTreeMap<_, BranchMove> = BTreeMap::new();
    for moved in checkpoints.iter().flat_map(|checkpoint| &checkpoint.branches) {
        let mut back = BranchMove { before: moved.after.clone(), after: moved.before.clone(), ..moved.clone() };
        let key = (&moved.repository, &moved.branch);
        if let Some(earlier) = moves.remove(&key).filter(|earlier| earlier.before == moved.before) {
            back.after = earlier.after;
        }
        moves.insert(key, back);
    }
    moves.into_values().filter(|moved| moved.before != moved.after).collect()
}
