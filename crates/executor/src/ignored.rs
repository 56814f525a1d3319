//! What `.gitignore` and `.ignore` files leave out.

use std::path::Path;

use ignore::WalkBuilder;

use crate::disk;

/// A name that only a rule for everything in a folder matches.
const ANY_NAME: &str = "nac-any-name";

/// A walk from `root` that takes in hidden files and leaves out ignored ones.
pub fn walk_from(root: &Path) -> WalkBuilder {
    let folder = if root.is_file() { root.parent().unwrap_or(root) } else { root };
    // Outside a repository `.gitignore` counts too, but inside one none above its root does.
    let in_repository = disk::repository_root(root).is_some();
    let mut walk = WalkBuilder::new(root);
    walk.hidden(false).require_git(in_repository).current_dir(folder);
    walk
}

/// Whether a rule leaves out `folder`, a folder above it, or everything in it. `workspace` itself is never ignored.
pub fn is_ignored(folder: &Path, workspace: &Path) -> bool {
    if folder == workspace {
        return false;
    }
    let is_top = |above: &&Path| *above == workspace || above.join(".git").exists();
    let top = folder.ancestors().find(is_top).unwrap_or(folder);
    let Ok(inside) = folder.strip_prefix(top) else { return false };
    let mut matchers = walk_from(top).build_matchers();
    matchers.iter_mut().any(|rules| rules.matched(inside.join(ANY_NAME), false).is_ignore())
}
