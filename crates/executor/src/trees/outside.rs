//! What the job has changed that no diff shows or no commit holds: ignored files, build caches and empty folders.

use std::cell::LazyCell;
use std::collections::HashSet;
use std::path::PathBuf;

use super::disk;
use super::ignored::{Class, Rules};
use super::ledger::{Ledger, ORIGINALS, Pending, staged_path};
use super::messages::OutsideChange;
use super::name::Name;
use super::objects::{Kind, Version, are_alike, is_file};
use super::origin::Origin;
use super::project::Project;
use super::undo::by_file;
use super::work::{Author, Edit};
use super::writer::Changes;

/// The changes that take all of it back. What was done before the first batch is no worker's, and stays.
pub fn reversal(project: &Project, ledger: &Ledger, origin: &Origin) -> Changes {
    let mut rules = origin.rules();
    let mut changes = Changes::new();
    let tracked_folders =
        LazyCell::new(|| origin.tracked().iter().flat_map(|name| name.folders()).collect::<HashSet<_>>());
    for (name, is_kept) in &ledger.displaced {
        let found = project.files().find(name);
        let is_new_folder = !is_kept && found.as_ref().is_some_and(|(_, metadata)| metadata.is_dir());
        let back = Pending::Output { work: ORIGINALS, exists: *is_kept };
        if is_new_folder && (tracked_folders.contains(name) || !rules.is_ignored_folder(name)) {
            // A commit may hold some of its files and not the others.
            let files = project.files().descendants(name).into_iter().filter(|name| project.files().has_file(name));
            changes.extend(files.map(|file| (file, back.clone())));
        } else if (*is_kept || found.is_some()) && !is_as_before(project, &mut rules, name) {
            changes.insert(name.clone(), back);
        }
    }
    let of_the_work = ledger.checkpoints.iter().filter(|checkpoint| checkpoint.by != Author::Job(0));
    for (name, edits) in by_file(of_the_work.flat_map(|checkpoint| &checkpoint.edits)) {
        let Some((first, last)) = edits.first().zip(edits.last()) else { continue };
        let is_repository = name.folders().chain([name.clone()]).any(|part| part.file_name() == ".git");
        if is_repository || !is_outside(project, origin, &mut rules, first, last) || tracked_folders.contains(name) {
            continue;
        }
        let original = first.before.clone().filter(|before| before.kind != Kind::Unknown);
        changes.insert(name.clone(), Pending::Edit(Edit { after: original, modified: None, ..(*first).clone() }));
    }
    changes
}

/// Whether a displaced file has been written again as it was, as installing a package again does.
fn is_as_before(project: &Project, rules: &mut Rules, name: &Name) -> bool {
    let version = |path: PathBuf| Version::at(&path).ok().flatten();
    let original = staged_path(project, ORIGINALS, name);
    let now = project.root.join(name.path());
    // An older time could keep a build from making it again, so only packages are passed over.
    is_package(project, rules, name)
        && version(original).is_some_and(|original| are_alike(Some(&original), version(now).as_ref()))
}

/// Whether the diff or a commit lacks the job's edits of a file, from the `first` to the `last`.
fn is_outside(project: &Project, origin: &Origin, rules: &mut Rules, first: &Edit, last: &Edit) -> bool {
    let found = project.files().find(&first.name);
    let folder = found.as_ref().filter(|(_, metadata)| metadata.is_dir());
    let is_new = first.before.is_none();
    if is_new && folder.is_some_and(|(path, _)| disk::list(path).next().is_none()) {
        return true;
    }
    if !first.ignored && !is_new {
        return false;
    }
    if rules.class(&first.name, folder.is_some()) == Class::Source {
        return last.ignored && !is_new;
    }
    last.ignored || !origin.tracked().contains(&first.name)
}

/// Whether someone who takes the branch has `name`: a commit holds it, or it is in a package that they can install.
pub fn goes_with_branch(project: &Project, origin: &Origin, rules: &mut Rules, name: &Name) -> bool {
    let is_file = project.files().has_file(name);
    is_package(project, rules, name) || (is_file && (!rules.is_ignored_file(name) || origin.tracked().contains(name)))
}

fn is_package(project: &Project, rules: &mut Rules, name: &Name) -> bool {
    cache_of(project, rules, name).is_some_and(|cache| holds_packages(project, &cache))
}

/// Whether packages are installed in `folder`.
pub fn holds_packages(project: &Project, folder: &Name) -> bool {
    folder.file_name() == "node_modules" || project.files().has(&folder.join("pyvenv.cfg"))
}

fn cache_of(project: &Project, rules: &mut Rules, name: &Name) -> Option<Name> {
    let is_folder = project.files().find(name).is_some_and(|(_, metadata)| metadata.is_dir());
    match rules.class(name, is_folder) {
        Class::Output(cache) => Some(cache),
        _ => None,
    }
}

/// What `reversal` takes back.
pub fn described(project: &Project, origin: &Origin, reversal: &Changes) -> Vec<OutsideChange> {
    let rules = &mut origin.rules();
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
            let cache = cache_of(project, rules, name);
            described.push(OutsideChange {
                path: project.shown(name) + if is_folder { "/" } else { "" },
                existed: back.exists(),
                exists: found.is_some(),
                cache: cache.as_ref().map(|cache| project.shown(cache)),
                is_package: cache.is_some_and(|cache| holds_packages(project, &cache)),
                goes_with_branch: goes_with_branch(project, origin, rules, name),
            });
        }
    }
    described
}
