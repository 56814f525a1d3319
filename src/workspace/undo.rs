//! Taking the job's changes back while keeping the user's.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::PathBuf;

use serde::Serialize;
use similar::TextMerge;

use super::checkpointer::Plan;
use super::history::{Author, Checkpoint, Edit};
use super::store::Blobs;
use super::{Error, Result, Workspace};
use crate::executor::snapshot::{Kind, Name, Version};
use crate::thread::FileChange;

/// What to take back.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Undo {
    /// All that the job changed.
    All,
    /// What it changed after this batch.
    After(u32),
    /// The latest undo.
    Redo,
}

/// What an undo did.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Undone {
    /// What it did to each file.
    pub files: Vec<FileChange>,
    /// The files that it had to leave as they are, and why.
    pub left: BTreeMap<String, String>,
    /// The folder with a copy of all that it replaced or removed.
    pub saved: Option<PathBuf>,
}

impl Workspace {
    /// Takes changes back. The user's own stay, and so does any file in which the two cannot be told apart.
    pub async fn undo(&self, what: Undo) -> Result<Undone> {
        let mut checkpointer = self.0.checkpointer.lock().await;
        if checkpointer.store.exists() {
            self.load(&mut checkpointer, &[]).await?;
            checkpointer.protect = checkpointer.history.protection.stated.clone();
            self.checkpoint(&mut checkpointer).await?;
        }
        let history = &checkpointer.history;
        let span = span(&history.checkpoints, what)?;
        let author =
            if what == Undo::Redo { Author::Redo(span.start) } else { Author::Undo(history.checkpoints.len()) };
        let checkpoints = &history.checkpoints[span];
        let changes = job_changes(checkpoints, |checkpoint, edit| !checkpoint.unearthed.contains(&edit.name));
        let now = changes.keys().filter_map(|name| history.head.get(name));
        let mut blobs = checkpointer.store.blobs(versions(&changes).chain(now).collect::<Vec<_>>()).await?;

        let mut plan = Plan::new();
        let mut undone = Undone::default();
        for (name, edits) in &changes {
            let now = history.head.get(name).cloned();
            match edits.iter().rev().try_fold(now.clone(), |version, edit| revert(edit, version, &mut blobs)) {
                Some(before) if before == now => {}
                Some(before) => drop(plan.insert(name.clone(), before)),
                None => drop(undone.left.insert(name.to_string(), "your later edit overlaps the job's".into())),
            }
        }
        for name in checkpoints.iter().flat_map(|checkpoint| &checkpoint.unearthed) {
            if plan.get(name).map_or(history.head.contains_key(name), Option::is_some) {
                let why = "it is older than the run, which moved it here or changed what is ignored";
                undone.left.entry(name.to_string()).or_insert_with(|| why.into());
            }
        }
        if plan.is_empty() {
            return Ok(undone);
        }
        let outcome = checkpointer.overwrite(&plan, blobs).await?;
        for (name, after) in plan.iter().filter(|(name, _)| !outcome.failed.contains_key(name)) {
            let edit = Edit { name: name.clone(), before: history.head.get(name).cloned(), after: after.clone() };
            undone.files.push(FileChange { path: name.to_string(), change: edit.change(), or_by: vec![] });
        }
        undone.left.extend(outcome.failed.into_iter().map(|(name, why)| (name.to_string(), why)));
        self.checkpoint_with(&mut checkpointer, |seen| plan.contains_key(&seen.name).then(|| author.clone())).await?;
        Ok(Undone { saved: outcome.saved, ..undone })
    }
}

/// The checkpoints whose changes `what` takes back.
fn span(checkpoints: &[Checkpoint], what: Undo) -> Result<Range<usize>> {
    match what {
        Undo::All => Ok(0..checkpoints.len()),
        Undo::After(last) => {
            let stays = |checkpoint: &Checkpoint| matches!(checkpoint.by, Author::Job { batch, .. } if batch <= last);
            Ok(checkpoints.iter().rposition(stays).map_or(0, |index| index + 1)..checkpoints.len())
        }
        Undo::Redo => {
            let standing = |start: &usize| !checkpoints.iter().any(|later| later.by == Author::Redo(*start));
            let starts = checkpoints.iter().filter_map(|checkpoint| match checkpoint.by {
                Author::Undo(start) => Some(start),
                _ => None,
            });
            let start = starts.rev().find(standing).ok_or(Error::NothingToRedo)?;
            let last = checkpoints.iter().rposition(|checkpoint| checkpoint.by == Author::Undo(start));
            Ok(start..last.map_or(start, |last| last + 1))
        }
    }
}

/// The changes in `checkpoints` that are not the user's and are `wanted`, by file. Those with no other between them
/// are joined into one.
pub(super) fn job_changes(
    checkpoints: &[Checkpoint],
    wanted: impl Fn(&Checkpoint, &Edit) -> bool,
) -> BTreeMap<Name, Vec<Edit>> {
    let mut changes: BTreeMap<Name, Vec<Edit>> = BTreeMap::new();
    let by_job = checkpoints.iter().filter(|checkpoint| checkpoint.by != Author::User);
    for edit in by_job.flat_map(|checkpoint| checkpoint.edits.iter().filter(|edit| wanted(checkpoint, edit))) {
        let edits = changes.entry(edit.name.clone()).or_default();
        match edits.last_mut() {
            Some(last) if last.after == edit.before => last.after.clone_from(&edit.after),
            _ => edits.push(edit.clone()),
        }
        edits.pop_if(|last| last.before == last.after);
    }
    changes
}

/// Every version that `changes` mention.
pub(super) fn versions(changes: &BTreeMap<Name, Vec<Edit>>) -> impl Iterator<Item = &Version> {
    changes.values().flatten().flat_map(|edit| edit.before.iter().chain(&edit.after))
}

/// The file `now` without `edit`, unless a later change overlaps it. A merged content is added to `blobs`.
pub(super) fn revert(edit: &Edit, now: Option<Version>, blobs: &mut Blobs) -> Option<Option<Version>> {
    if now == edit.after || now == edit.before {
        return Some(edit.before.clone());
    }
    let before = edit.before.as_ref()?;
    let after = edit.after.as_ref()?;
    let now = &now?;
    if [before, after, now].iter().any(|version| matches!(version.kind, Kind::Link | Kind::Unkept)) {
        return None;
    }
    let [old, base, new] = [before, after, now].map(|version| &blobs[&version.id][..]);
    let mut content = Vec::new();
    if new == base || old == base {
        content.extend(if new == base { old } else { new });
    } else {
        let merge = [old, base, new].into_iter().all(is_text).then(|| TextMerge::from_lines(base, new, old));
        merge.filter(|merge| !merge.is_conflicted())?.to_writer(&mut content).ok()?;
    }
    let merged = Version::of(if now.kind == after.kind { before.kind } else { now.kind }, &content);
    blobs.insert(merged.id.clone(), content);
    Some(Some(merged))
}

/// Whether `content` is made of lines, by git's own test.
pub(super) fn is_text(content: &[u8]) -> bool {
    !content.contains(&0)
}
