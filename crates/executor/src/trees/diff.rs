//! Edits as a unified diff.

use std::cell::LazyCell;
use std::io;
use std::time::Duration;

use similar::{ChangeTag, TextDiff};

use super::messages::{DiffPage, DiffQuery, FileDiff, git_mode};
use super::objects::{Kind, Version, are_alike};
use super::project::Project;
use super::undo::{by_file, reverted};
use super::work::Edit;

/// How long the search for a file's shortest diff may take, after which a longer one will do.
const PATIENCE: Duration = Duration::from_secs(1);
/// About how many bytes of patches a page holds.
const PAGE: usize = 16 << 20;

/// A page of what `edits` come to. The user's own edits between them are left out, but for those that overlap.
pub fn page<'a>(project: &Project, edits: impl Iterator<Item = &'a Edit>, query: &DiffQuery) -> io::Result<DiffPage> {
    let mut page = DiffPage::default();
    let mut bytes = 0;
    let mut rules = LazyCell::new(|| project.rules());
    let outside_repositories = edits.filter(|edit| !edit.name.folders().any(|folder| folder.file_name() == ".git"));
    for (index, edits) in by_file(outside_repositories).into_values().enumerate().skip(query.from) {
        if bytes > PAGE {
            page.next = Some(index);
            break;
        }
        let Some((first, last)) = edits.first().zip(edits.last()) else { continue };
        let before = reverted(&project.objects, &edits, last.after.clone())?.unwrap_or_else(|_| first.before.clone());
        let as_file = |version: &Option<Version>| version.clone().filter(|version| version.kind != Kind::Folder);
        let before = as_file(&before);
        let after = as_file(&last.after);
        // A file of the job's own that no rule ignores any more is part of its change.
        let is_disclosed =
            last.ignored && before.is_none() && project.files().has(&last.name) && !rules.is_ignored_file(&last.name);
        let ignored = last.ignored && !is_disclosed;
        let is_link = |version: &Option<Version>| version.as_ref().map(|version| version.kind == Kind::Link);
        let sides = if is_link(&before).zip(is_link(&after)).is_some_and(|(old, new)| old != new) {
            // To git, a link in the place of a file is one removed and one added.
            vec![(before, None), (None, after)]
        } else {
            vec![(before, after)]
        };
        for (before, after) in sides.into_iter().filter(|(before, after)| !are_alike(before.as_ref(), after.as_ref())) {
            let file = file_diff(project, &Edit { before, after, ignored, ..last.clone() }, query.with_patches)?;
            bytes += file.patch.len();
            page.files.push(file);
        }
    }
    Ok(page)
}

fn file_diff(project: &Project, edit: &Edit, with_patch: bool) -> io::Result<FileDiff> {
    let Edit { before, after, .. } = edit;
    let path = project.shown(&edit.name);
    let quote = if path.contains('\\') { "\"" } else { "" };
    let label = |side: &str| format!("{quote}{side}/{path}{quote}");
    let title = format!("diff --git {} {}\n", label("a"), label("b"));
    let without_lines = |patch: String| FileDiff {
        path: path.clone(),
        existed: before.is_some(),
        exists: after.is_some(),
        ignored: edit.ignored,
        added: 0,
        removed: 0,
        patch: if with_patch { patch } else { String::new() },
    };
    let change = match (before, after) {
        (None, _) => "added",
        (_, None) => "deleted",
        _ => "modified",
    };
    if edit.ignored {
        return Ok(without_lines(format!("{title}The file was {change}. It is ignored, so it is not shown.\n")));
    }
    let content = |version: &Option<Version>| version.as_ref().map_or(Ok(Some(vec![])), |it| project.objects.read(it));
    let Some((old, new)) = content(before)?.zip(content(after)?) else {
        return Ok(without_lines(format!("{title}The file was {change}, and is too large to show.\n")));
    };
    let mode = |version: &Option<Version>| version.as_ref().map(|it| git_mode(it.kind, it.is_executable()));
    let modes = match (mode(before), mode(after)) {
        (None, Some(new)) => format!("new file mode {new}\n"),
        (Some(old), None) => format!("deleted file mode {old}\n"),
        (Some(old), Some(new)) if old != new => format!("old mode {old}\nnew mode {new}\n"),
        _ => String::new(),
    };
    let old_label = if before.is_some() { label("a") } else { "/dev/null".into() };
    let new_label = if after.is_some() { label("b") } else { "/dev/null".into() };
    if old != new && (old.contains(&0) || new.contains(&0)) {
        return Ok(without_lines(format!("{title}{modes}Binary files {old_label} and {new_label} differ\n")));
    }
    let lines = TextDiff::configure().timeout(PATIENCE).diff_lines(&old[..], &new[..]);
    let count = |tag| lines.iter_all_changes().filter(|change| change.tag() == tag).count();
    let hunks =
        if with_patch { lines.unified_diff().header(&old_label, &new_label).to_string() } else { String::new() };
    let patch = format!("{title}{modes}{hunks}");
    Ok(FileDiff { added: count(ChangeTag::Insert), removed: count(ChangeTag::Delete), ..without_lines(patch) })
}
