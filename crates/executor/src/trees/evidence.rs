//! Changes as a short list, and in sentences.

use std::collections::BTreeMap;

use super::messages::ChangedPath;
use super::name::Name;
use super::objects::is_file;
use super::project::Project;
use super::work::{Edit, Work};

/// More ignored files than this in one folder are summed up.
const IGNORED_LISTED: usize = 5;
/// How many paths a sentence names.
const NAMED: usize = 20;

/// What `works` change, one after the other.
pub fn changed<'a>(project: &Project, works: impl IntoIterator<Item = &'a Work>) -> Vec<ChangedPath> {
    let mut edits: BTreeMap<&Name, Edit> = BTreeMap::new();
    let mut folders: BTreeMap<Name, usize> = BTreeMap::new();
    for work in works {
        for edit in &work.edits {
            edits.entry(&edit.name).or_insert_with(|| edit.clone()).after.clone_from(&edit.after);
        }
        for (cache, count) in &work.caches {
            *folders.entry(cache.clone()).or_default() += count;
        }
    }
    edits.retain(|_, edit| is_shown(edit));
    let mut ignored: BTreeMap<Name, Vec<&Name>> = BTreeMap::new();
    for (name, _) in edits.iter().filter(|(_, edit)| edit.ignored) {
        let is_inside = |folder: &Name| folder.beneath(&project.workspace).is_some();
        let repository = name.folders().find(|folder| folder.file_name() == ".git");
        if let Some(folder) = repository.or_else(|| name.folders().find(is_inside)) {
            ignored.entry(folder).or_default().push(name);
        }
    }
    for (folder, names) in ignored.into_iter().filter(|(_, names)| names.len() > IGNORED_LISTED) {
        *folders.entry(folder).or_default() += names.len();
        for name in names {
            edits.remove(name);
        }
    }
    let summed_up = folders.into_iter().filter(|(_, count)| *count > 0).map(|(folder, count)| {
        let path = if folder == project.workspace { "./".into() } else { format!("{}/", project.shown(&folder)) };
        ChangedPath { path, existed: true, exists: true, ignored_files: Some(count) }
    });
    edits.values().map(|edit| changed_path(project, edit)).chain(summed_up).collect()
}

/// Whether `edit` changes a file, as against a folder or only a time.
pub fn is_shown(edit: &Edit) -> bool {
    edit.before != edit.after && (is_file(edit.before.as_ref()) || is_file(edit.after.as_ref()))
}

pub fn changed_path(project: &Project, edit: &Edit) -> ChangedPath {
    ChangedPath {
        path: project.shown(&edit.name),
        existed: is_file(edit.before.as_ref()),
        exists: is_file(edit.after.as_ref()),
        ignored_files: None,
    }
}

/// `start`, a colon and the first few of `items`; nothing if there are none.
pub fn sentence(start: &str, items: &[String]) -> Option<String> {
    (!items.is_empty()).then(|| format!("{start}: {}.", crate::text::list(items, NAMED)))
}
