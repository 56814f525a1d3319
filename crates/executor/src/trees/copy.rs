//! Trees that are copies, for where no overlay can be mounted. One that has been used is brought up to date by
//! difference, which takes about as long as a scan.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::{self, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use super::disk::{self, At, Stamp};
use super::ignored::{Class, Rules};
use super::name::Name;
use super::origin::Origin;
use super::relocate::Relocation;
use super::repositories;
use super::writer::make_folder;

/// An ignored file of this size is linked to, and cannot be written.
const HUGE: u64 = 256 << 20;
/// How many of the checkout's neighbours a copy links to.
const MOST_NEIGHBOURS: usize = 1000;

/// What a copy holds of the checkout.
#[derive(Default)]
pub struct Mirror {
    /// For each file, the stamps of the original and of the copy when that was made.
    copied: HashMap<Name, (Stamp, Stamp)>,
    /// What the copy borrows from the checkout.
    pub borrowed: Vec<PathBuf>,
}

/// What one refresh works with.
struct Copying<'a> {
    root: &'a Path,
    copy: &'a Path,
    relocation: Relocation,
    rules: Rules,
    origin: &'a Origin,
}

impl Mirror {
    /// Makes `copy` equal to the checkout at `root`.
    pub fn refresh(&mut self, root: &Path, copy: &Path, origin: &Origin) -> io::Result<()> {
        fs::create_dir_all(copy).at(copy)?;
        link_neighbours(root, copy);
        let mut copying =
            Copying { root, copy, relocation: Relocation::new(root, copy)?, rules: origin.rules(), origin };
        self.borrowed.clear();
        let mut present = HashSet::new();
        let mut failure = None;
        disk::walk(root, &Name::default(), &mut |name, metadata| {
            let holds_the_copy = metadata.is_dir() && copy.starts_with(root.join(name.path()));
            if failure.is_some()
                || holds_the_copy
                || !(metadata.is_dir() || metadata.is_file() || metadata.is_symlink())
            {
                return false;
            }
            present.insert(name.clone());
            match self.refresh_one(&mut copying, name, metadata) {
                Ok(enters) => enters,
                // The user may delete a file at any time, and may have some that they cannot read.
                Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::PermissionDenied) => false,
                Err(error) => {
                    failure = Some(error);
                    false
                }
            }
        });
        failure.map_or(Ok(()), Err)?;
        self.copied.retain(|name, _| present.contains(name));
        let mut extra = vec![];
        disk::walk(copy, &Name::default(), &mut |name, _| {
            if !present.contains(name) {
                extra.push(copy.join(name.path()));
            }
            present.contains(name) && !repositories::is_object_store(root, name)
        });
        extra.iter().try_for_each(|path| disk::remove_all(path))
    }

    /// Returns whether to enter it, if it is a folder.
    fn refresh_one(&mut self, copying: &mut Copying, name: &Name, metadata: &Metadata) -> io::Result<bool> {
        let Copying { root, copy, relocation, rules, origin } = copying;
        let from = root.join(name.path());
        let to = copy.join(name.path());
        if metadata.is_dir() {
            if repositories::is_object_store(root, name) {
                disk::remove_all(&to)?;
                repositories::borrow_objects(&from, &to)?;
                self.borrowed.push(from);
                return Ok(false);
            }
            make_folder(&to)?;
            fs::set_permissions(&to, fs::Permissions::from_mode(metadata.mode() | 0o700)).at(&to)?;
            return Ok(true);
        }
        let is_huge = metadata.len() >= HUGE && rules.class(name, false) == Class::Ignored;
        if is_huge {
            self.borrowed.push(from.clone());
        }
        let original = Stamp::of(metadata);
        let now = to.symlink_metadata().ok().map(|now| (original, Stamp::of(&now)));
        if now.is_some() && self.copied.get(name) == now.as_ref() {
            return Ok(false);
        }
        disk::remove_all(&to)?;
        if is_huge {
            std::os::unix::fs::symlink(&from, &to).at(&to)?;
        } else if metadata.is_symlink() && origin.tracked().contains(name) {
            // Or a commit would have the copy's path in it.
            std::os::unix::fs::symlink(fs::read_link(&from).at(&from)?, &to).at(&to)?;
        } else if !relocation.transfer(&from, &to, false)? {
            disk::copy_file(&from, &to)?;
        }
        self.copied.insert(name.clone(), (original, Stamp::of(&to.symlink_metadata().at(&to)?)));
        Ok(false)
    }
}

/// Whether a link to `target` stands in for a huge file of the checkout at `root`.
pub fn is_borrowed(root: &Path, target: &Path) -> bool {
    let is_huge = target.symlink_metadata().is_ok_and(|metadata| metadata.is_file() && metadata.len() >= HUGE);
    is_huge && crate::paths::resolve(target).real.starts_with(root)
}

/// Has a path such as `../library` lead from the copy to where it leads from the checkout.
fn link_neighbours(root: &Path, copy: &Path) {
    let Some(folder) = root.parent() else { return };
    for (name, _) in disk::list(folder).take(MOST_NEIGHBOURS) {
        // It fails for one that is linked already, and for the copy's own name.
        let _ = std::os::unix::fs::symlink(folder.join(&name), copy.with_file_name(&name));
    }
}

/// The stamp of everything in `top`, in the folders that are to be `entered`.
pub fn stamps(top: &Path, mut entered: impl FnMut(&Name, &Metadata) -> bool) -> BTreeMap<Name, Option<Stamp>> {
    let mut stamps = BTreeMap::new();
    disk::walk(top, &Name::default(), &mut |name, metadata| {
        let is_wanted = entered(name, metadata);
        if is_wanted {
            stamps.insert(name.clone(), Some(Stamp::of(metadata)));
        }
        is_wanted
    });
    stamps
}

/// Gives a new worktree at `to` the files that git ignores in the checkout at `from`, and says which it only links to.
pub fn copy_ignored(from: &Path, to: &Path, rules: &mut Rules) -> io::Result<Vec<PathBuf>> {
    let mut borrowed = vec![];
    let relocation = Relocation::new(from, to)?;
    let mut ignored = vec![];
    disk::walk(from, &Name::default(), &mut |name, metadata| {
        if (metadata.is_file() || metadata.is_symlink()) && rules.class(name, false) != Class::Source {
            ignored.push((name.clone(), metadata.len()));
        }
        let is_submodule =
            metadata.is_dir() && from.join(name.path()).join(".git").exists() && !rules.is_ignored_folder(name);
        name.file_name() != ".git" && !is_submodule
    });
    for (name, size) in ignored {
        let original = from.join(name.path());
        let copy = to.join(name.path());
        if copy.symlink_metadata().is_ok() || disk::open(&original).is_err_and(|_| !original.is_symlink()) {
            continue;
        }
        fs::create_dir_all(copy.parent().unwrap_or(to)).at(&copy)?;
        if size >= HUGE && rules.class(&name, false) == Class::Ignored {
            std::os::unix::fs::symlink(&original, &copy).at(&copy)?;
            borrowed.push(original);
        } else if !relocation.transfer(&original, &copy, false)? {
            disk::copy_file(&original, &copy)?;
        }
    }
    Ok(borrowed)
}
