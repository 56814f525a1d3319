//! An executor's stay in a tree.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use parking_lot::Mutex;

use crate::error::Error;
use crate::os;
use crate::trees::{Relocation, TreeEntry, TreeSettings, share_lock};

pub struct EnteredTree {
    settings: TreeSettings,
    /// It tells the keeper that the tree is in use.
    lock: File,
    /// An idle process in the overlay. Others cannot join through the executor itself, which lets nobody look at it.
    holder: Mutex<Option<Child>>,
}

impl EnteredTree {
    /// Enters the tree, and points the paths in `env` at it.
    pub fn enter(
        settings: &TreeSettings,
        has_own_mounts: bool,
        env: &mut BTreeMap<String, String>,
    ) -> Result<Self, Error> {
        let lost = |error| Error::Lost(format!("cannot enter the tree {}: {error}", settings.folder.display()));
        let lock = share_lock(&settings.lock).map_err(lost)?;
        match &settings.entry {
            TreeEntry::Mount { upper, layers } => {
                let layers = [layers, std::slice::from_ref(&settings.root)].concat();
                let unshared = if has_own_mounts { Ok(()) } else { os::own_mounts() };
                let mounted = unshared
                    .and_then(|()| os::mount_overlay(&settings.root, &layers, upper, &settings.folder.join("work")));
                mounted.map_err(|error| Error::NoOverlay(error.to_string()))?;
            }
            TreeEntry::Join(holder) => os::join(*holder, true).map_err(lost)?,
            TreeEntry::Copy { files, .. } => Relocation::new(&settings.root, files).map_err(lost)?.environment(env),
            TreeEntry::InPlace => {}
        }
        Ok(Self { settings: settings.clone(), lock, holder: Mutex::default() })
    }

    pub fn leave(&self) {
        let _ = self.lock.unlock();
    }

    /// The id of a process through which others can join the overlay.
    pub fn share(&self) -> io::Result<u32> {
        let mut holder = self.holder.lock();
        if let Some(running) = holder.as_mut()
            && let Ok(None) = running.try_wait()
        {
            return Ok(running.id());
        }
        let mut idle = Command::new("/bin/sh");
        idle.args(["-c", "read -r _"]).env_clear().current_dir("/");
        idle.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        Ok(holder.insert(idle.spawn()?).id())
    }

    pub fn is_private(&self) -> bool {
        !matches!(self.settings.entry, TreeEntry::InPlace)
    }

    /// Whether it was entered through another executor, whose mounts are then this one's too.
    pub fn is_joined(&self) -> bool {
        matches!(self.settings.entry, TreeEntry::Join(_))
    }

    pub fn is_overlay(&self) -> bool {
        matches!(self.settings.entry, TreeEntry::Mount { .. } | TreeEntry::Join(_))
    }

    pub fn checkout(&self) -> &Path {
        &self.settings.root
    }

    /// The top of the tree, as its commands see it.
    pub fn top(&self) -> &Path {
        match &self.settings.entry {
            TreeEntry::Copy { files, .. } => files,
            _ => self.checkout(),
        }
    }

    /// If it is a copy, what it reads of the checkout.
    pub fn borrowed(&self) -> Option<&[PathBuf]> {
        match &self.settings.entry {
            TreeEntry::Copy { readable, .. } => Some(readable),
            _ => None,
        }
    }

    /// If it is a copy and `path` is in the checkout, the copy's own.
    pub fn in_copy(&self, path: &Path) -> Option<PathBuf> {
        let inside = path.strip_prefix(self.checkout()).ok()?;
        (!path.starts_with(self.top())).then(|| self.top().join(inside).components().collect())
    }
}
