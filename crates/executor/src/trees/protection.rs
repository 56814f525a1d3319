//! The files of a checkout that no landing may change.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use super::git::Repository;
use super::ignored::Rules;
use super::ledger::Ledger;
use super::messages::Guarded;
use super::name::Name;
use super::origin::Origin;
use super::patterns::Patterns;
use super::project::{Project, name_from};
use super::{disk, hidden, links};
use crate::paths::{Resolved, resolve};

#[derive(Default)]
pub struct Protection {
    workspace: Name,
    patterns: Patterns,
    /// The files that are protected because they were there before the job.
    existing: HashSet<Name>,
    pub hidden: BTreeSet<Name>,
    /// The hooks and settings that git reads from outside its own folder.
    git_settings: Vec<Name>,
}

impl Protection {
    pub fn new(project: &Project, ledger: &Ledger, origin: &Origin, guarded: &Guarded) -> Self {
        let stated = &guarded.protected[..];
        let git_settings = origin.repository.iter().flat_map(git_settings);
        let git_settings = git_settings.filter(|path| path.starts_with(&project.root) && *path != project.root);
        let mut protection = Self {
            workspace: project.workspace.clone(),
            patterns: Patterns::new(stated),
            existing: existing_files(project, ledger, origin, &Patterns::new(&guarded.existing)),
            hidden: hidden::find(project, &guarded.hidden),
            git_settings: git_settings.map(|path| name_from(&project.root, &path)).collect(),
        };
        if !protection.patterns.is_empty() {
            let workspace = project.root.join(project.workspace.path());
            let linked = links::linked(&workspace, stated, protection.links(project, &mut origin.rules()));
            protection.patterns = Patterns::new(&[stated, &[linked]].concat());
        }
        protection
    }

    /// Whether the job protects the file `name`. `rules` are the checkout's, which no worker has changed.
    pub fn covers(&self, name: &Name, rules: &mut Rules) -> bool {
        self.is_listed(name)
            || (self.matches(name) && rules.ignored_folder(name).is_none_or(|folder| self.reaches_into(&folder)))
    }

    /// The same for a file that git tracks, which is never ignored.
    pub fn matches(&self, name: &Name) -> bool {
        self.is_listed(name) || self.in_workspace(name).is_some_and(|path| self.patterns.cover(&path))
    }

    fn is_listed(&self, name: &Name) -> bool {
        self.existing.contains(name) || self.hidden.contains(name)
    }

    /// Whether a link called `name` would lead protected paths elsewhere.
    pub fn covers_link(&self, name: &Name) -> bool {
        self.in_workspace(name).is_some_and(|path| !self.patterns.through(&path).is_empty())
    }

    /// Whether a pattern names the ignored `folder`.
    pub fn reaches_into(&self, folder: &Name) -> bool {
        self.in_workspace(folder).is_some_and(|path| self.patterns.name_folder(&path))
    }

    pub fn is_git_setting(&self, name: &Name) -> bool {
        self.git_settings.iter().any(|setting| name == setting || name.beneath(setting).is_some())
    }

    fn in_workspace(&self, name: &Name) -> Option<PathBuf> {
        name.path().strip_prefix(self.workspace.path()).ok().map(Path::to_owned)
    }

    /// The workspace's symbolic links, but for those in ignored folders.
    fn links(&self, project: &Project, rules: &mut Rules) -> Vec<PathBuf> {
        let mut links = vec![];
        disk::walk(&project.root, &self.workspace, &mut |name, metadata| {
            if metadata.is_symlink() {
                links.extend(self.in_workspace(name));
            }
            let is_folder = metadata.is_dir() && name.file_name() != ".git";
            is_folder && (!rules.is_ignored_folder(name) || self.reaches_into(name))
        });
        links
    }
}

/// The files that `patterns` match, but for ignored ones and those that the job has made.
fn existing_files(project: &Project, ledger: &Ledger, origin: &Origin, patterns: &Patterns) -> HashSet<Name> {
    if patterns.is_empty() {
        return HashSet::new();
    }
    let is_matched =
        |name: &Name| name.path().strip_prefix(project.workspace.path()).is_ok_and(|it| patterns.cover(it));
    let files = origin.sources().into_iter().chain(origin.tracked().iter().cloned());
    let matched = files.filter(|name| is_matched(name) && !ledger.was_made_by_job(name));
    matched.flat_map(|name| with_link_targets(project, name)).collect()
}

/// `name`, and if it is a link, the project's files that can be changed through it.
fn with_link_targets(project: &Project, name: Name) -> Vec<Name> {
    let path = project.root.join(name.path());
    if !path.is_symlink() {
        return vec![name];
    }
    let Resolved { real, links } = resolve(&path);
    let passed = links.into_iter().map(|(link, _)| link).chain([real]);
    let inside = passed.filter(|path| path.starts_with(&project.root) && *path != project.root);
    let names = inside.map(|path| name_from(&project.root, &path));
    let files = project.files();
    names
        .flat_map(|name| files.descendants(&name).into_iter().chain([name]))
        .filter(|name| files.has_file(name))
        .collect()
}

/// Where the hooks of `repository` really are, and the files that its settings come from.
fn git_settings(repository: &Repository) -> Vec<PathBuf> {
    let hooks = repository.path_setting("core.hookspath").unwrap_or_else(|| repository.common.join("hooks"));
    let hooks = resolve(&hooks).real;
    let mut paths: Vec<_> = disk::list(&hooks).map(|(name, _)| resolve(&hooks.join(name)).real).collect();
    // Husky's own hooks run those in the folder above.
    paths.push(if hooks.ends_with(".husky/_") { hooks.with_file_name("").components().collect() } else { hooks });
    for setting in repository.settings() {
        paths.push(setting.file.clone());
        if setting.key.starts_with("include") && setting.key.ends_with(".path") {
            paths.push(resolve(&setting.file.with_file_name(&setting.value)).real);
        }
    }
    paths.sort();
    paths.dedup();
    paths
}
