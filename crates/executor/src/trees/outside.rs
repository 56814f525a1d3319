//! What the job has changed that no diff shows and no commit holds: ignored files, build caches and empty folders.

use std::collections::HashSet;

use super::disk;
use super::ignored::{Class, Rules};
use super::ledger::{Ledger, ORIGINALS, Pending};
use super::messages::OutsideChange;
use super::name::Name;
use super::objects::{Kind, is_file};
use super::origin::Origin;
use super::project::Project;
use super::undo::by_file;
use super::work::{Author, Edit};
use super::writer::Changes;

/// The changes that take all of it back. What was done before the first batch is no worker's, and stays.
pub fn reversal(project: &Project, ledger: &Ledger, origin: &Origin) -> Changes {
    let mut rules = origin.rules();
    let is_tracked = std::cell::LazyCell::new(|| {
        origin.tracked().iter().flat_map(|name| name.folders().chain([name.clone()])).collect::<HashSet<_>>()
    });
    let mut changes = Changes::new();
    for (name, is_kept) in &ledger.displaced {
        if (*is_kept || project.files().has(name)) && !is_tracked.contains(name) {
            changes.insert(name.clone(), Pending::Output { work: ORIGINALS, exists: *is_kept });
        }
    }
    let of_the_work = ledger.checkpoints.iter().filter(|checkpoint| checkpoint.by != Author::Job(0));
    for (name, edits) in by_file(of_the_work.flat_map(|checkpoint| &checkpoint.edits)) {
        let Some(first) = edits.first() else { continue };
        let is_repository = name.folders().chain([name.clone()]).any(|part| part.file_name() == ".git");
        if is_repository || !is_outside(project, &mut rules, first) || is_tracked.contains(name) {
            continue;
        }
        let original = first.before.clone().filter(|before| before.kind != Kind::Unknown);
        changes.insert(name.clone(), Pending::Edit(Edit { after: original, modified: None, ..first.clone() }));
    }
    changes
}

/// Whether the file of which `first` is the job's first edit is outside the diff now, whatever it was then.
fn is_outside(project: &Project, rules: &mut Rules, first: &Edit) -> bool {
    let found = project.files().find(&first.name);
    let folder = found.as_ref().filter(|(_, metadata)| metadata.is_dir());
    let is_new = first.before.is_none();
    if is_new && folder.is_some_and(|(path, _)| disk::list(path).next().is_none()) {
        return true;
    }
    (first.ignored || is_new) && rules.class(&first.name, folder.is_some()) != Class::Source
}

/// Whether `name` is among installed packages.
pub fn is_package(project: &Project, rules: &mut Rules, name: &Name) -> bool {
    cache_of(project, rules, name)
        .is_some_and(|cache| cache.file_name() == "node_modules" || project.files().has(&cache.join("pyvenv.cfg")))
}

fn cache_of(project: &Project, rules: &mut Rules, name: &Name) -> Option<Name> {
    let is_folder = project.files().find(name).is_some_and(|(_, metadata)| metadata.is_dir());
    match rules.class(name, is_folder) {
        Class::Output(cache) => Some(cache),
        _ => None,
    }
}

/// What `reversal` takes back.
pub fn described(project: &Project, rules: &mut Rules, reversal: &Changes) -> Vec<OutsideChange> {
    let mut described = vec![];
    for (name, back) in reversal {
        let found = project.files().find(name);
        let is_folder = found.as_ref().is_some_and(|(_, metadata)| metadata.is_dir());
        // Its files stand for it.
        let is_implied = match back {
            Pending::Edit(edit) => !is_file(edit.after.as_ref()) && reversal.range(name.descendants()).next().is_some(),
            Pending::Output { .. } => false,
        };
        if !is_implied {
            described.push(OutsideChange {
                path: project.shown(name) + if is_folder { "/" } else { "" },
                existed: back.exists(),
                exists: found.is_some(),
                cache: cache_of(project, rules, name).map(|cache| project.shown(&cache)),
                is_package: is_package(project, rules, name),
            });
        }
    }
    described
}
