//! The keeper of one session's trees: it makes them, decides what becomes of each, and clears them away.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::path::Path;
use std::sync::Arc;

use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};

use super::collect::{Collected, Context, collect};
use super::copy::{self, Mirror};
use super::evidence::{self, sentence};
use super::ignored::Rules;
use super::ledger::{Ledger, Pending, Record, STAGED, imported_file};
use super::messages::*;
use super::origin::{ORIGINS, Origin};
use super::overlay::{self, Layers};
use super::project::{Project, main_repository};
use super::protection::Protection;
use super::stack::Stack;
use super::tree::{LAYERS, TREES, Tree};
use super::work::{Author, Checkpoint, Edit, Owner, Work};
use super::{checkout, diff, disk, landing, make, shared, undo};

pub struct Keeper {
    project: Arc<Project>,
    ledger: Ledger,
    trees: BTreeMap<u64, Tree>,
    /// That of the trees made since the checkout was last brought up to date.
    origin: Option<Arc<Origin>>,
    stated: Vec<Vec<String>>,
    protection: Option<Arc<Protection>>,
    layers: Layers,
    /// What each copy holds, by its place. One that no tree has is used again.
    mirrors: HashMap<u64, Mirror>,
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
            stated: vec![],
            protection: None,
            layers: Layers::default(),
            mirrors: HashMap::new(),
        })
    }

    /// Does what is asked, and gives the answer as JSON.
    pub fn answer(&mut self, request: KeeperRequest, body: &[u8]) -> io::Result<Box<RawValue>> {
        match request {
            KeeperRequest::Held => json(self.ledger.held.values().map(|work| &work.owner).collect::<Vec<_>>()),
            KeeperRequest::Fingerprint => json(self.fingerprint()),
            KeeperRequest::Protect(stated) => {
                self.stated = stated;
                self.protection = None;
                json(())
            }
            KeeperRequest::Recover => json(self.recover()?),
            KeeperRequest::Make { owner, way, purpose } => json(self.make(owner, way, purpose)?),
            KeeperRequest::Review(id) => json(self.review(id)?),
            KeeperRequest::End(id, fate) => json(self.end(id, fate)?),
            KeeperRequest::Outcome(dispatch) => json(self.outcome(dispatch)),
            KeeperRequest::Drop(thread) => json(self.drop_held(thread)?),
            KeeperRequest::Update(batch) => {
                let _lock = checkout::lock(&self.project);
                json(self.update(batch)?)
            }
            KeeperRequest::Tidy => {
                self.mirrors.clear();
                self.clear_away();
                json(())
            }
            KeeperRequest::Diff(query) => json(self.diff(&query)?),
            KeeperRequest::Undo(what) => {
                let _lock = checkout::lock(&self.project);
                json(undo::undo(&self.project, &mut self.ledger, what)?)
            }
            KeeperRequest::Irreplaceable => json(self.irreplaceable()),
            KeeperRequest::Erase => json(disk::remove_all(&self.project.state)?),
            KeeperRequest::CopyIgnored(from) => json(self.copy_ignored(&from)?),
            KeeperRequest::Store => json(self.project.objects.store_bytes(body)?),
            KeeperRequest::Import(checkpoints) => json(self.import(checkpoints)?),
        }
    }

    fn make(&mut self, owner: Owner, way: Way, purpose: Purpose) -> io::Result<Option<NewTree>> {
        let held = owner.dispatch.and(self.ledger.held.get(&owner.thread)).cloned();
        if purpose == Purpose::Reading && (way == Way::Shared || (held.is_none() && !self.ledger.is_behind())) {
            return Ok(None);
        }
        let obstacle = (way == Way::Overlay).then(|| overlay::obstacle(&self.project)).flatten();

        let origin = match way {
            // Other workers have changed the checkout since any earlier one.
            Way::Shared => Origin::take(&self.project),
            _ => self.origin.get_or_insert_with(|| Origin::take(&self.project)).clone(),
        };
        // Only work in place needs it before its end, by when the origin has asked git for what it takes.
        let protection = if way == Way::Shared { self.protection(&origin) } else { Arc::default() };
        let is_free = |place: &u64| way == Way::Copy && self.trees.values().all(|tree| tree.place != *place);
        let place = self.mirrors.keys().copied().filter(is_free).min();
        let mut mirror = place.and_then(|place| self.mirrors.remove(&place)).unwrap_or_default();
        let layers = if way == Way::Overlay { self.layers.catch_up(&self.project, &self.ledger)? } else { vec![] };

        let context =
            Context { project: &self.project, ledger: &self.ledger, origin: &origin, protection: &protection };
        let mut tree = Tree { layers, ..make::describe(context, owner, way, purpose, place) };
        let held = held.filter(|_| way != Way::Shared);
        let settings = make::fill(context, &mut tree, &mut mirror, held.as_deref())?;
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
        let Collected { work, protected, left_behind, .. } = self.collect(id)?;
        let protected = protected.iter().filter(|edit| !edit.ignored).map(|edit| &edit.name);
        Ok(Review {
            changed: evidence::changed(&self.project, [&work]),
            protected: self.project.all_shown(protected),
            left_behind: left_behind.into_iter().collect(),
            losses: self.project.all_shown(&work.losses),
        })
    }

    fn end(&mut self, id: u64, fate: Fate) -> io::Result<Ended> {
        let tree = self.tree(id)?;
        let is_in_use = tree.is_in_use(&self.project);
        let mut ended = Ended::default();
        if tree.way != Way::Shared && (fate == Fate::Discard || tree.purpose == Purpose::Reading) {
            self.retire(id, &Collected::default(), false, is_in_use)?;
        } else {
            let collected = self.collect(id)?;
            // A crash may have come just after the record.
            if !self.ledger.recorded.contains(&id) {
                ended = self.record(id, &collected, fate)?;
            }
            self.retire(id, &collected, fate != Fate::KeepOutputs, is_in_use)?;
        }
        Ok(ended)
    }

    /// Puts what a tree has changed in the ledger.
    fn record(&mut self, id: u64, collected: &Collected, fate: Fate) -> io::Result<Ended> {
        let project = self.project.clone();
        let tree = self.tree(id)?;
        let mut work = collected.work.clone();
        if tree.is_retired {
            work.id = project.new_id();
            work.owner.dispatch = None;
        }
        let mut ended = Ended::default();
        let protected = collected.protected.iter().filter(|edit| !edit.ignored).map(|edit| &edit.name);
        let protected = project.all_shown(protected);
        if tree.way == Way::Shared {
            ended.notes.extend(sentence("These protected paths were changed, and nac put them back", &protected));
            self.put_back(&collected.protected)?;
            if !work.is_empty() {
                self.ledger.add(&project, Record::Made(work))?;
            }
            return Ok(ended);
        }
        ended.notes.extend(sentence("Changes to protected paths never land", &protected));
        ended.notes.extend(sentence("These never land", &Vec::from_iter(collected.left_behind.iter().cloned())));
        if fate == Fate::KeepOutputs {
            // They may have been built from other sources than the checkout has.
            if work.edits.iter().chain(&collected.protected).any(|edit| !edit.ignored && edit.before.is_some()) {
                return Ok(ended);
            }
            work = Work { id: work.id, outputs: work.outputs, caches: work.caches, ..Work::default() };
        }
        let held = self.ledger.held.get(&work.owner.thread);
        if let Some(held) = held.filter(|_| tree.is_retired && tree.is_held) {
            if !work.edits.is_empty() {
                self.ledger.add(&project, Record::Held(landing::extended(held, &work)))?;
            }
            return Ok(ended);
        }
        if work.is_empty() && (held.is_none() || work.owner.dispatch.is_none()) {
            return Ok(ended);
        }
        landing::secure(&project, tree, &work)?;
        if fate != Fate::Hold {
            let merged = landing::merged(&project, &self.ledger, tree, &work)?;
            ended.conflicts = project.all_shown(&merged.conflicts);
            // Only a worker can be asked to resolve a conflict.
            if merged.conflicts.is_empty() || work.owner.dispatch.is_none() {
                let overlap = "What a process or a hook wrote here overlaps other work, and did not land";
                ended.notes.extend(sentence(overlap, &ended.conflicts).into_iter().chain(merged.notes));
                self.ledger.add(&project, Record::Landed(merged.work))?;
                return Ok(ended);
            }
        }
        self.ledger.add(&project, Record::Held(work))?;
        Ok(ended)
    }

    /// Takes back changes to protected paths in the checkout itself.
    fn put_back(&self, protected: &[Edit]) -> io::Result<()> {
        let back = |edit: &Edit| Edit { before: edit.after.clone(), after: edit.before.clone(), ..edit.clone() };
        let edits: Vec<_> = protected.iter().map(back).collect();
        let replaced =
            edits.iter().filter(|edit| !edit.ignored).filter_map(|edit| Some((&edit.name, edit.before.as_ref()?)));
        checkout::save_copies(&self.project, replaced)?;
        match checkout::write_edits(&self.project, &edits)?.pop_first() {
            Some((name, why)) => {
                let name = self.project.shown(&name);
                Err(io::Error::other(format!("the protected path {name} was changed and cannot be put back: {why}")))
            }
            None => Ok(()),
        }
    }

    /// Removes a tree unless it `was_in_use` before it was collected. What a process in it writes from now on `lands`, or else is thrown away.
    fn retire(&mut self, id: u64, collected: &Collected, lands: bool, was_in_use: bool) -> io::Result<()> {
        let project = &self.project;
        let Some(tree) = self.trees.get_mut(&id) else { return Ok(()) };
        if !was_in_use {
            tree.forget(project)?;
            if !self.mirrors.contains_key(&tree.place) {
                // What is left is rubbish, which `clear_away` tries again.
                let _ = disk::remove_all(&tree.folder(project));
            }
            self.trees.remove(&id);
            return Ok(());
        }
        let is_held = self.ledger.held.contains_key(&tree.owner.thread);
        tree.is_held = is_held && (tree.is_held || !tree.is_retired);
        tree.is_retired = true;
        if !lands {
            tree.purpose = Purpose::Scratch;
        }
        let mut stamps = collected.stamps.clone();
        for edit in collected.protected.iter().filter(|_| tree.way == Way::Shared) {
            // It was put back, and must be looked at again.
            stamps.remove(&edit.name);
        }
        tree.seen.extend(stamps);
        tree.bases.extend(collected.work.edits.iter().map(|edit| (edit.name.clone(), edit.after.clone())));
        for moved in &collected.work.branches {
            let branches = tree.branches.entry(moved.repository.clone()).or_default();
            branches.remove(&moved.branch);
            branches.extend(moved.after.clone().map(|commit| (moved.branch.clone(), commit)));
        }
        tree.save(project)
    }

    /// Holds the work of each worker that is gone.
    fn recover(&mut self) -> io::Result<()> {
        let abandoned: Vec<_> = self.trees.values().filter(|tree| !tree.is_retired).collect();
        let fate = |tree: &&Tree| {
            let is_workers = tree.owner.dispatch.is_some() && tree.purpose == Purpose::Work;
            (tree.id, if is_workers { Fate::Hold } else { Fate::Discard })
        };
        for (id, fate) in abandoned.iter().map(fate).collect::<Vec<_>>() {
            self.end(id, fate)?;
        }
        Ok(())
    }

    fn update(&mut self, batch: u32) -> io::Result<Updated> {
        let mut updated = Updated::default();
        let mut add = |more: Updated| {
            updated.has_written |= more.has_written;
            updated.has_left_out |= more.has_left_out;
            updated.notes.extend(more.notes);
        };
        if self.ledger.applying.is_some() {
            add(checkout::update(&self.project, &mut self.ledger, batch)?);
        }
        let retired = self.trees.values().filter(|tree| tree.is_retired);
        for (id, lands) in retired.map(|tree| (tree.id, tree.purpose == Purpose::Work)).collect::<Vec<_>>() {
            // Asked first, since a process that ends during the look may have written more.
            let was_in_use = self.tree(id)?.is_in_use(&self.project);
            let collected = if lands { self.collect(id)? } else { Collected::default() };
            if lands {
                add(Updated { notes: self.record(id, &collected, Fate::Land)?.notes, ..Updated::default() });
            }
            self.retire(id, &collected, lands, was_in_use)?;
        }
        add(checkout::update(&self.project, &mut self.ledger, batch)?);
        // Its survey must not write once its folder is removed.
        self.origin.take().iter().for_each(|origin| origin.wait());
        self.protection = None;
        self.clear_away();
        Ok(updated)
    }

    fn outcome(&self, dispatch: u64) -> Ended {
        let is_its = |work: &&Work| work.owner.dispatch == Some(dispatch);
        let held = self.ledger.held.values().map(|work| &**work).find(is_its);
        let changed = evidence::changed(&self.project, self.ledger.accepted().filter(is_its).chain(held));
        Ended { changed, is_held: held.is_some(), ..Ended::default() }
    }

    fn drop_held(&mut self, thread: String) -> io::Result<bool> {
        if !self.ledger.held.contains_key(&thread) {
            return Ok(false);
        }
        for tree in self.trees.values_mut().filter(|tree| tree.is_held && tree.owner.thread == thread) {
            tree.purpose = Purpose::Scratch;
            tree.save(&self.project)?;
        }
        self.ledger.add(&self.project, Record::Dropped(thread))?;
        Ok(true)
    }

    fn diff(&mut self, query: &DiffQuery) -> io::Result<DiffPage> {
        let (unlanded, in_place) = self.unlanded();
        let ledger = &self.ledger;
        let edits: Vec<&Edit> = match &query.thread {
            Some(thread) => {
                let landed = ledger.accepted().filter(|work| work.owner.thread == *thread && !query.only_unlanded);
                landed.chain(unlanded.get(thread).map(|work| &**work)).flat_map(|work| &work.edits).collect()
            }
            None => {
                let pending = ledger.pending.values().filter_map(|pending| match pending {
                    Pending::Edit(edit) => Some(edit),
                    Pending::Output { .. } => None,
                });
                ledger.checkpoints.iter().flat_map(|checkpoint| &checkpoint.edits).chain(pending).collect()
            }
        };
        let page = diff::page(&self.project, edits.into_iter().chain(&in_place), query)?;
        let paths = |work: &Work| evidence::changed(&self.project, [work]).into_iter().map(|it| it.path).collect();
        Ok(DiffPage {
            not_landed: unlanded.iter().map(|(thread, work)| (thread.clone(), paths(work))).collect(),
            ..page
        })
    }

    /// By thread, the work that is held or still being made; and the edits that are being made in the checkout itself.
    fn unlanded(&mut self) -> (BTreeMap<String, Arc<Work>>, Vec<Edit>) {
        let mut unlanded = self.ledger.held.clone();
        let mut in_place = vec![];
        let is_unrecorded = |tree: &&Tree| tree.is_retired || !self.ledger.recorded.contains(&tree.id);
        let at_work = self.trees.values().filter(|tree| tree.owner.dispatch.is_some() && tree.purpose == Purpose::Work);
        let at_work: Vec<_> = at_work.filter(is_unrecorded).map(|tree| (tree.id, tree.way, tree.is_retired)).collect();
        for (id, way, is_retired) in at_work {
            // Another keeper may be ending it just now.
            let Ok(Collected { mut work, .. }) = self.collect(id) else { continue };
            if way == Way::Shared {
                in_place.extend(work.edits);
                continue;
            }
            if let Some(earlier) = unlanded.get(&work.owner.thread).filter(|_| is_retired) {
                work = landing::extended(earlier, &work);
            }
            unlanded.insert(work.owner.thread.clone(), Arc::new(work));
        }
        unlanded.retain(|_, work| work.edits.iter().any(evidence::is_shown) || !work.branches.is_empty());
        (unlanded, in_place)
    }

    /// What exists nowhere but in the keeper's files, as a clause.
    fn irreplaceable(&mut self) -> Option<String> {
        if let Some(thread) = self.unlanded().0.keys().next() {
            return Some(format!("work that has not landed, which `nac diff --thread {thread}` shows"));
        }
        if self.ledger.is_behind() {
            return Some("work that has yet to reach the workspace, which `nac resume` brings there".into());
        }
        let saved = checkout::saved_folder(&self.project);
        if saved.exists() {
            return Some(format!("the only copies of some files, in {}", saved.display()));
        }
        let is_undone = self.ledger.checkpoints.last().is_some_and(|last| matches!(last.by, Author::Undo(_)));
        let loss = self.ledger.accepted().flat_map(|work| &work.losses).next().filter(|_| !is_undone)?;
        Some(format!("the only copy of the old {}, which `nac undo` restores", self.project.shown(loss)))
    }

    fn fingerprint(&self) -> u64 {
        let repository = self.project.repository(&main_repository());
        let mut rules = Rules::new(self.project.files(), repository.as_ref());
        let mut hasher = DefaultHasher::new();
        let mut stamps = shared::scan(&self.project, &Protection::default(), &mut rules, &mut BTreeSet::new());
        stamps.retain(|name, stamp| !stamp.is_some_and(disk::Stamp::is_folder) && !rules.is_ignored_file(name));
        stamps.hash(&mut hasher);
        hasher.finish()
    }

    fn copy_ignored(&self, from: &Path) -> io::Result<()> {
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

    /// Removes what no tree and no held or pending work needs.
    fn clear_away(&self) {
        let project = &self.project;
        let trees = || self.trees.values();
        let pending = &self.ledger.landed[self.ledger.applied..];
        let needed: [(_, BTreeSet<u64>); 4] = [
            (TREES, trees().map(|tree| tree.place).chain(self.mirrors.keys().copied()).collect()),
            (LAYERS, trees().flat_map(|tree| &tree.layers).chain(self.layers.in_use(&self.ledger)).copied().collect()),
            (ORIGINS, trees().map(|tree| tree.origin.id).chain(self.origin.iter().map(|it| it.start.id)).collect()),
            (STAGED, self.ledger.held.values().chain(pending).map(|work| work.id).collect()),
        ];
        for (kind, needed) in needed {
            for id in project.ids(kind).into_iter().filter(|id| !needed.contains(id)) {
                // The next call tries again.
                let _ = disk::remove_all(&project.folder(kind, id));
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

    fn protection(&mut self, origin: &Origin) -> Arc<Protection> {
        self.protection.get_or_insert_with(|| Arc::new(Protection::new(&self.project, origin, &self.stated))).clone()
    }

    fn tree(&self, id: u64) -> io::Result<&Tree> {
        self.trees.get(&id).ok_or_else(|| io::Error::other("the worker's tree is gone"))
    }
}

fn json(answer: impl Serialize) -> io::Result<Box<RawValue>> {
    Ok(to_raw_value(&answer)?)
}
