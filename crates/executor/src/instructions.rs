//! Finding the AGENTS.md files that apply to a workspace.

use std::io::Read;
use std::path::Path;

use crate::{disk, text};

/// More than any context could take.
const LONGEST: u64 = 1 << 20;

/// The path and text of each folder's `AGENTS.override.md`, or else its `AGENTS.md`, from the repository's root down
/// to `workspace`. Outside a repository only the workspace's own counts.
pub fn instructions(workspace: &Path) -> Vec<(String, String)> {
    let Ok(workspace) = workspace.canonicalize() else { return Vec::new() };
    let root = disk::repository_root(&workspace).unwrap_or(&workspace);
    let folders = workspace.ancestors().take_while(|folder| folder.starts_with(root));
    let mut found = Vec::new();
    for folder in folders {
        for name in ["AGENTS.override.md", "AGENTS.md"] {
            let path = folder.join(name);
            if let Some(text) = read(&path, root) {
                found.push((path.display().to_string(), text));
                break;
            }
        }
    }
    found.reverse();
    found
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
