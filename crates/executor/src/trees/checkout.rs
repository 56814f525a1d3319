//! The one place that writes to the user's checkout.
//!
//! A change is first recorded whole. Each file is then replaced in one step, and only if it is still what the record
//! expects, so a change can be made again after a crash and never overwrites an edit of the user's.

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, PermissionsExt, lchown};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::disk::{self, At, is_out_of_room};
use super::evidence::sentence;
use super::ledger::{Ledger, Pending, Record, staged_path};
use super::merge::{Merged, merge};
use super::messages::Updated;
use super::name::Name;
use super::objects::{Kind, Version, is_file};
use super::project::Project;
use super::work::{Author, Checkpoint, Edit};
use super::{branches, displaced, writer};

/// What came of a change.
#[derive(Default)]
pub struct Applied {
    /// The files that had to be left as they are, and why.
    pub left: BTreeMap<Name, String>,
    pub left_branches: BTreeMap<String, String>,
    /// What the user should know of branches that were moved.
    pub notes: Vec<String>,
}

/// Keeps other sessions from changing the checkout at the same moment, where its file system has locks.
pub fn lock(project: &Project) -> Option<fs::File> {
    fs::File::open(&project.root).ok().filter(|folder| folder.lock().is_ok())
}

/// Gives the checkout all that has landed.
pub fn update(project: &Project, ledger: &mut Ledger, batch: u32) -> io::Result<Updated> {
    if ledger.applying.is_none() && !ledger.is_behind() {
        return Ok(Updated::default());
    }
    let mut overlaps = vec![];
    let mut set_aside = None;
    if ledger.applying.is_none() {
        set_aside = displaced::set_aside(project, ledger, batch)?;
        let checkpoint = plan(project, ledger, batch, &mut overlaps)?;
        ledger.add(project, Record::Applying(checkpoint))?;
    }
    let is_landing = ledger.is_behind();
    let landed: BTreeMap<_, _> = ledger.pending_edits().map(|edit| (edit.name.clone(), edit.after.clone())).collect();
    let losses = ledger.landed[ledger.applied..].iter().flat_map(|work| &work.losses);
    let mut losses: Vec<_> = losses.filter(|name| landed.contains_key(name)).cloned().collect();
    let Applied { mut left, left_branches, mut notes } = finish(project, ledger)?;
    left.extend(overlaps.into_iter().map(|name| (name, OVERLAP.into())));

    losses.retain(|name| !left.contains_key(name));
    let kept = "The job deleted or replaced files that git cannot bring back, and `nac undo` restores them";
    notes.extend(sentence(kept, &project.all_shown(&losses)));
    notes.extend(set_aside);
    let unwritten = left.keys().filter_map(|name| Some((name, landed.get(name)?.as_ref()?)));
    let saved = save_copies(project, unwritten)?;
    let saved = saved.map(|folder| format!(" (the job's versions are in {})", folder.display())).unwrap_or_default();
    let mut by_cause: BTreeMap<&str, Vec<String>> = BTreeMap::new();
    for (name, why) in &left {
        by_cause.entry(why).or_default().push(project.shown(name));
    }
    for (why, names) in by_cause {
        notes.extend(sentence(&format!("These files are left as they were, since {why}{saved}"), &names));
    }
    notes.extend(
        left_branches.iter().map(|(branch, why)| format!("The branch {branch} is left as it was, since {why}.")),
    );
    Ok(Updated { has_written: is_landing, notes, has_left_out: !left.is_empty() || !left_branches.is_empty() })
}

const OVERLAP: &str = "the user's own edit overlaps the job's";

/// The edits that merge what has landed with the checkout as it is. Files in which they overlap are left out.
fn plan(project: &Project, ledger: &Ledger, batch: u32, overlaps: &mut Vec<Name>) -> io::Result<Checkpoint> {
    let mut edits = vec![];
    for edit in ledger.pending_edits() {
        let current = current(project, &edit.name)?;
        match merge(&project.objects, edit.before.as_ref(), edit.after.as_ref(), current.as_ref())? {
            Merged::Clean(after) => edits.push(Edit { before: current, after, ..edit.clone() }),
            Merged::Conflict(_) => overlaps.push(edit.name.clone()),
        }
    }
    let branches = ledger.pending_branches.values().filter(|moved| moved.before != moved.after).cloned().collect();
    Ok(Checkpoint { by: Author::Job(batch), edits, branches })
}

/// What `name` is in the checkout now. Its content is stored.
pub fn current(project: &Project, name: &Name) -> io::Result<Option<Version>> {
    match project.files().find(name).map(|(path, _)| project.objects.store(&path)) {
        Some(Err(error)) if error.kind() == ErrorKind::PermissionDenied => Ok(Some(Version::unknown())),
        stored => Ok(stored.transpose()?.flatten()),
    }
}

/// Makes the change that the ledger has begun, and records that.
pub fn finish(project: &Project, ledger: &mut Ledger) -> io::Result<Applied> {
    let Some(checkpoint) = &ledger.applying else { return Ok(Applied::default()) };
    let outputs = || {
        ledger.pending.iter().filter_map(|(name, pending)| match pending {
            Pending::Output { work, exists } => Some((name, *work, *exists)),
            Pending::Edit(_) => None,
        })
    };
    for (name, ..) in outputs().rev().filter(|(.., exists)| !exists) {
        if let Some((path, metadata)) = project.files().find(name) {
            let _ = if metadata.is_dir() { fs::remove_dir(path) } else { fs::remove_file(path) };
        }
    }
    let mut applied = Applied { left: write_edits(project, &checkpoint.edits)?, ..Applied::default() };
    for (name, work, _) in outputs().filter(|(.., exists)| *exists) {
        // A cache that lacks a file only costs a build.
        if let Err(error) = put_output(project, name, &staged_path(project, work, name))
            && is_out_of_room(&error)
        {
            return Err(error);
        }
    }
    let mut unmoved = vec![];
    for moved in &checkpoint.branches {
        let branch = &moved.branch;
        let Some(repository) = project.repository(&moved.repository) else { continue };
        match branches::apply(&repository, moved, checkpoint.by, &project.session) {
            Ok(notes) => applied.notes.extend(notes),
            Err(error) => {
                repository.has_room()?;
                let kept =
                    moved.after.as_ref().and_then(|commit| branches::keep(&repository, commit, &project.session).ok());
                let kept = kept.map(|kept| format!(" (the commits for it are at {kept})")).unwrap_or_default();
                applied.left_branches.insert(branch.clone(), format!("{error}{kept}"));
                unmoved.push(moved.clone());
            }
        }
    }
    ledger.add(project, Record::Applied { files: applied.left.keys().cloned().collect(), branches: unmoved })?;
    Ok(applied)
}

/// Makes `edits`, and gives the files that it had to leave, each with the cause. A full disk is an error.
pub fn write_edits(project: &Project, edits: &[Edit]) -> io::Result<BTreeMap<Name, String>> {
    let mut left = BTreeMap::new();
    let mut written = vec![];
    // What is in a folder goes before the folder does.
    let removals = edits.iter().rev().filter(|edit| edit.after.is_none());
    for edit in removals.chain(edits.iter().filter(|edit| edit.after.is_some())) {
        match in_writable_folder(project, &edit.name, || write_edit(project, edit, &mut written)) {
            Err(error) if is_out_of_room(&error) => return Err(error),
            Err(error) if is_file(edit.before.as_ref()) || is_file(edit.after.as_ref()) => {
                left.insert(edit.name.clone(), error.to_string());
            }
            // A folder stays while anything else is in it.
            Ok(()) | Err(_) => {}
        }
    }
    written.retain(|path| disk::open(path).is_ok());
    disk::sync(&written)?;
    Ok(left)
}

/// Does `write` with the folder of `name` writable, as the worker must have made it.
fn in_writable_folder(project: &Project, name: &Name, write: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
    let found = project.files().find(&name.parent());
    let Some((folder, metadata)) = found.filter(|(_, it)| it.is_dir() && it.mode() & 0o200 == 0) else {
        return write();
    };
    let _ = fs::set_permissions(&folder, Permissions::from_mode(metadata.mode() | 0o200));
    let written = write();
    let _ = fs::set_permissions(&folder, metadata.permissions());
    written
}

fn write_edit(project: &Project, edit: &Edit, written: &mut Vec<PathBuf>) -> io::Result<()> {
    let path = project.root.join(edit.name.path());
    let found = project.files().find(&edit.name);
    let now = found.as_ref().map(|(path, _)| Version::at(path)).transpose()?.flatten();
    let is_folder = |version: &Option<Version>| version.as_ref().is_some_and(|version| version.kind == Kind::Folder);
    if now == edit.after || (is_folder(&now) && is_folder(&edit.after)) {
        if now.is_some_and(|now| now.kind == Kind::File) {
            // Outputs that land with it may have been built from another content.
            let _ = disk::open(&path).and_then(|file| file.set_modified(edit.modified.unwrap_or_else(SystemTime::now)));
        }
        return Ok(());
    }
    // A crash may have come between removing one kind of file and making the other.
    let is_half_done = now.is_none() && is_folder(&edit.before) != is_folder(&edit.after);
    if edit.after.as_ref().is_some_and(|after| after.kind == Kind::Unknown) {
        return Err(io::Error::other("no copy of it was kept"));
    }
    if now != edit.before && !(is_folder(&now) && is_folder(&edit.before)) && !is_half_done {
        // The user has written it since the change was recorded, perhaps long after a crash.
        let current = current(project, &edit.name)?;
        return match merge(&project.objects, edit.before.as_ref(), edit.after.as_ref(), current.as_ref())? {
            Merged::Clean(after) => write_edit(project, &Edit { before: current, after, ..edit.clone() }, written),
            Merged::Conflict(_) => Err(io::Error::other(OVERLAP)),
        };
    }
    if is_folder(&now) {
        fs::remove_dir(&path)?;
    } else if now.is_some() && !is_file(edit.after.as_ref()) {
        fs::remove_file(&path)?;
    }
    let Some(after) = &edit.after else { return Ok(()) };
    make_folders(project, &edit.name)?;
    if after.kind == Kind::Folder {
        fs::create_dir(&path)?;
        return fs::set_permissions(&path, Permissions::from_mode(after.mode | 0o700));
    }
    disk::replace(&path, |draft| {
        writer::write_version(&project.objects, after, draft, None)?;
        writer::set_time(draft, edit);
        if let Some((_, old)) = &found {
            // Only root may give a file away, and only a member may give it to a group.
            let _ = lchown(draft, Some(old.uid()), Some(old.gid()));
        }
        Ok(())
    })?;
    written.push(path);
    Ok(())
}

fn put_output(project: &Project, name: &Name, staged: &Path) -> io::Result<()> {
    // One that is missing was moved before a crash.
    let metadata = staged.symlink_metadata()?;
    let path = project.root.join(name.path());
    make_folders(project, name)?;
    if metadata.is_dir() {
        return writer::make_folder(&path);
    }
    if fs::rename(staged, &path).is_ok() {
        return Ok(());
    }
    disk::replace(&path, |draft| match metadata.is_symlink() {
        true => std::os::unix::fs::symlink(fs::read_link(staged)?, draft),
        false => disk::copy_file(staged, draft),
    })
}

/// Makes the folders that lead to `name`. It never follows a link, which could lead out of the checkout.
fn make_folders(project: &Project, name: &Name) -> io::Result<()> {
    for folder in name.folders() {
        let path = project.root.join(folder.path());
        match path.symlink_metadata() {
            Ok(metadata) if metadata.is_dir() => {}
            Ok(_) => return Err(io::Error::other(format!("{} is not a folder", project.shown(&folder)))),
            Err(_) => fs::create_dir(&path)?,
        }
    }
    Ok(())
}

/// The folder for copies that the user may want.
pub fn saved_folder(project: &Project) -> PathBuf {
    project.state.join("saved")
}

/// Puts `files` under their own names in a new folder, which it gives unless there are none.
pub fn save_copies<'a>(
    project: &Project,
    files: impl Iterator<Item = (&'a Name, &'a Version)>,
) -> io::Result<Option<PathBuf>> {
    let folder = saved_folder(project).join((disk::list(&saved_folder(project)).count() + 1).to_string());
    let mut any = false;
    for (name, version) in files.filter(|(_, version)| version.kind == Kind::File) {
        let copy = folder.join(name.path());
        fs::create_dir_all(copy.parent().unwrap_or(&folder)).at(&copy)?;
        writer::write_version(&project.objects, version, &copy, None)?;
        any = true;
    }
    Ok(any.then_some(folder))
}
