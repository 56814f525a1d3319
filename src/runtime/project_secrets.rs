//! The secrets that a project keeps in its own files, which programs may read but models must not be shown.

use std::collections::{HashSet, VecDeque};
use std::fs;
use std::path::{Path, PathBuf};

use nac_executor::trees::follow_pointer;

use crate::disk;

/// The endings of files that only show what to put in the real one.
const EXAMPLES: [&str; 5] = ["example", "sample", "template", "dist", "defaults"];
/// How many names are looked at beneath the workspace, the nearest first, so that a large one starts as quickly.
const MOST_NAMES: usize = 3000;
/// Folders that hold other people's files, as those with a dot may.
const FOREIGN: [&str; 4] = ["node_modules", "target", "vendor", "venv"];
const LARGEST: usize = 1 << 20;

/// The variables in the `.env` files in, around and beneath `workspace`, and the addresses of its git remotes.
pub(super) fn variables(workspace: &Path) -> Vec<(String, String)> {
    let root = disk::repository_root(workspace).unwrap_or(workspace);
    let around = workspace.ancestors().skip(1).take_while(|folder| folder.starts_with(root)).flat_map(entries);
    let found = around.map(|entry| entry.path()).chain(nearest_files(workspace)).filter(|file| is_env_file(file));
    let is_example = |file: &PathBuf| file.extension().is_some_and(|ending| EXAMPLES.iter().any(|it| ending == *it));
    let (examples, files): (Vec<_>, Vec<_>) = found.partition(is_example);
    let placeholders: HashSet<_> = examples.iter().flat_map(|file| read(file)).collect();
    let mut variables: Vec<_> =
        files.iter().flat_map(|file| read(file)).filter(|it| !placeholders.contains(it)).collect();
    variables.extend(remotes(root).into_iter().map(|address| ("a git remote".into(), address)));
    variables.sort();
    variables
}

fn entries(folder: &Path) -> impl Iterator<Item = fs::DirEntry> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten()
}

fn nearest_files(workspace: &Path) -> Vec<PathBuf> {
    let mut files = vec![];
    let mut folders = VecDeque::from([workspace.to_owned()]);
    while let Some(folder) = folders.pop_front() {
        if files.len() + folders.len() > MOST_NAMES {
            // Those that it has no time to list may still have the usual one.
            files.push(folder.join(".env"));
            continue;
        }
        for entry in entries(&folder) {
            let name = entry.file_name();
            if !entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                files.push(entry.path());
            } else if !name.as_encoded_bytes().starts_with(b".") && !FOREIGN.iter().any(|foreign| name == *foreign) {
                folders.push_back(entry.path());
            }
        }
    }
    files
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
