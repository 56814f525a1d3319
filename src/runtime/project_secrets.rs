//! The secrets that a project keeps in its own files, which programs may read but models must not be shown.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use nac_executor::trees::follow_pointer;

use crate::disk;

/// The files that are looked for in subfolders, which are too many to list.
const USUAL: [&str; 3] = [".env", ".env.local", ".env.production"];
/// The endings of files that only show what to put in the real one.
const EXAMPLES: [&str; 5] = ["example", "sample", "template", "dist", "defaults"];
/// The folders in which a repository keeps many projects.
const GROUPS: [&str; 3] = ["apps", "packages", "services"];
const MOST_SUBFOLDERS: usize = 200;
const LARGEST: usize = 1 << 20;

/// The variables in the `.env` files in, around and just beneath `workspace`, and the addresses of its git remotes.
pub(super) fn variables(workspace: &Path) -> Vec<(String, String)> {
    let root = disk::repository_root(workspace).unwrap_or(workspace);
    let around = workspace.ancestors().take_while(|folder| folder.starts_with(root));
    let (examples, mut files): (Vec<_>, Vec<_>) = around
        .flat_map(entries)
        .filter(|file| is_env_file(file))
        .partition(|file| file.extension().is_some_and(|ending| EXAMPLES.iter().any(|example| ending == *example)));
    let parents = GROUPS.iter().map(|group| workspace.join(group)).chain([workspace.into()]);
    let subfolders = parents.flat_map(|parent| fs::read_dir(parent).into_iter().flatten().flatten());
    for subfolder in subfolders.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())).take(MOST_SUBFOLDERS)
    {
        files.extend(USUAL.map(|name| subfolder.path().join(name)));
    }
    let placeholders: HashSet<_> = examples.iter().flat_map(|file| read(file)).collect();
    let mut variables: Vec<_> =
        files.iter().flat_map(|file| read(file)).filter(|it| !placeholders.contains(it)).collect();
    variables.extend(remotes(root).into_iter().map(|address| ("a git remote".into(), address)));
    variables.sort();
    variables
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn is_env_file(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    name.starts_with(".env") || name.ends_with(".env")
}

fn text(file: &Path) -> Option<String> {
    Some(disk::read_text(Some(file).filter(|file| file.is_file())?, LARGEST).ok()?.replace("\r\n", "\n"))
}

fn read(file: &Path) -> Vec<(String, String)> {
    let text = text(file).unwrap_or_default();
    let parsed = dotenvy::from_read_iter(text.as_bytes()).flatten();
    // Other programs take what this parser refuses or expands, and a model would see the line as it is written.
    let as_written = text.lines().filter_map(|line| {
        let (name, value) = line.trim_start_matches(['#', ' ']).trim_start_matches("export ").split_once('=')?;
        let value = value.split(" #").next()?.trim().trim_matches(['"', '\'']);
        (!value.starts_with(['$', '-'])).then(|| (name.trim().to_owned(), value.to_owned()))
    });
    parsed.chain(as_written).collect::<HashSet<_>>().into_iter().collect()
}

fn remotes(root: &Path) -> Vec<String> {
    let own = follow_pointer(&root.join(".git"), "gitdir:").unwrap_or_else(|| root.join(".git"));
    let common = follow_pointer(&own.join("commondir"), "").unwrap_or(own);
    let config = text(&common.join("config")).unwrap_or_default();
    config.split([' ', '\t', '\n', '"']).filter(|word| word.contains("://")).map(str::to_owned).collect()
}
