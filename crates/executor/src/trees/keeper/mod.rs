//! The keeper of one session's trees: it makes them, decides what becomes of each, and clears them away.

mod ending;
mod queries;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};

use crate::trees::collect::{Collected, Context, collect};
use crate::trees::copy::{self, Mirror};

use crate::trees::ignored::Rules;
use crate::trees::ledger::{Ledger, ORIGINALS, Record, STAGED, imported_file};
use crate::trees::messages::*;
use crate::trees::origin::{ORIGINS, Origin};
use crate::trees::overlay::{self, Layers};
use crate::trees::project::{Project, main_repository};
use crate::trees::protection::Protection;
use crate::trees::remover::Remover;
use crate::trees::stack::Stack;
use crate::trees::tree::{LAYERS, TREES, Tree};
use crate::trees::work::{Checkpoint, Owner};
use crate::trees::{branches, checkout, disk, evidence, git, make, undo};

pub struct Keeper {
    project: Arc<Project>,
    ledger: Ledger,
    trees: BTreeMap<u64, Tree>,
    /// That of the trees made since the checkout was last brought up to date.
    origin: Option<Arc<Origin>>,
    guarded: Guarded,
    protection: Option<Arc<Protection>>,
    layers: Layers,
    /// What each copy holds, by its place. One that no tree has is used again.
    mirrors: HashMap<u64, Mirror>,
    /// Why no overlay may be mounted, once that is known for the present origin.
    obstacle: Option<Option<String>>,
    remover: Remover,
}

impl Keeper {
    /// Reads what earlier keepers of the session left. It changes nothing.
    pub fn open(settings: &KeeperSettings, env: &BTreeMap<String, String>) -> io::Result<Self> {
        let project = Arc::new(Project::new(settings, env));
        Ok(Self {
            ledger: Ledger::load(&project)?,
            trees: Tree::load_all(&project).into_iter().map(|tree| (tree.id, tree)).collect(),
            project,
            origin: None,
            guarded: Guarded::default(),
            protection: None,
            layers: Layers::default(),
            mirrors: HashMap::new(),
            obstacle: None,
            remover: Remover::default(),
        })
    }

    /// Does what is asked, and gives the answer as JSON.
    pub fn answer(&mut self, request: KeeperRequest, body: &[u8]) -> io::Result<Box<RawValue>> {
        match request {
            KeeperRequest::Held => json(self.ledger.held.values().map(|work| &work.owner).collect::<Vec<_>>()),
            KeeperRequest::Describe => json(self.describe()),
            KeeperRequest::Hidden => json(self.hidden()?),
            KeeperRequest::Protect(guarded) => {
                self.guarded = guarded;
                self.protection = None;
                json(())
            }
            KeeperRequest::Recover => json(self.recover()?),
            KeeperRequest::Make { owner, way, purpose, contents } => json(self.make(owner, way, purpose, contents)?),
            KeeperRequest::Review(id) => json(self.review(id)?),
            KeeperRequest::End(id, fate) => json(self.end(id, fate)?),
            KeeperRequest::ChangesOf(dispatch) => json(self.changes_of(dispatch)),
            KeeperRequest::Drop(thread) => json(self.drop_held(thread)?),
            KeeperRequest::Update { batch, with_processes } => {
                let _lock = checkout::lock(&self.project);
                json(self.update(batch, with_processes)?)
            }
            KeeperRequest::Tidy => {
                self.mirrors.clear();
                self.clear_away();
                self.remover.wait();
                json(())
            }
            KeeperRequest::Diff(query) => json(self.diff(&query)?),
            KeeperRequest::Undo(what) => {
                let _lock = checkout::lock(&self.project);
                json(undo::undo(&self.project, &mut self.ledger, what)?)
            }
            KeeperRequest::Irreplaceable => json(self.irreplaceable()),
            KeeperRequest::Erase => {
                self.end_origin();
                self.remover.wait();
                json(disk::remove_all(&self.project.state)?)
            }
            KeeperRequest::CopyIgnored(from) => json(self.copy_ignored(&from)?),
            KeeperRequest::Store => json(self.project.objects.store_bytes(body)?),
            KeeperRequest::Import(checkpoints) => json(self.import(checkpoints)?),
        }
    }

    fn make(&mut self, owner: Owner, way: Way, purpose: Purpose, contents: Contents) -> io::Result<Option<NewTree>> {
        let held = owner.dispatch.and(self.ledger.held.get(&owner.thread)).cloned();
        let hides = contents == Contents::Visible && !self.guarded.hidden.is_empty();
        let is_like_checkout = held.is_none() && !self.ledger.is_behind() && !hides;
        if purpose == Purpose::Reading && (way == Way::Shared || is_like_checkout) {
            return Ok(None);
        }
        let obstacle = (way == Way::Overlay).then(|| self.obstacle()).flatten();

        let origin = match way {
            // Other workers have changed the checkout since any earlier one.
            Way::Shared => Origin::take(&self.project),
            _ => self.origin(),
        };
        // Other trees need it only at their end, by when the origin has asked git for what it takes.
        let protection = if way == Way::Shared || hides { self.protection(&origin) } else { Arc::default() };
        let is_free = |place: &u64| way == Way::Copy && self.trees.values().all(|tree| tree.place != *place);
        let place = self.mirrors.keys().copied().filter(is_free).min();
        let mut mirror = place.and_then(|place| self.mirrors.remove(&place)).unwrap_or_default();
        let layers = if way == Way::Overlay { self.layers.catch_up(&self.project, &self.ledger)? } else { vec![] };

        let context =
            Context { project: &self.project, ledger: &self.ledger, origin: &origin, protection: &protection };
        let mut tree = Tree { layers, ..make::describe(context, owner, way, purpose, place) };
        let held = held.filter(|_| way != Way::Shared);
        let settings = make::fill(context, &mut tree, contents, &mut mirror, held.as_deref())?;
        // A crash takes nothing of worth with any other.
        if purpose == Purpose::Work || way == Way::Shared {
            tree.save(&self.project)?;
        }
        if way == Way::Copy {
            self.mirrors.insert(tree.place, mirror);
        }
        let conflicts = self.project.all_shown(&tree.conflicts);
        let made = NewTree { id: tree.id, settings, conflicts, obstacle };
        self.trees.insert(tree.id, tree);
        Ok(Some(made))
    }

    fn review(&mut self, id: u64) -> io::Result<Review> {
        let collected = self.collect(id)?;
        Ok(Review {
            changed: evidence::changed(&self.project, [&collected.work]),
            protected: self.project.all_shown(collected.protected_names()),
            rewritten: self.project.all_shown(collected.rewritten_names()),
            losses: self.project.all_shown(&collected.work.losses),
            left_behind: collected.left_behind.into_iter().collect(),
        })
    }

    fn update(&mut self, batch: u32, with_processes: bool) -> io::Result<Updated> {
        let mut updated = Updated::default();
        let mut add = |more: Updated| {
            updated.has_written |= more.has_written;
            updated.has_left_out |= more.has_left_out;
            updated.notes.extend(more.notes);
        };
        if self.ledger.applying.is_some() {
            add(checkout::update(&self.project, &mut self.ledger, batch)?);
        }
        let retired = self.trees.values().filter(|tree| tree.is_retired && with_processes);
        for (id, lands) in retired.map(|tree| (tree.id, tree.purpose == Purpose::Work)).collect::<Vec<_>>() {
            // Asked first, since a process that ends during the look may have written more.
            let was_in_use = self.tree(id)?.is_in_use(&self.project);
            let collected = if lands { self.collect(id)? } else { Collected::default() };
            if lands {
                add(Updated { notes: self.record(id, &collected, Fate::Land)?.notes, ..Updated::default() });
            }
            self.retire(id, &collected, lands, was_in_use)?;
        }
        add(Updated { notes: Vec::from_iter(self.change_of_branch()), ..Updated::default() });
        add(checkout::update(&self.project, &mut self.ledger, batch)?);
        self.keep_held_commits();
        self.end_origin();
        self.protection = None;
        self.obstacle = None;
        self.clear_away();
        Ok(updated)
    }

    /// What to say if work is about to reach another branch than the one that it was made on.
    fn change_of_branch(&self) -> Option<String> {
        let origin = self.origin.as_ref().filter(|_| self.ledger.pending_edits().next().is_some())?;
        let old = git::branch_of(&origin.start.head)?;
        let head = origin.repository.as_ref()?.head();
        let new = git::branch_of(&head).unwrap_or("a detached HEAD");
        (new != old).then(|| {
            format!(
                "The user switched from {old} to {new} while the job worked. Its changes were made for {old}, and are \
                 merged into the files of {new}; `nac undo` takes them back."
            )
        })
    }

    /// Saves held commits, which are on no branch, from git's clean-up.
    fn keep_held_commits(&self) {
        for moved in self.ledger.held.values().flat_map(|work| &work.branches) {
            if let Some((repository, commit)) = self.project.repository(&moved.repository).zip(moved.after.as_ref()) {
                // Git leaves them for two weeks in any case.
                let _ = branches::keep(&repository, commit, &self.project.session);
            }
        }
    }

    fn drop_held(&mut self, thread: String) -> io::Result<()> {
        for tree in self.trees.values_mut().filter(|tree| tree.is_held && tree.owner.thread == thread) {
            tree.purpose = Purpose::Scratch;
            tree.save(&self.project)?;
        }
        self.ledger.add(&self.project, Record::Dropped(thread))
    }

    fn copy_ignored(&self, from: &Path) -> io::Result<Vec<PathBuf>> {
        let from = crate::disk::repository_root(from).unwrap_or(from);
        let repository = self.project.repository(&main_repository());
        copy::copy_ignored(from, &self.project.root, &mut Rules::new(Stack::of(from), repository.as_ref()))
    }

    fn import(&mut self, mut checkpoints: Vec<Checkpoint>) -> io::Result<()> {
        // Their names are from the workspace.
        for edit in checkpoints.iter_mut().flat_map(|checkpoint| &mut checkpoint.edits) {
            edit.name = self.project.workspace.join(edit.name.path());
        }
        self.project.objects.sync()?;
        let file = imported_file(&self.project);
        disk::save(&file, &checkpoints)?;
        disk::sync(&[file])?;
        self.ledger = Ledger::load(&self.project)?;
        Ok(())
    }

    /// Its survey must not write once its folder is removed.
    fn end_origin(&mut self) {
        if let Some(origin) = self.origin.take() {
            origin.wait();
        }
    }

    /// Removes what no tree and no held or pending work needs.
    fn clear_away(&mut self) {
        let project = &self.project;
        let trees = || self.trees.values();
        let pending = &self.ledger.landed[self.ledger.applied..];
        let needed: [(_, BTreeSet<u64>); 4] = [
            (TREES, trees().map(|tree| tree.place).chain(self.mirrors.keys().copied()).collect()),
            (LAYERS, trees().flat_map(|tree| &tree.layers).chain(self.layers.in_use(&self.ledger)).copied().collect()),
            (ORIGINS, trees().map(|tree| tree.origin.id).chain(self.origin.iter().map(|it| it.start.id)).collect()),
            (STAGED, self.ledger.held.values().chain(pending).map(|work| work.id).chain([ORIGINALS]).collect()),
        ];
        for (kind, needed) in needed {
            for id in project.ids(kind).into_iter().filter(|id| !needed.contains(id)) {
                self.remover.remove(project.folder(kind, id));
            }
        }
    }

    fn collect(&mut self, id: u64) -> io::Result<Collected> {
        let start = &self.tree(id)?.origin;
        let current = self.origin.clone().filter(|origin| origin.start.id == start.id);
        let origin = current.unwrap_or_else(|| Origin::load(&self.project, start.clone()));
        let protection = self.protection(&origin);
        let context =
            Context { project: &self.project, ledger: &self.ledger, origin: &origin, protection: &protection };
        collect(context, self.tree(id)?)
    }

    fn origin(&mut self) -> Arc<Origin> {
        self.origin.get_or_insert_with(|| Origin::take(&self.project)).clone()
    }

    fn obstacle(&mut self) -> Option<String> {
        self.obstacle.get_or_insert_with(|| overlay::obstacle(&self.project)).clone()
    }

    fn protection(&mut self, origin: &Origin) -> Arc<Protection> {
        self.protection
            .get_or_insert_with(|| Arc::new(Protection::new(&self.project, &self.ledger, origin, &self.guarded)))
            .clone()
    }

    fn tree(&self, id: u64) -> io::Result<&Tree> {
        self.trees.get(&id).ok_or_else(|| io::Error::other("the worker's tree is gone"))
    }
}

fn json(answer: impl Serialize) -> io::Result<Box<RawValue>> {
    Ok(to_raw_value(&answer)?)
}
