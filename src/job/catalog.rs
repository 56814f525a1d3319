//! Finds templates by name: in the project, then in its sources, the user's folder and the bundle.

use std::collections::{BTreeSet, HashSet};
use std::fmt;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::files::{Files, names_in};
use super::layers::{self, Layer};
use super::sources::{Lock, template_folder};
use super::{Loader, Param, params};
use crate::problem::Problem;
use crate::text;

/// Whose a file is.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    /// The job was given as text, or the value as an argument.
    Caller,
    /// In the workspace, or the repository around it.
    Project,
    /// In a source that the project added.
    Source,
    /// In the user's config folder.
    User,
    /// In nac itself.
    Bundled,
    /// Anywhere else on disk.
    Elsewhere,
}

impl fmt::Display for Origin {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// A job that can be run or extended by name.
#[derive(Debug, Clone, PartialEq, Serialize)]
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

/// Whether `name` is written as a file's path, and not as the name of a template or a plugin.
pub(super) fn is_path(name: &str) -> bool {
    let ending = name.rsplit_once('.').is_some_and(|(_, ending)| ending.starts_with(char::is_alphabetic));
    ending || name.contains(['/', '\\'])
}

/// The names of the templates in `folder`.
pub(super) fn templates_in(folder: &Path) -> Vec<String> {
    let stem = |file: &String| Some(file.strip_suffix(".yaml").or(file.strip_suffix(".yml"))?.to_owned());
    names_in(folder).iter().filter_map(stem).filter(|name| !name.starts_with('.')).collect()
}

pub(super) fn template_in(files: &mut Files, folder: &Path, name: &str) -> Option<PathBuf> {
    ["yaml", "yml"].iter().find_map(|ending| files.find(&folder.join(format!("{name}.{ending}"))))
}

impl Loader {
    /// Every template that a name leads to, in the order of the search. It fetches no source to list it.
    pub fn templates(&self) -> Vec<Template> {
        self.templates_with(Files::default())
    }

    pub(super) fn templates_with(&self, mut files: Files) -> Vec<Template> {
        let loader = self.absolute();
        let mut seen = HashSet::new();
        let mut all = Vec::new();
        for folder in loader.template_folders(&mut files, None).unwrap_or_default() {
            for name in templates_in(&folder).into_iter().filter(|name| seen.insert(name.clone())) {
                let found = template_in(&mut files, &folder, &name);
                let Some(path) = found.filter(|path| files.may_read(path).is_ok()) else { continue };
                let origin = loader.origin(&path).0;
                let mut template = Template { name, origin, path, description: None, params: vec![], problem: None };
                template.problem = loader.describe(&mut files, &mut template).err().map(|problem| problem.to_string());
                all.push(template);
            }
        }
        all
    }

    fn describe(&self, files: &mut Files, template: &mut Template) -> Result<(), Problem> {
        let top = Layer::new(self, &files.load(template.path.clone())?)?;
        let layers = layers::gather(self, files, top)?;
        let description = layers.iter().rev().find_map(|layer| layer.file.description.as_ref());
        template.description = description.map(|text| text.value.trim().into());
        template.params = params::declared(&layers)?.into_values().map(|known| known.param).collect();
        Ok(())
    }

    /// The folders to search. A source is fetched only if it holds what is `wanted`.
    fn template_folders(&self, files: &mut Files, wanted: Option<&str>) -> Result<Vec<PathBuf>, Problem> {
        let mut folders: Vec<_> =
            self.project_folders().flat_map(|top| [top.join("jobs"), top.join(".nac/jobs")]).collect();
        let lock = Lock::read(self, files)?;
        for pin in lock.pins.values() {
            let root = match wanted.is_some_and(|name| pin.templates.iter().any(|held| held == name)) {
                true => lock.files(self, pin)?,
                false => self.source_cache().join(&pin.tree),
            };
            folders.push(template_folder(&root));
        }
        folders.extend(self.user.iter().map(|user| user.join("jobs")));
        folders.push("jobs".into());
        Ok(folders)
    }

    /// The file of the template `name`. The layer that `asks` is passed over, so that it can extend its namesake.
    pub(super) fn find_template(
        &self,
        files: &mut Files,
        name: &str,
        asks: Option<&Layer>,
    ) -> Result<PathBuf, Problem> {
        let other = |path: &PathBuf| asks.is_none_or(|layer| layer.document.path != *path);
        let beside = asks.and_then(|layer| Some((layer, template_in(files, &layer.folder, name).filter(other)?)));
        // A template that was made elsewhere means the one that came with it.
        if let Some((Layer { origin: Origin::Source | Origin::Bundled, .. }, path)) = beside {
            return Ok(path);
        }
        let folders = self.template_folders(files, Some(name))?;
        folders.iter().find_map(|folder| template_in(files, folder, name).filter(other)).ok_or_else(|| {
            let names: BTreeSet<_> = folders.iter().flat_map(|folder| templates_in(folder)).collect();
            let help = match beside.as_ref().and_then(|(_, path)| path.file_name()) {
                Some(file) => format!("write the file beside this one as `./{}`", file.display()),
                None => text::suggest(name, names.iter().map(String::as_str)),
            };
            Problem::new(format!("there is no template `{}`", text::preview(name, 80))).help(help)
        })
    }

    /// Whose the file at `path` is, and the folder that the files it names must lie in.
    pub(super) fn origin(&self, path: &Path) -> (Origin, PathBuf) {
        let cache = self.source_cache();
        if let Some(root) = path.ancestors().find(|folder| folder.parent() == Some(&cache)) {
            return (Origin::Source, root.into());
        }
        let origin = if path.is_relative() {
            Origin::Bundled
        } else if self.user.as_ref().is_some_and(|user| path.starts_with(user)) {
            Origin::User
        } else if self.project_folders().any(|folder| path.starts_with(folder)) {
            Origin::Project
        } else {
            Origin::Elsewhere
        };
        (origin, "/".into())
    }
}
