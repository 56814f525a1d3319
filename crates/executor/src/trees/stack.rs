//! Folders that lie over one another as those of an overlay do, read without mounting them.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::Metadata;
use std::path::{Path, PathBuf};

use super::disk;
use super::name::Name;
use crate::os;

/// The topmost first. It never follows a link.
#[derive(Clone)]
pub struct Stack(pub Vec<PathBuf>);

impl Stack {
    pub fn of(folder: &Path) -> Self {
        Self(vec![folder.into()])
    }

    /// Where `name` really is, and what.
    pub fn find(&self, name: &Name) -> Option<(PathBuf, Metadata)> {
        let file = name.path();
        let file = file.file_name()?;
        let paths = self.folders(&name.parent()).into_iter().map(|folder| folder.join(file));
        let mut found = paths.filter_map(|path| path.symlink_metadata().ok().map(|metadata| (path, metadata)));
        found.next().filter(|(_, metadata)| !os::is_whiteout(metadata))
    }

    pub fn has(&self, name: &Name) -> bool {
        self.find(name).is_some()
    }

    /// Whether `name` is there, and is no folder.
    pub fn has_file(&self, name: &Name) -> bool {
        self.find(name).is_some_and(|(_, metadata)| !metadata.is_dir())
    }

    /// The content of a small file.
    pub fn read(&self, name: &Name) -> Option<String> {
        let (path, metadata) = self.find(name)?;
        let is_fit = metadata.is_file() && metadata.len() <= super::objects::LARGEST_TEXT;
        let content = is_fit.then(|| std::fs::read(path).ok())??;
        Some(String::from_utf8_lossy(&content).into_owned())
    }

    /// All that is beneath `folder`, at any depth.
    pub fn descendants(&self, folder: &Name) -> Vec<Name> {
        let mut found = vec![];
        let mut folders = vec![folder.clone()];
        while let Some(folder) = folders.pop() {
            for (child, metadata) in self.children(&folder) {
                let name = folder.join(child);
                if metadata.is_dir() {
                    folders.push(name.clone());
                }
                found.push(name);
            }
        }
        found
    }

    fn children(&self, folder: &Name) -> BTreeMap<OsString, Metadata> {
        let mut children = BTreeMap::new();
        for real in self.folders(folder).iter().rev() {
            children.extend(disk::list(real));
        }
        children.retain(|_, metadata| !os::is_whiteout(metadata));
        children
    }

    /// The real folders that together are `folder`.
    fn folders(&self, folder: &Name) -> Vec<PathBuf> {
        let mut folders = self.0.clone();
        for part in folder.path().components() {
            let mut inner = vec![];
            for path in folders.iter().map(|folder| folder.join(part)) {
                let Ok(metadata) = path.symlink_metadata() else { continue };
                if !metadata.is_dir() {
                    break;
                }
                let hides_the_rest = self.0.len() > 1 && os::is_opaque(&path);
                inner.push(path);
                if hides_the_rest {
                    break;
                }
            }
            folders = inner;
        }
        folders
    }
}
