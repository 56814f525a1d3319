//! Finding the AGENTS.md files that apply to a workspace, and to the packages in it.

use std::collections::BTreeSet;
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::ignored::is_ignored;
use crate::paths::resolve;
use crate::{disk, text};

/// A folder's instructions are in the first of these that it has.
const NAMES: [&str; 4] = ["AGENTS.override.md", "AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md"];
/// More than any context could take.
const LONGEST: u64 = 1 << 20;

/// The path and text of each folder's `AGENTS.override.md`, or else its `AGENTS.md` or `CLAUDE.md`, from the
/// repository's root down to `workspace`. Outside a repository only the workspace's own counts.
pub fn instructions(workspace: &Path) -> Vec<(String, String)> {
    let Ok(workspace) = workspace.canonicalize() else { return Vec::new() };
    let root = disk::repository_root(&workspace).unwrap_or(&workspace);
    let mut found = Vec::new();
    for folder in workspace.ancestors().take_while(|folder| folder.starts_with(root)) {
        if let Some((name, text)) = of_folder(folder, root) {
            found.push((folder.join(name).display().to_string(), text));
        }
    }
    found.reverse();
    found
}

/// The same for the folders between `workspace` and each of `paths`, outer ones first, with paths from `workspace`.
pub fn package_instructions(workspace: &Path, paths: impl Iterator<Item = PathBuf>) -> Vec<(String, String)> {
    let root = disk::repository_root(workspace).unwrap_or(workspace);
    let mut packages = BTreeSet::new();
    for path in paths {
        let real = resolve(&path).real;
        let Ok(inside) = real.strip_prefix(workspace) else { continue };
        packages.extend(inside.ancestors().filter(|folder| folder.file_name().is_some()).map(Path::to_owned));
    }
    let mut found = Vec::new();
    for package in packages {
        let folder = workspace.join(&package);
        // What an ignored folder holds, such as a dependency, is not the project's own word.
        if let Some((name, text)) = of_folder(&folder, root)
            && !is_ignored(&folder, workspace)
        {
            found.push((package.join(name).display().to_string(), text));
        }
    }
    found
}

/// The name and text of the file with the instructions of `folder`.
fn of_folder(folder: &Path, root: &Path) -> Option<(&'static str, String)> {
    NAMES.into_iter().find_map(|name| Some((name, read(&folder.join(name), root)?)))
}

/// The text of the file `path`, unless it is blank or leads out of `root`.
fn read(path: &Path, root: &Path) -> Option<String> {
    // This may run outside the sandbox, where a link that a worker made must not lead to a credential.
    let real = path.canonicalize().ok().filter(|real| real.starts_with(root) && real.is_file())?;
    let mut bytes = Vec::new();
    std::fs::File::open(real).ok()?.take(LONGEST).read_to_end(&mut bytes).ok()?;
    let text = text::decode(&bytes).text;
    if text.trim().is_empty() { None } else { Some(text) }
}
