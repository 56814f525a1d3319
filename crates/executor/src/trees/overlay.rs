//! Trees that are overlays: the layers that show them what has landed, and the paths that they may have changed.

use std::collections::BTreeSet;
use std::fs;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::disk::{self, At};
use super::ledger::{Ledger, Pending};
use super::name::Name;
use super::project::Project;
use super::tree::{LAYERS, Tree};
use super::writer::{Changes, Writer};
use crate::os;

/// Each layer slows every look-up, so beyond this many they are made anew as one.
const MOST_LAYERS: usize = 24;

/// The layers that hold what has landed and has yet to reach the checkout. None changes once it is made.
#[derive(Default)]
pub struct Layers {
    /// The topmost first.
    ids: Vec<u64>,
    /// How many of the ledger's landed works they cover.
    covered: usize,
}

impl Layers {
    /// Those that the next tree may need.
    pub fn in_use(&self, ledger: &Ledger) -> &[u64] {
        if self.covered > ledger.applied { &self.ids } else { &[] }
    }
    /// Adds what has landed since the last call, and gives the layers.
    pub fn catch_up(&mut self, project: &Project, ledger: &Ledger) -> io::Result<Vec<u64>> {
        if self.covered <= ledger.applied || self.ids.len() >= MOST_LAYERS {
            self.ids.clear();
            self.covered = ledger.applied;
        }
        let mut names = BTreeSet::new();
        for work in &ledger.landed[self.covered..] {
            names.extend(work.edits.iter().map(|edit| &edit.name));
            names.extend(work.outputs.iter().map(|output| &output.name));
        }
        if !names.is_empty() {
            let changes = names.into_iter().filter_map(|name| ledger.pending.get_key_value(name));
            self.ids.insert(0, make_layer(project, changes, &ledger.pending)?);
        }
        self.covered = ledger.landed.len();
        Ok(self.ids.clone())
    }
}

/// Makes a layer of `changes`, which are among `all`, and gives its id.
pub fn make_layer<'a>(
    project: &Project,
    changes: impl Iterator<Item = (&'a Name, &'a Pending)>,
    all: &Changes,
) -> io::Result<u64> {
    let id = project.new_id();
    let top = project.folder(LAYERS, id);
    fs::create_dir_all(&top).at(&top)?;
    Writer { project, top: &top, relocation: None }.write(changes, all)?;
    Ok(id)
}

/// Makes the folder for an overlay's own changes. Its permissions are those of the top.
pub fn make_upper(project: &Project, upper: &Path) -> io::Result<()> {
    fs::create_dir_all(upper).at(upper)?;
    fs::set_permissions(upper, project.root.metadata().at(&project.root)?.permissions()).at(upper)
}

/// Why an overlay would not show the checkout as it is, even if it could be mounted.
pub fn obstacle(project: &Project) -> Option<String> {
    if let Some(mount) = os::mount_beneath(&project.root) {
        return Some(format!("another file system is mounted at {}", mount.display()));
    }
    let user = rustix::process::geteuid();
    let group = rustix::process::getegid();
    let is_own = |metadata: &fs::Metadata| metadata.uid() == user.as_raw() && metadata.gid() == group.as_raw();
    let mut top = disk::list(&project.root).map(|(_, metadata)| metadata).chain(project.root.metadata());
    let has_foreign = !user.is_root() && top.any(|metadata| !is_own(&metadata));
    has_foreign.then(|| "the workspace has files of another user or group, which an overlay could not change".into())
}

/// The paths that may differ from what lies beneath `tree`.
pub fn candidates(project: &Project, tree: &Tree) -> BTreeSet<Name> {
    let upper = tree.top(project);
    let lower = tree.lower(project);
    let mut found = BTreeSet::new();
    disk::walk(&upper, &Name::default(), &mut |name, metadata| {
        let path = upper.join(name.path());
        disk::make_accessible(&path, metadata);
        let hides_what_is_beneath = !metadata.is_dir() || os::is_opaque(&path);
        if hides_what_is_beneath && lower.find(name).is_some_and(|(_, beneath)| beneath.is_dir()) {
            found.extend(lower.descendants(name));
        }
        found.insert(name.clone());
        true
    });
    found
}
