//! A folder such as `dist` is a build cache only by its name, and may hold a file that someone made by hand. So the
//! user's files there are set aside before the job's outputs delete or replace them.

use std::collections::BTreeSet;
use std::fs;
use std::io;

use super::disk::{self, At};
use super::evidence::sentence;
use super::ignored::Rules;
use super::ledger::{Ledger, Pending};
use super::name::Name;
use super::project::{Project, main_repository};

/// Sets aside the files that the pending outputs displace. It gives what the user should know if any are deleted.
pub fn set_aside(project: &Project, ledger: &Ledger) -> io::Result<Option<String>> {
    let is_output = |(_, pending): &(&Name, &Pending)| matches!(pending, Pending::Output { .. });
    let mut outputs = ledger.pending.iter().filter(is_output).peekable();
    if outputs.peek().is_none() {
        return Ok(None);
    }
    let folder = project.state.join("displaced");
    let mut rules = Rules::new(project.files(), project.repository(&main_repository()).as_ref());
    let mut with_deletions = BTreeSet::new();
    for (name, output) in outputs {
        let Some(cache) = rules.guessed_cache(name).filter(|_| !ledger.given_outputs.contains(name)) else { continue };
        let Some((path, _)) = project.files().find(name).filter(|(_, metadata)| metadata.is_file()) else { continue };
        let copy = folder.join(name.path());
        if !copy.exists() && fs::create_dir_all(copy.parent().unwrap_or(&folder)).is_ok() {
            fs::hard_link(&path, &copy).at(&copy).or_else(|_| copy_whole(&path, &copy))?;
        }
        if !output.exists() {
            with_deletions.insert(cache);
        }
    }
    let start = format!("The job deleted what looks like build output (the old files are in {}), in", folder.display());
    Ok(sentence(&start, &project.all_shown(&with_deletions)))
}

/// Leaves no part of a copy behind. A file that the user cannot read is passed over.
fn copy_whole(from: &std::path::Path, to: &std::path::Path) -> io::Result<()> {
    let draft = to.with_file_name(".nac-draft");
    disk::remove_all(&draft)?;
    match disk::copy_file(from, &draft) {
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => Ok(()),
        copied => copied.and_then(|()| fs::rename(&draft, to).at(to)),
    }
}
