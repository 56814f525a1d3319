//! Finding the AGENTS.md files that apply to a workspace.

use std::io::Read;
use std::path::Path;

use crate::disk;

/// More than any context could take.
const LONGEST: u64 = 1 << 20;

/// The path and text of each folder's `AGENTS.override.md`, or else its `AGENTS.md`, from the repository's root down
/// to `workspace`. Outside a repository only the workspace's own counts.
pub fn instructions(workspace: &Path) -> Vec<(String, String)> {
    let Ok(workspace) = workspace.canonicalize() else { return Vec::new() };
    let root = disk::repository_root(&workspace).unwrap_or(&workspace);
    let read = |path: &Path| {
        // This may run outside the sandbox, where a link that a worker made must not lead to a credential.
        let real = path.canonicalize().ok().filter(|real| real.starts_with(root) && real.is_file())?;
        let mut bytes = Vec::new();
        std::fs::File::open(real).ok()?.take(LONGEST).read_to_end(&mut bytes).ok()?;
        let text = String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').replace("\r\n", "\n");
        (!text.trim().is_empty()).then(|| (path.display().to_string(), text))
    };
    let folders = workspace.ancestors().take_while(|folder| folder.starts_with(root));
    let mut found: Vec<_> = folders
        .filter_map(|folder| ["AGENTS.override.md", "AGENTS.md"].iter().find_map(|name| read(&folder.join(name))))
        .collect();
    found.reverse();
    found
}
