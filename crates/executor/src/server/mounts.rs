//! Arranging an executor's own mounts as its rules say, with the run's [view](super::home) over the user's places.
//!
//! Landlock cannot guard modes and times, nor anything inside a folder that it lets commands write.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use super::home::{attach, staged};
use crate::access::{Access, AccessRules};
use crate::os::{self, Detached};

/// What is put over a path.
enum Cover {
    With(Detached),
    /// An empty folder, which may hold the way to what is granted beneath it.
    Empty,
    /// An empty folder that commands can write.
    Scratch,
}

/// The outermost places of a view, and the folder that it is kept in.
pub struct Shown<'a> {
    pub tops: &'a [PathBuf],
    pub folder: &'a Path,
}

/// Makes all read-only that the `real` rules do not let commands write, and shows the view. The folders `staging` are
/// those in which views were put together, with nothing in them hidden yet.
pub fn arrange(real: &AccessRules, shown: &Shown, staging: &[&Path], scratch: &[PathBuf]) -> io::Result<()> {
    let mut covers = BTreeMap::new();
    for top in shown.tops {
        covers.insert(top.as_path(), Cover::With(Detached::of(&staged(shown.folder, top))?));
    }
    // A device can be written whatever its mount says.
    let is_device =
        |path: &Path| path.starts_with("/dev") && !os::TEMPORARY_FOLDERS.iter().any(|it| path.starts_with(it));
    for (path, access) in real.paths.iter().filter(|(path, _)| path.parent().is_some() && !is_device(path)) {
        let Ok(metadata) = path.metadata() else { continue };
        let is_in_view = shown.tops.iter().any(|top| path.starts_with(top));
        let cover = match access {
            Access::Write => Cover::With(Detached::of(path)?),
            Access::Hidden if is_in_view && metadata.is_dir() => Cover::Empty,
            Access::Hidden if is_in_view => Cover::With(Detached::closed_file()?),
            Access::Hidden | Access::Read => Cover::With(Detached::of(path)?.read_only()?),
        };
        covers.insert(path, cover);
    }
    covers.extend(staging.iter().map(|folder| (*folder, Cover::Empty)));
    covers.extend(scratch.iter().map(|folder| (folder.as_path(), Cover::Scratch)));

    os::make_all_read_only()?;
    let mut emptied = vec![];
    // Folders come before what is in them.
    for (path, cover) in covers {
        match cover {
            Cover::With(detached) => attach(detached, path)?,
            // It is covered already.
            Cover::Empty if !path.exists() => {}
            Cover::Empty => emptied.push(os::mount_empty(path).map(|()| path)?),
            Cover::Scratch => os::mount_empty(path)?,
        }
    }
    emptied.into_iter().try_for_each(os::make_read_only)?;
    os::own_terminals()
}
