//! The job's changes as a unified diff.

use std::path::Path;
use std::time::Duration;

use similar::TextDiff;

use super::Result;
use super::history::Edit;
use super::store::{Blobs, Store, mode};
use super::undo::{is_text, job_changes, revert, versions};
use crate::executor::snapshot::{Kind, Version};

/// How long the search for a file's shortest diff may take, after which a longer one will do.
const PATIENCE: Duration = Duration::from_secs(1);

/// What the job has changed, up to the last checkpoint in `store`, in git's format. The user's own edits are left out,
/// but for those that overlap the job's. It only reads, so the session may be running.
pub async fn diff(store: &Path) -> Result<String> {
    let store = Store { folder: store.into() };
    let history = store.history().await?;
    let changes = job_changes(&history.checkpoints, |_, _| true);
    let mut blobs = store.blobs(versions(&changes).collect::<Vec<_>>()).await?;
    let mut text = String::new();
    for edits in changes.values() {
        let Some(last) = edits.last() else { continue };
        let before = edits.iter().rev().fold(last.after.clone(), |version, edit| {
            revert(edit, version, &mut blobs).unwrap_or_else(|| edit.before.clone())
        });
        let patch = |edit: Edit| patch(&edit, &blobs, history.veiled.contains(&edit.name));
        let is_link = |version: &Option<Version>| version.as_ref().map(|version| version.kind == Kind::Link);
        if is_link(&before).zip(is_link(&last.after)).is_some_and(|(old, new)| old != new) {
            // To git, a link in the place of a file is one removed and one added.
            text += &patch(Edit { name: last.name.clone(), before, after: None });
            text += &patch(Edit { before: None, ..last.clone() });
        } else if before != last.after {
            text += &patch(Edit { before, ..last.clone() });
        }
    }
    Ok(text)
}

fn patch(edit: &Edit, blobs: &Blobs, is_veiled: bool) -> String {
    let Edit { name, before, after } = edit;
    let quote = if name.as_ref().contains('\\') { "\"" } else { "" };
    let [a, b] = ["a", "b"].map(|side| format!("{quote}{side}/{name}{quote}"));
    let title = format!("diff --git {a} {b}\n");
    if is_veiled {
        return format!("{title}The file was {}. It is ignored, so it is not shown.\n", edit.change().as_str());
    }
    if before.iter().chain(after).any(|version| version.kind == Kind::Unkept) {
        return format!("{title}The file was {}, and is too large to show.\n", edit.change().as_str());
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
        return format!("{title}{modes}Binary files {a} and {b} differ\n");
    }
    let lines = TextDiff::configure().timeout(PATIENCE).diff_lines(old, new);
    format!("{title}{modes}{}", lines.unified_diff().header(&a, &b))
}
