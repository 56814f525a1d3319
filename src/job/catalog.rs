//! Lists the templates that can be run or extended by name.

use std::collections::HashSet;
use std::path::PathBuf;

use serde::Serialize;

use super::declared::declared;
use super::extends::with_bases;
use super::files::Files;
use super::folders::Folders;
use super::layer::Layer;
use super::origin::Origin;
use super::param::Param;
use super::search::search_path;
use super::template_files::{template_in, templates_in};
use crate::problem::Problem;

/// A job that can be run or extended by name.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Template {
    /// Its file's name, without the ending.
    pub name: String,
    /// Whose it is.
    pub origin: Origin,
    /// Its file; a relative path if it is bundled.
    pub path: PathBuf,
    /// What it is for.
    pub description: Option<String>,
    /// Its parameters, with those of what it extends.
    pub params: Vec<Param>,
    /// Why it cannot be loaded, if it cannot.
    pub problem: Option<String>,
}

/// Every template that a name leads to, in the order of the search.
pub(super) fn templates(folders: &Folders, files: &mut Files) -> Vec<Template> {
    let mut seen = HashSet::new();
    let mut all = Vec::new();
    for folder in search_path(folders, files, None).unwrap_or_default() {
        for name in templates_in(&folder) {
            if !seen.insert(name.clone()) {
                continue;
            }
            let found = template_in(files, &folder, &name);
            let Some(path) = found.filter(|path| files.may_read(path).is_ok()) else { continue };
            let origin = folders.origin(&path);
            let mut template = Template { name, origin, path, description: None, params: vec![], problem: None };
            if let Err(problem) = describe(folders, files, &mut template) {
                template.problem = Some(problem.to_string());
            }
            all.push(template);
        }
    }
    all
}

fn describe(folders: &Folders, files: &mut Files, template: &mut Template) -> Result<(), Problem> {
    let top = Layer::parse(folders, &files.load(template.path.clone())?)?;
    let layers = with_bases(folders, files, top)?;
    let description = layers.iter().rev().find_map(|layer| layer.file.description.as_ref());
    template.description = description.map(|text| text.value.trim().into());
    template.params = declared(&layers)?.into_values().map(|known| known.param).collect();
    Ok(())
}
