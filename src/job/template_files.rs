//! Which files in a folder are templates.

use std::path::{Path, PathBuf};

use super::files::Files;
use super::paths::names_in;

/// Where a project or a source keeps its templates, in the order of the search.
pub(super) const FOLDERS: [&str; 2] = ["jobs", ".nac/jobs"];

/// The names of the templates in `folder`.
pub(super) fn templates_in(folder: &Path) -> Vec<String> {
    let stem = |file: &String| Some(file.strip_suffix(".yaml").or(file.strip_suffix(".yml"))?.to_owned());
    names_in(folder).iter().filter_map(stem).filter(|name| !name.starts_with('.')).collect()
}

/// The file of the template `name`, if `folder` has it.
pub(super) fn template_in(files: &mut Files, folder: &Path, name: &str) -> Option<PathBuf> {
    ["yaml", "yml"].iter().find_map(|ending| files.find(&folder.join(format!("{name}.{ending}"))))
}

/// Where a source whose files are at `root` keeps its templates.
pub(super) fn template_folder(root: &Path) -> PathBuf {
    let folders = FOLDERS.map(|folder| root.join(folder));
    folders.into_iter().find(|folder| folder.is_dir()).unwrap_or_else(|| root.into())
}
