//! A copy-on-write view of the places where tools keep their things, so that any tool works and none can change the
//! user's own.
//!
//! One process of a run, the holder, mounts the overlays, and every executor joins it. Workers thus see each other's
//! files and locks. What is written to caches stays for later jobs, and the rest only for the session. Criteria get a
//! view of their own, with the caches and none of the rest.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use crate::os::{self, Detached};
use crate::protocol::{Places, View, ViewFolders};
use crate::trees::{open_lock, remove_all};

/// Makes the namespaces that a run's executors share, and the view in them. It lasts as long as the locks.
pub fn hold(places: Option<Places>, folders: &ViewFolders) -> io::Result<(View, Vec<File>)> {
    os::own_mounts()?;
    let has_loopback = os::own_network().is_ok();
    let (session, session_lock) = claim(&folders.session)?;
    let (caches, caches_lock) = claim(&folders.caches)?;
    let mount_all = |places: &Places| {
        places.caches.iter().try_for_each(|cache| overlay(&caches, cache))?;
        stage(&session, &caches, places)
    };
    // Without them, as where nac's folder cannot hold an overlay, commands are granted the real caches.
    let places = places.filter(|places| mount_all(places).is_ok());
    Ok((View { holder: std::process::id(), has_loopback, session, caches, places }, vec![session_lock, caches_lock]))
}

/// The first numbered folder in `pool` that no process is using, and the lock that says that this one is. Two mounts
/// must not write to one folder.
fn claim(pool: &Path) -> io::Result<(PathBuf, File)> {
    let mut number = 0;
    loop {
        number += 1;
        let folder = pool.join(number.to_string());
        crate::disk::private_folder(&folder)?;
        let lock = open_lock(&folder)?;
        match lock.try_lock() {
            Err(fs::TryLockError::WouldBlock) => continue,
            locked => locked?,
        }
        lock.lock_shared()?;
        remove_all(&folder.join("work"))?;
        return Ok((folder.canonicalize()?, lock));
    }
}

/// Where `path` is seen in the view that is kept in `folder`.
pub fn staged(folder: &Path, path: &Path) -> PathBuf {
    folder.join("view").join(path.strip_prefix("/").unwrap_or(path))
}

/// Puts together in `folder` a view of `places`, whose caches are those mounted in `caches`.
pub fn stage(folder: &Path, caches: &Path, places: &Places) -> io::Result<()> {
    let home = staged(folder, &places.home);
    fs::create_dir_all(&home)?;
    for entry in fs::read_dir(&home)?.flatten() {
        // What an earlier run mounted on. A tool's own folder is not empty, and stays.
        let is_blank = entry.metadata().is_ok_and(|it| it.is_symlink() || (it.is_file() && it.len() == 0));
        let _ = if is_blank { fs::remove_file(entry.path()) } else { fs::remove_dir(entry.path()) };
    }
    for real in &places.others {
        let path = staged(folder, real);
        remove_all(&path)?;
        // The user may have removed it just now.
        let _ = match fs::read_link(real) {
            Ok(target) => std::os::unix::fs::symlink(target, &path),
            Err(_) => Detached::of(real).and_then(Detached::read_only).and_then(|it| attach(it, &path)),
        };
    }
    for real in &places.settings {
        // No overlay can be laid over a folder with another mount in it. Writing there is then refused.
        if overlay(folder, real).is_err() {
            attach(Detached::of(real)?.read_only()?, &staged(folder, real))?;
        }
    }
    for cache in &places.caches {
        // This fails inside such a folder, if the cache is not there yet.
        let _ = attach(Detached::of(&staged(caches, cache))?, &staged(folder, cache));
    }
    Ok(())
}

/// Shows `real` in the view in `folder`, which keeps what is written to it.
fn overlay(folder: &Path, real: &Path) -> io::Result<()> {
    let name = real.to_string_lossy().replace('%', "%25").replace('/', "%2F");
    let upper = folder.join("written").join(&name);
    let path = staged(folder, real);
    fs::create_dir_all(&upper)?;
    fs::create_dir_all(&path)?;
    let Ok(metadata) = real.metadata() else { return Detached::of(&upper)?.attach(&path) };
    fs::set_permissions(&upper, metadata.permissions())?;
    let work = folder.join("work").join(name);
    fs::create_dir_all(&work)?;
    os::mount_overlay(&path, &[real.into()], &upper, &work)
}

/// Puts `detached` at `path`, which it makes if need be.
pub fn attach(detached: Detached, path: &Path) -> io::Result<()> {
    if !path.exists() {
        fs::create_dir_all(path.parent().unwrap_or(path))?;
        if detached.is_folder() { fs::create_dir(path) } else { File::create(path).map(drop) }?;
    }
    detached.attach(path)
}

impl Places {
    /// Those that are written to copy-on-write.
    pub(super) fn writable(&self) -> impl Iterator<Item = &PathBuf> {
        self.settings.iter().chain(&self.caches)
    }
}

/// The home folder, as an executor in the view sees it.
pub struct HomeView {
    pub places: Places,
    /// Such a view is thrown away like all else that criteria write.
    pub is_for_criteria: bool,
}

impl HomeView {
    pub fn holds(&self, path: &Path) -> bool {
        path.starts_with(&self.places.home)
    }

    /// Whether `path` is in a dot-folder or a dot-file that the real home lacks, which commands may make.
    pub fn is_new_for_tool(&self, path: &Path) -> bool {
        let Places { home, others, .. } = &self.places;
        let first = path.strip_prefix(home).ok().and_then(|inside| inside.iter().next());
        first.is_some_and(|name| name.as_encoded_bytes().starts_with(b".") && !others.contains(&home.join(name)))
    }

    /// Removes what is new and no tool's, and gives the first of it. Nothing can keep a command from making that, but
    /// it must not take it for saved.
    pub fn remove_strays(&self) -> Option<PathBuf> {
        if self.is_for_criteria {
            return None;
        }
        let entries = fs::read_dir(&self.places.home).ok()?.flatten().map(|entry| entry.path());
        let strays: Vec<_> = entries.filter(|path| self.is_stray(path)).collect();
        strays.into_iter().filter(|path| remove_all(path).is_ok()).min()
    }

    /// What is mounted is the user's own, under whatever name, and must never be removed.
    fn is_stray(&self, path: &Path) -> bool {
        let mut known = self.places.others.iter().chain(self.places.writable());
        !self.is_new_for_tool(path) && !known.any(|known| known.starts_with(path)) && !os::may_hold_mount(path)
    }
}
