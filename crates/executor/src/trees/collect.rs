//! Telling what a tree has changed.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::Metadata;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::disk::{self, Stamp};
use super::history::History;
use super::ignored::{Class, Rules};
use super::ledger::Ledger;
use super::messages::{Purpose, Way};
use super::name::Name;
use super::objects::{Kind, Version, is_file, link_target};
use super::origin::Origin;
use super::project::Project;
use super::protection::Protection;
use super::relocate::Relocation;
use super::stack::Stack;
use super::tree::Tree;
use super::work::{Edit, Output, Work};
use super::{copy, losses, overlay, repositories, shared};

/// All that a tree's changes are judged against.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub project: &'a Project,
    pub ledger: &'a Ledger,
    pub origin: &'a Origin,
    pub protection: &'a Protection,
}

#[derive(Default)]
pub struct Collected {
    /// What may land.
    pub work: Work,
    pub protected: Vec<Edit>,
    /// What else never lands, in words.
    pub left_behind: BTreeSet<String>,
    /// The stamp of all that has changed.
    pub stamps: BTreeMap<Name, Option<Stamp>>,
}

impl Collected {
    /// The files outside ignored ones that were there, and were changed or deleted.
    pub fn rewritten_names(&self) -> impl Iterator<Item = &Name> {
        let is_rewritten = |edit: &&Edit| !edit.ignored && is_file(edit.before.as_ref()) && edit.before != edit.after;
        self.work.edits.iter().filter(is_rewritten).map(|edit| &edit.name)
    }

    /// The protected files that were changed, but for by-products.
    pub fn protected_names(&self) -> impl Iterator<Item = &Name> {
        self.protected.iter().filter(|edit| !edit.ignored).map(|edit| &edit.name)
    }
}

/// Where a file of the tree really is, and what.
type Found = Option<(PathBuf, Metadata)>;

/// The changes in `tree` as it is now. Their contents are stored, but for those of outputs.
pub fn collect(context: Context, tree: &Tree) -> io::Result<Collected> {
    let Context { project, origin, ledger, protection } = context;
    let files = tree.files(project);
    let base = if tree.way == Way::Overlay { tree.lower(project) } else { project.files() };
    let mut collector = Collector {
        context,
        tree,
        old_rules: Rules::new(base.clone(), origin.repository.as_ref()),
        new_rules: Rules::new(files.clone(), origin.repository.as_ref()),
        relocation: tree.relocation_back(project)?,
        history: History::new(project, ledger, protection, tree),
        files,
        base,
        caches: BTreeMap::new(),
        collected: Collected::default(),
    };
    for name in collector.candidates() {
        let found = collector.files.find(&name);
        let stamp = found.as_ref().map(|(_, metadata)| Stamp::of(metadata));
        if tree.seen.get(&name) != Some(&stamp) {
            collector.add(&name, found)?;
            collector.collected.stamps.insert(name, stamp);
        }
    }
    let Collector { mut collected, caches, history, .. } = collector;
    let work = &mut collected.work;
    work.id = tree.id;
    work.owner = tree.owner.clone();
    work.caches = caches.into_iter().collect();
    // A folder stays for as long as something protected is in it.
    let guarded = collected.protected.iter().filter(|edit| edit.before.is_some());
    let guarded: BTreeSet<_> = guarded.flat_map(|edit| edit.name.folders()).collect();
    work.edits.retain(|edit| !guarded.contains(&edit.name));
    if tree.way != Way::Shared && collected.protected.iter().any(|edit| !edit.ignored) {
        // They may have been built from what never lands.
        work.outputs.clear();
        work.caches.clear();
    }
    // That a file was touched matters only to outputs that may have been built from another content.
    if work.outputs.is_empty() && !work.edits.iter().any(|edit| edit.ignored) {
        work.edits.retain(|edit| edit.before != edit.after);
    }
    if tree.way != Way::Shared {
        work.losses = losses::find(&work.edits, origin, ledger, &project.objects)?;
    }
    history.add_to(work, &mut collected.left_behind)?;
    Ok(collected)
}

struct Collector<'a> {
    context: Context<'a>,
    tree: &'a Tree,
    files: Stack,
    /// What the tree was made from.
    base: Stack,
    old_rules: Rules,
    new_rules: Rules,
    relocation: Option<Relocation>,
    history: History<'a>,
    caches: BTreeMap<Name, usize>,
    collected: Collected,
}

impl Collector<'_> {
    fn candidates(&mut self) -> BTreeSet<Name> {
        let Context { project, protection, .. } = self.context;
        let top = self.tree.top(project);
        let stamps = match self.tree.way {
            Way::Overlay => {
                let mut names = overlay::candidates(project, self.tree);
                names.extend(self.tree.seen.keys().cloned());
                return names;
            }
            Way::Copy => copy::stamps(&top, |name, metadata| {
                disk::make_accessible(&top.join(name.path()), metadata);
                true
            }),
            Way::Shared => shared::scan(project, protection, &mut self.new_rules, &mut self.tree.unwatched.clone()),
        };
        let differing = stamps.iter().filter(|(name, stamp)| self.tree.seen.get(name) != Some(stamp));
        let missing = self.tree.seen.iter().filter(|(name, _)| !stamps.contains_key(name));
        differing.chain(missing).map(|(name, _)| name.clone()).collect()
    }

    fn add(&mut self, name: &Name, found: Found) -> io::Result<()> {
        let Context { project, protection, origin, .. } = self.context;
        let found = found.filter(|(_, metadata)| metadata.is_dir() || metadata.is_file() || metadata.is_symlink());
        if let Some(repository) = repositories::folder_of(name, [&self.files, &self.base]) {
            if self.history.note(&repository, name) {
                return Ok(());
            }
            return self.add_to_new_repository(&repository, name, found);
        }
        let was_folder = self.was_folder(name);
        let is_folder = found.as_ref().map(|(_, metadata)| metadata.is_dir());
        if was_folder == is_folder && is_folder != Some(false) {
            return Ok(());
        }
        let is_only_folder = was_folder.into_iter().chain(is_folder).all(|is_folder| is_folder);
        let class = self.class(name, is_only_folder);
        let is_link = found.as_ref().is_some_and(|(_, metadata)| metadata.is_symlink());
        let is_protected = protection.covers(name, &mut self.old_rules)
            || (protection.matches(name) && origin.tracked().contains(name))
            || (is_link && protection.covers_link(name));
        if is_protected {
            return self.add_protected(name, found, is_only_folder);
        }
        if self.tree.way == Way::Shared && class != Class::Source {
            return Ok(());
        }
        let is_thrown_away = self.tree.way != Way::Shared && self.tree.purpose == Purpose::Scratch;
        if is_thrown_away && (class == Class::Ignored || (class == Class::Source && was_folder.is_none())) {
            return Ok(());
        }
        let is_git_setting = self.tree.way != Way::Shared && protection.is_git_setting(name);
        if let (Class::Output(cache), false) = (class.clone(), is_git_setting) {
            let is_newer = |(_, metadata): (_, Metadata)| disk::changed_at(&metadata) > self.tree.made;
            if found.is_some() || is_only_folder || !project.files().find(name).is_some_and(is_newer) {
                self.collected.work.outputs.push(Output { name: name.clone(), exists: found.is_some() });
                *self.caches.entry(cache).or_default() += usize::from(!is_only_folder);
            }
            return Ok(());
        }
        let Some(edit) = self.edit(name, found, class != Class::Source)? else { return Ok(()) };
        if !is_git_setting {
            self.collected.work.edits.push(edit);
        } else if edit.before != edit.after && !is_only_folder {
            self.collected.left_behind.insert(project.shown(name));
        }
        Ok(())
    }

    fn add_protected(&mut self, name: &Name, found: Found, is_only_folder: bool) -> io::Result<()> {
        // What a test suite leaves beside its tests is dropped without a word.
        let is_by_product = match self.old_rules.class(name, is_only_folder) {
            Class::Source => false,
            _ if self.context.origin.tracked().contains(name) => false,
            Class::Ignored => self.was_folder(name).is_none(),
            Class::Output(_) => name.as_ref().contains("__pycache__") || self.was_folder(name).is_none(),
        };
        if is_only_folder || (is_by_product && self.tree.way != Way::Shared) {
            return Ok(());
        }
        let Some(edit) = self.edit(name, found, is_by_product)? else { return Ok(()) };
        let was_file = edit.before.as_ref().is_some_and(|before| before.kind == Kind::File);
        if self.tree.way != Way::Shared && was_file && !self.context.protection.hidden.contains(name) {
            // It lands as only touched, so that what was built from the worker's version is built again.
            self.collected.work.edits.push(Edit { after: edit.before.clone(), ..edit.clone() });
        }
        if edit.before != edit.after {
            self.collected.protected.push(edit);
        }
        Ok(())
    }

    /// A repository that the checkout lacks lands as files, without anything that could make git run a program.
    fn add_to_new_repository(&mut self, repository: &Name, name: &Name, found: Found) -> io::Result<()> {
        let project = self.context.project;
        let is_folder = found.as_ref().is_some_and(|(_, metadata)| metadata.is_dir());
        if is_folder && self.was_folder(name) == Some(true) {
            return Ok(());
        }
        let part = name.beneath(repository).unwrap_or_default();
        let is_link = found.as_ref().is_some_and(|(_, metadata)| metadata.is_symlink());
        let is_safe = match &found {
            None => true,
            Some(_) if is_link => false,
            Some(_) if is_folder || part == "config" => true,
            Some(_) if name == repository => self.leads_to_submodule(name),
            Some(_) if part == "objects/info/alternates" => self.borrows_from_checkout(name),
            Some(_) => !repositories::is_setting(part),
        };
        if !is_safe || self.context.protection.covers(name, &mut self.old_rules) {
            self.collected.left_behind.insert(project.shown(name));
            return Ok(());
        }
        let Some(mut edit) = self.edit(name, found, true)? else { return Ok(()) };
        if let Some(config) = edit.after.as_mut().filter(|after| part == "config" && after.kind == Kind::File) {
            let text = project.objects.read(config)?.unwrap_or_default();
            let harmless = repositories::harmless_config(&String::from_utf8_lossy(&text));
            config.id = project.objects.store_bytes(harmless.as_bytes())?;
        }
        self.collected.work.edits.push(edit);
        Ok(())
    }

    /// Whether the list of stores `name` has only the checkout's own, as that of a clone of a copy does.
    fn borrows_from_checkout(&self, name: &Name) -> bool {
        let Some(repository) = &self.context.origin.repository else { return false };
        let stores = self.files.read(name).unwrap_or_default();
        stores.lines().all(|store| Path::new(store) == repository.common.join("objects"))
    }

    /// Whether the `.git` file `name` names a repository inside the checkout's own.
    fn leads_to_submodule(&self, name: &Name) -> bool {
        let text = self.files.read(name).unwrap_or_default();
        let up = "../".repeat(name.folders().count());
        let module = text.trim().strip_prefix(&format!("gitdir: {up}.git/modules/"));
        module.is_some_and(|module| !module.contains(".."))
    }

    /// Whether `name` was a folder when the tree was last looked at, if it was there.
    fn was_folder(&self, name: &Name) -> Option<bool> {
        match self.tree.seen.get(name) {
            Some(stamp) => stamp.map(Stamp::is_folder),
            None if self.tree.way == Way::Overlay => self.base.find(name).map(|(_, metadata)| metadata.is_dir()),
            None => None,
        }
    }

    /// A worker's own ignore rules count only for files that it has made, and hide none outside a folder.
    fn class(&mut self, name: &Name, is_folder: bool) -> Class {
        let old = self.old_rules.class(name, is_folder);
        if self.tree.way != Way::Shared && self.context.project.files().has(name) {
            let is_tracked = old != Class::Source && self.context.origin.tracked().contains(name);
            return if is_tracked { Class::Source } else { old };
        }
        match (self.new_rules.class(name, is_folder), old) {
            (Class::Source, _) => Class::Source,
            _ if self.tree.way == Way::Shared && self.context.origin.tracked().contains(name) => Class::Source,
            (new, Class::Output(_)) => new,
            (Class::Output(cache), _) if !self.context.project.files().has(&cache) => Class::Output(cache),
            (_, Class::Source) if !is_folder && self.new_rules.ignored_folder(name).is_none() => Class::Source,
            _ => Class::Ignored,
        }
    }

    /// The change to `name`, unless it is a file that the tree never had.
    fn edit(&self, name: &Name, found: Found, ignored: bool) -> io::Result<Option<Edit>> {
        let before = self.before(name)?;
        // Just after the tree's caches, which may have been built from it.
        let latest = self.tree.made + Duration::from_millis(1);
        let modified = found.as_ref().filter(|_| ignored).and_then(|(_, metadata)| metadata.modified().ok());
        let modified = modified.map(|modified| modified.min(latest));
        let after = match found {
            Some((path, metadata)) => self.store(&path, &metadata)?,
            None => None,
        };
        let was_known = before.as_ref().is_some_and(|before| before.kind != Kind::Unknown);
        let is_change = after.is_some() || was_known || (before.is_some() && self.tree.way == Way::Shared);
        Ok(is_change.then(|| Edit { name: name.clone(), before, after, ignored, modified }))
    }

    fn store(&self, path: &Path, metadata: &Metadata) -> io::Result<Option<Version>> {
        let objects = &self.context.project.objects;
        match self.relocation.as_ref().filter(|_| metadata.is_symlink()) {
            Some(relocation) => {
                let target = link_target(path)?;
                let borrowed = Path::new(std::ffi::OsStr::from_bytes(&target));
                if copy::is_borrowed(&self.context.project.root, borrowed) {
                    return objects.store(borrowed);
                }
                let id = objects.store_bytes(&relocation.text(&target))?;
                Ok(Some(Version { kind: Kind::Link, id, mode: 0 }))
            }
            None => objects.store(path),
        }
    }

    /// What `name` was when the tree began.
    fn before(&self, name: &Name) -> io::Result<Option<Version>> {
        let Context { project, ledger, origin, .. } = self.context;
        if let Some(version) = self.tree.bases.get(name) {
            return Ok(version.clone());
        }
        if let Some(edit) = ledger.landed_edit(&self.tree.landings, name) {
            return Ok(edit.after.clone());
        }
        let seen = self.tree.seen.get(name).copied().flatten();
        if self.tree.way != Way::Overlay && seen.is_none() {
            return Ok(None);
        }
        if self.tree.way == Way::Shared {
            let version = origin.version(name)?;
            return Ok(if seen.is_some_and(Stamp::is_folder) {
                Some(Version::folder(0o755))
            } else {
                version.or(Some(Version::unknown()))
            });
        }
        let is_unchanged = |(_, metadata): &(PathBuf, Metadata)| disk::changed_at(metadata) <= self.tree.made;
        if let Some((path, _)) = project.files().find(name).filter(is_unchanged) {
            let version = project.objects.store(&path)?;
            // The user may have written it just now.
            if project.files().find(name).as_ref().is_some_and(is_unchanged) {
                return Ok(version);
            }
        }
        origin.version(name)
    }
}
