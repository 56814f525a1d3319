//! One tree on disk, and all that it takes to tell its changes after a crash.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::disk::{self, Stamp};
use super::git::Branches;
use super::ledger::Landings;
use super::messages::{Purpose, Way};
use super::name::Name;
use super::objects::Version;
use super::origin::Start;
use super::project::Project;
use super::relocate::Relocation;
use super::stack::Stack;
use super::work::{BranchMove, Owner};

pub const TREES: &str = "t";
pub const LAYERS: &str = "layers";

#[derive(Serialize, Deserialize)]
pub struct Tree {
    pub id: u64,
    /// The id that names its folder. A copy that is used again keeps its path.
    pub place: u64,
    pub owner: Owner,
    pub way: Way,
    pub purpose: Purpose,
    pub made: SystemTime,
    pub origin: Start,
    pub landings: Landings,
    /// The layers that hold those, the topmost first.
    pub layers: Vec<u64>,
    /// The content of `.git/HEAD` at its start.
    pub head: String,
    /// The branches that it began with, by repository.
    pub branches: BTreeMap<Name, Branches>,
    /// What its held work does to branches and that it cannot show: deletions, and moves that another came before.
    pub unshown_moves: Vec<BranchMove>,
    /// In the checkout itself, the folders that were ignored at its start.
    pub unwatched: BTreeSet<Name>,
    /// Where the held work that it began with met a conflict.
    pub conflicts: Vec<Name>,
    /// Set once its worker has ended. It then stays only for the processes in it.
    pub is_retired: bool,
    /// Whether what those write is added to its thread's held work, until that lands.
    pub is_held: bool,
    /// Files as they were when they were last looked at. Those that are still so have not changed.
    pub seen: BTreeMap<Name, Option<Stamp>>,
    /// What files were, where neither the landings nor the origin tells.
    pub bases: BTreeMap<Name, Option<Version>>,
}

impl Tree {
    /// Those that were saved, oldest first.
    pub fn load_all(project: &Project) -> Vec<Self> {
        let places = project.ids(TREES).into_iter();
        // One whose description a power cut has damaged has lost its files too.
        let mut trees: Vec<Self> =
            places.filter_map(|place| disk::load(&project.folder(TREES, place).join("tree.json")).ok()?).collect();
        trees.sort_by_key(|tree| tree.id);
        trees
    }

    pub fn save(&self, project: &Project) -> io::Result<()> {
        disk::save(&self.folder(project).join("tree.json"), self)
    }

    /// Makes its folder rubbish, which the next look removes.
    pub fn forget(&self, project: &Project) -> io::Result<()> {
        disk::remove_all(&self.folder(project).join("tree.json"))
    }

    pub fn folder(&self, project: &Project) -> PathBuf {
        project.folder(TREES, self.place)
    }

    /// The folder that its commands write to.
    pub fn top(&self, project: &Project) -> PathBuf {
        match self.way {
            Way::Overlay => self.folder(project).join("upper"),
            // Some tools name things after the project's folder.
            Way::Copy => self.folder(project).join("files").join(project.root.file_name().unwrap_or("root".as_ref())),
            Way::Shared => project.root.clone(),
        }
    }

    /// What lies beneath an overlay's own changes.
    pub fn lower(&self, project: &Project) -> Stack {
        let layers = self.layers.iter().map(|layer| project.folder(LAYERS, *layer));
        Stack(layers.chain([project.root.clone()]).collect())
    }

    /// Its files, as its commands see them.
    pub fn files(&self, project: &Project) -> Stack {
        let mut stack = Stack::of(&self.top(project));
        if self.way == Way::Overlay {
            stack.0.extend(self.lower(project).0);
        }
        stack
    }

    /// What turns a copy's paths into the checkout's.
    pub fn relocation_back(&self, project: &Project) -> io::Result<Option<Relocation>> {
        (self.way == Way::Copy).then(|| Relocation::new(&self.top(project), &project.root)).transpose()
    }

    /// What its executors lock. A copy may be used from another machine, which only a file's lock reaches.
    pub fn lock(&self, project: &Project) -> PathBuf {
        if self.way == Way::Overlay { self.folder(project) } else { self.folder(project).join("lock") }
    }

    /// Whether any executor is in it.
    pub fn is_in_use(&self, project: &Project) -> bool {
        open_lock(&self.lock(project)).is_ok_and(|lock| matches!(lock.try_lock(), Err(TryLockError::WouldBlock)))
    }
}

/// Opens a tree's [`Tree::lock`].
pub fn open_lock(path: &Path) -> io::Result<File> {
    if path.is_dir() { File::open(path) } else { File::options().read(true).append(true).create(true).open(path) }
}

/// Takes a shared lock on it. The file is not open for writing, which would keep its mount from being made read-only.
pub fn share_lock(path: &Path) -> io::Result<File> {
    drop(open_lock(path)?);
    let lock = File::open(path)?;
    lock.lock_shared()?;
    Ok(lock)
}
