//! The job's changes as a unified diff.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;
use std::time::Duration;

use similar::{ChangeTag, TextDiff};

use super::Result;
use super::history::{Edit, History};
use super::store::{Blobs, CheckpointStore, mode};
use super::undo::{is_text, job_changes, revert, versions};
use crate::blocking;
use crate::executor::snapshot::{Kind, Name, Version};

/// How long the search for a file's shortest diff may take, after which a longer one will do.
const PATIENCE: Duration = Duration::from_secs(1);

/// What a job has changed. It displays as a patch in git's format.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Diff {
    /// In the order of their paths.
    pub files: Vec<FileDiff>,
}

/// The change to one file.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct FileDiff {
    /// Relative to the workspace.
    pub path: String,
    /// How many lines it gained.
    pub added: usize,
    /// How many it lost.
    pub removed: usize,
    /// Its part of the patch.
    pub patch: String,
}

impl fmt::Display for Diff {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.files.iter().try_for_each(|file| out.write_str(&file.patch))
    }
}

/// What the job has changed, up to the last checkpoint in `store`. The user's own edits are left out, but for those
/// that overlap the job's. It only reads, so the session may be running.
pub(crate) async fn diff(store: &Path) -> Result<Diff> {
    let store = CheckpointStore { folder: store.into() };
    let history = store.history().await?;
    let changes = job_changes(&history.checkpoints, |_, _| true);
    let blobs = store.blobs(versions(&changes).collect::<Vec<_>>()).await?;
    Ok(blocking::run(move || compare(&history, &changes, blobs)).await)
}

fn compare(history: &History, changes: &BTreeMap<Name, Vec<Edit>>, mut blobs: Blobs) -> Diff {
    let mut files = vec![];
    for edits in changes.values() {
        let Some(last) = edits.last() else { continue };
        let before = edits.iter().rev().fold(last.after.clone(), |version, edit| {
            revert(edit, version, &mut blobs).unwrap_or_else(|| edit.before.clone())
        });
        let of = |edit: Edit| file_diff(&edit, &blobs, history.veiled.contains(&edit.name));
        let is_link = |version: &Option<Version>| version.as_ref().map(|version| version.kind == Kind::Link);
        if is_link(&before).zip(is_link(&last.after)).is_some_and(|(old, new)| old != new) {
            // To git, a link in the place of a file is one removed and one added.
            files.push(of(Edit { name: last.name.clone(), before, after: None }));
            files.push(of(Edit { before: None, ..last.clone() }));
        } else if before != last.after {
            files.push(of(Edit { before, ..last.clone() }));
        }
    }
    Diff { files }
}

fn file_diff(edit: &Edit, blobs: &Blobs, is_veiled: bool) -> FileDiff {
    let Edit { name, before, after } = edit;
    let without_lines = |patch| FileDiff { path: name.to_string(), added: 0, removed: 0, patch };
    let quote = if name.as_ref().contains('\\') { "\"" } else { "" };
    let [a, b] = ["a", "b"].map(|side| format!("{quote}{side}/{name}{quote}"));
    let title = format!("diff --git {a} {b}\n");
    if is_veiled {
        return without_lines(format!(
            "{title}The file was {}. It is ignored, so it is not shown.\n",
            edit.change().as_str()
        ));
    }
    if before.iter().chain(after).any(|version| version.kind == Kind::Unkept) {
        return without_lines(format!("{title}The file was {}, and is too large to show.\n", edit.change().as_str()));
    }
    let modes = match [before, after].map(|version| version.as_ref().map(|version| mode(version.kind))) {
        [None, Some(new)] => format!("new file mode {new}\n"),
        [Some(old), None] => format!("deleted file mode {old}\n"),
        [Some(old), Some(new)] if old != new => format!("old mode {old}\nnew mode {new}\n"),
        _ => String::new(),
    };
    let [(a, old), (b, new)] = [(a, before), (b, after)].map(|(label, version)| match version {
        Some(version) => (label, &blobs[&version.id][..]),
        None => ("/dev/null".into(), &[][..]),
    });
    if old != new && !(is_text(old) && is_text(new)) {
        return without_lines(format!("{title}{modes}Binary files {a} and {b} differ\n"));
    }
    let lines = TextDiff::configure().timeout(PATIENCE).diff_lines(old, new);
    let count = |tag| lines.iter_all_changes().filter(|change| change.tag() == tag).count();
    let patch = format!("{title}{modes}{}", lines.unified_diff().header(&a, &b));
    FileDiff { added: count(ChangeTag::Insert), removed: count(ChangeTag::Delete), ..without_lines(patch) }
}
