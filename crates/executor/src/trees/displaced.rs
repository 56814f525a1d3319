//! Setting aside the user's files before outputs delete or replace them.
//!
//! That has two uses. Criteria are checked with the caches as they were before the work. And a folder such as `dist` is
//! a cache only by its name, so it may hold a file that someone made by hand.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io;
use std::path::Path;

use super::disk::{self, At};
use super::evidence::sentence;
use super::ledger::{Ledger, ORIGINALS, Pending, Record, staged_path};
use super::name::Name;
use super::project::Project;

/// Sets aside what the pending outputs displace, unless the job put it there. What comes before the first `batch` is no
/// worker's, and counts as the user's own. It gives what the user should know.
pub fn set_aside(project: &Project, ledger: &mut Ledger, batch: u32) -> io::Result<Option<String>> {
    let outputs = ledger.pending.iter().filter(|(_, pending)| matches!(pending, Pending::Output { .. }));
    let mut rules = std::cell::LazyCell::new(|| project.rules());
    let folder = project.state.join("displaced");
    let mut displaced = BTreeMap::new();
    let mut with_deletions = BTreeSet::new();
    for (name, output) in outputs {
        if is_covered(&ledger.displaced, name) || is_covered(&displaced, name) {
            continue;
        }
        let Some((path, metadata)) = project.files().find(name) else {
            displaced.extend(output.exists().then(|| (name.clone(), false)));
            continue;
        };
        if metadata.is_dir() {
            continue;
        }
        if let Some(cache) = rules.guessed_cache(name).filter(|_| metadata.is_file()) {
            keep(&path, &folder.join(name.path())).or_else(unless_full)?;
            with_deletions.extend((!output.exists()).then_some(cache));
        }
        // Without its original, a check only has to build it again.
        let is_kept = batch > 0 && keep(&path, &staged_path(project, ORIGINALS, name)).is_ok();
        displaced.insert(name.clone(), is_kept);
    }
    if batch > 0 && !displaced.is_empty() {
        ledger.add(project, Record::Displaced(displaced))?;
    }
    let start = format!("The job deleted what looks like build output (the old files are in {}), in", folder.display());
    Ok(sentence(&start, &project.all_shown(&with_deletions)))
}

/// Whether `name` is among the `displaced`, or in a folder that is new.
fn is_covered(displaced: &BTreeMap<Name, bool>, name: &Name) -> bool {
    displaced.contains_key(name) || name.folders().any(|folder| displaced.contains_key(&folder))
}

/// Has `copy` hold what is at `path`, unless it holds an earlier version. It leaves no part of a copy behind.
fn keep(path: &Path, copy: &Path) -> io::Result<()> {
    if copy.symlink_metadata().is_ok() {
        return Ok(());
    }
    fs::create_dir_all(copy.parent().unwrap_or(copy)).at(copy)?;
    if fs::hard_link(path, copy).is_ok() {
        return Ok(());
    }
    if let Ok(target) = fs::read_link(path) {
        return std::os::unix::fs::symlink(target, copy).at(copy);
    }
    disk::replace(copy, |draft| disk::copy_file(path, draft))
}

/// A file that the user cannot read is passed over.
fn unless_full(error: io::Error) -> io::Result<()> {
    if disk::is_out_of_room(&error) { Err(error) } else { Ok(()) }
}
