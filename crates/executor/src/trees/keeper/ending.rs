//! What becomes of a tree: its changes land, are held or are thrown away.

use std::io;

use super::Keeper;
use crate::trees::collect::Collected;
use crate::trees::evidence::sentence;
use crate::trees::ledger::Record;
use crate::trees::messages::*;
use crate::trees::tree::Tree;
use crate::trees::work::{Edit, Work};
use crate::trees::{checkout, landing};

impl Keeper {
    pub(super) fn end(&mut self, id: u64, fate: Fate) -> io::Result<Ended> {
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
    pub(super) fn record(&mut self, id: u64, collected: &Collected, fate: Fate) -> io::Result<Ended> {
        let project = self.project.clone();
        let tree = self.tree(id)?;
        let mut work = collected.work.clone();
        if tree.is_retired {
            work.id = project.new_id();
            work.owner.dispatch = None;
        }
        let mut ended = Ended::default();
        let protected = project.all_shown(collected.protected_names());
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
        ended.notes.extend(landing::secure_commits(&project, tree, &mut work)?);
        landing::secure_outputs(&project, tree, &work)?;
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
                Err(io::Error::other(format!(
                    "the protected path {name} cannot be put back; a process may still write it ({why})"
                )))
            }
            None => Ok(()),
        }
    }

    /// Removes a tree unless it `was_in_use` before it was collected. What a process in it writes from now on `lands`,
    /// or else is thrown away.
    pub(super) fn retire(&mut self, id: u64, collected: &Collected, lands: bool, was_in_use: bool) -> io::Result<()> {
        let project = &self.project;
        let Some(tree) = self.trees.get_mut(&id) else { return Ok(()) };
        if !was_in_use {
            tree.forget(project)?;
            if !self.mirrors.contains_key(&tree.place) {
                self.remover.remove(tree.folder(project));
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
        tree.unshown_moves.clear();
        tree.bases.extend(collected.work.edits.iter().map(|edit| (edit.name.clone(), edit.after.clone())));
        for moved in &collected.work.branches {
            let branches = tree.branches.entry(moved.repository.clone()).or_default();
            branches.remove(&moved.branch);
            branches.extend(moved.after.clone().map(|commit| (moved.branch.clone(), commit)));
        }
        tree.save(project)
    }

    /// Holds the work of each worker that is gone.
    pub(super) fn recover(&mut self) -> io::Result<()> {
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
}
