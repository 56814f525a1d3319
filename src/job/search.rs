//! Finds templates by name: in the project, then in its sources, the user's folder and the bundle.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::files::Files;
use super::folders::Folders;
use super::layer::Layer;
use super::origin::Origin;
use super::sources::Lock;
use super::template_files::{self, template_folder, template_in, templates_in};
use crate::problem::Problem;
use crate::text;

/// The folders to search, in order. A source is fetched only if it holds what is `wanted`.
pub(super) fn search_path(folders: &Folders, files: &mut Files, wanted: Option<&str>) -> Result<Vec<PathBuf>, Problem> {
    let mut path = Vec::new();
    for project in folders.project() {
        path.extend(template_files::FOLDERS.map(|name| project.join(name)));
    }
    let lock = Lock::read(folders, files)?;
    for pin in lock.pins.values() {
        let is_wanted = pin.templates.iter().any(|held| Some(held.as_str()) == wanted);
        let root = if is_wanted { lock.files(pin)? } else { folders.source_cache().join(&pin.tree) };
        path.push(template_folder(&root));
    }
    if let Some(user) = &folders.user {
        path.push(user.join("jobs"));
    }
    // A relative path is in the bundle.
    path.push("jobs".into());
    Ok(path)
}

/// The file of the template `name`. The layer that `asks` is passed over, so that it can extend its namesake.
pub(super) fn find_template(
    folders: &Folders,
    files: &mut Files,
    name: &str,
    asks: Option<&Layer>,
) -> Result<PathBuf, Problem> {
    let is_other = |path: &PathBuf| asks.is_none_or(|layer| layer.document.path != *path);
    let beside = asks.and_then(|layer| template_in(files, &layer.folder, name)).filter(is_other);
    // A template that was made elsewhere means the one that came with it.
    let made_elsewhere = asks.is_some_and(|layer| matches!(layer.origin, Origin::Source | Origin::Bundled));
    if made_elsewhere && let Some(path) = beside {
        return Ok(path);
    }
    let searched = search_path(folders, files, Some(name))?;
    for folder in &searched {
        if let Some(path) = template_in(files, folder, name).filter(is_other) {
            return Ok(path);
        }
    }
    let names: BTreeSet<_> = searched.iter().flat_map(|folder| templates_in(folder)).collect();
    let help = match beside.as_ref().and_then(|path| path.file_name()) {
        Some(file) => format!("write the file beside this one as `./{}`", file.display()),
        None => text::suggest(name, names.iter().map(String::as_str)),
    };
    Err(Problem::new(format!("there is no template `{}`", text::preview(name, 80))).help(help))
}
