//! Paths as jobs use them. One on disk is absolute and a bundled one relative, so `../lua/cargo.lua` leads the same way
//! in both.

use std::path::{Component, Path, PathBuf};

use crate::bundled;
use crate::problem::Problem;

/// Whether `name` is written as a file's path, and not as the name of a template or a plugin.
pub(super) fn is_path(name: &str) -> bool {
    let ending = name.rsplit_once('.').is_some_and(|(_, ending)| ending.starts_with(char::is_alphabetic));
    ending || name.contains(['/', '\\'])
}

/// `path` without `.` and `..`.
pub(crate) fn normalize(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir if plain.file_name().is_some() => {
                plain.pop();
            }
            other => plain.push(other),
        }
    }
    plain
}

/// The true path of a folder, as far as it exists.
pub(super) fn real(folder: &Path) -> PathBuf {
    match (folder.canonicalize(), folder.parent(), folder.file_name()) {
        (Ok(real), ..) => real,
        (_, Some(parent), Some(name)) => real(parent).join(name),
        _ => Path::new(".").canonicalize().unwrap_or_default().join(folder),
    }
}

/// Refuses a file on disk that lies outside `within`.
pub(super) fn confined(path: PathBuf, within: &Path) -> Result<PathBuf, Problem> {
    if path.is_absolute() && !path.starts_with(within) {
        let problem = Problem::new(format!("{} is outside the template's source", path.display()));
        return Err(problem.help("a shared template may use only the files that come with it"));
    }
    Ok(path)
}

/// The names in a folder on disk or in the bundle, sorted.
pub(super) fn names_in(folder: &Path) -> Vec<String> {
    let mut names = Vec::new();
    if folder.is_relative() {
        names.extend(bundled::names(&folder.to_string_lossy()).map(String::from));
    } else if let Ok(entries) = folder.read_dir() {
        names.extend(entries.flatten().filter_map(|entry| entry.file_name().into_string().ok()));
    }
    names.sort();
    names
}
