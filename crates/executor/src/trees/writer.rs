//! Puts landed or held changes into a tree that nobody is using yet.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use super::disk::{self, At};
use super::ledger::{Pending, staged_path};
use super::name::Name;
use super::objects::{Kind, Objects, Version};
use super::project::Project;
use super::relocate::Relocation;
use super::work::Edit;
use crate::os;

pub type Changes = BTreeMap<Name, Pending>;

pub struct Writer<'a> {
    pub project: &'a Project,
    pub top: &'a Path,
    /// Set for a copy. Otherwise `top` is a layer of an overlay, which marks what it deletes.
    pub relocation: Option<&'a Relocation>,
}

impl Writer<'_> {
    /// Writes `changes`. A folder that one of them deletes stays if anything in `all` is still beneath it.
    pub fn write<'a>(&self, changes: impl Iterator<Item = (&'a Name, &'a Pending)>, all: &Changes) -> io::Result<()> {
        for (name, change) in changes {
            if change.exists() {
                self.put(name, change)?;
            } else if !all.range(name.descendants()).any(|(_, beneath)| beneath.exists()) {
                self.delete(name)?;
            }
        }
        Ok(())
    }

    fn delete(&self, name: &Name) -> io::Result<()> {
        let is_gone = |folder: Name| self.top.join(folder.path()).symlink_metadata().is_ok_and(|it| !it.is_dir());
        if name.folders().any(is_gone) {
            return Ok(());
        }
        let path = self.top.join(name.path());
        disk::remove_all(&path)?;
        if self.relocation.is_none() {
            self.make_folders(name)?;
            os::make_whiteout(&path).at(&path)?;
        }
        Ok(())
    }

    fn put(&self, name: &Name, change: &Pending) -> io::Result<()> {
        self.make_folders(name)?;
        let path = self.top.join(name.path());
        match change {
            Pending::Edit(edit) => {
                let Some(version) = &edit.after else { return Ok(()) };
                if version.kind == Kind::Folder {
                    return make_folder(&path);
                }
                disk::remove_all(&path)?;
                write_version(&self.project.objects, version, &path, self.relocation)?;
                set_time(&path, edit);
                Ok(())
            }
            Pending::Output { work, .. } => {
                let staged = staged_path(self.project, *work, name);
                let Ok(metadata) = staged.symlink_metadata() else { return Ok(()) };
                if metadata.is_dir() {
                    return make_folder(&path);
                }
                disk::remove_all(&path)?;
                match self.relocation {
                    Some(relocation) if relocation.transfer(&staged, &path, true)? => Ok(()),
                    // A command may write to a copy's file in place.
                    Some(_) => disk::copy_file(&staged, &path),
                    None => fs::hard_link(&staged, &path).at(&path),
                }
            }
        }
    }

    fn make_folders(&self, name: &Name) -> io::Result<()> {
        name.folders().try_for_each(|folder| make_folder(&self.top.join(folder.path())))
    }
}

/// Gives the file at `path` the time that `edit` asks for, if any. A link keeps its own.
pub fn set_time(path: &Path, edit: &Edit) {
    if let Some(time) = edit.modified {
        let _ = disk::open(path).and_then(|file| file.set_modified(time));
    }
}

/// Makes a folder in place of whatever else is at `path`.
pub fn make_folder(path: &Path) -> io::Result<()> {
    if path.symlink_metadata().is_ok_and(|metadata| metadata.is_dir()) {
        return Ok(());
    }
    disk::remove_all(path)?;
    fs::create_dir(path).at(path)
}

/// Makes the file or link `path`, whose time is now, so that no build takes older output for its own.
pub fn write_version(
    objects: &Objects,
    version: &Version,
    path: &Path,
    relocation: Option<&Relocation>,
) -> io::Result<()> {
    let object = objects.path(version);
    if version.kind == Kind::Link {
        let target = fs::read(&object).at(&object)?;
        let target = relocation.map_or(target.clone(), |relocation| relocation.text(&target));
        return symlink(OsStr::from_bytes(&target), path).at(path);
    }
    let mut file = File::create_new(path).at(path)?;
    file.set_permissions(Permissions::from_mode(version.mode)).at(path)?;
    io::copy(&mut File::open(&object).at(&object)?, &mut file).at(path)?;
    Ok(())
}
