//! What a keeper can tell without changing anything.

use std::collections::BTreeMap;

use std::io;
use std::sync::Arc;

use super::Keeper;
use crate::trees::collect::Collected;

use crate::trees::messages::*;

use crate::trees::tree::Tree;
use crate::trees::work::{Author, Edit, Work};
use crate::trees::{checkout, diff, evidence, hidden, landing, outside};

impl Keeper {
    pub(super) fn changes_of(&self, dispatch: u64) -> DispatchChanges {
        let is_its = |work: &&Work| work.owner.dispatch == Some(dispatch);
        let held = self.ledger.held.values().map(|work| &**work).find(is_its);
        let changed = evidence::changed(&self.project, self.ledger.accepted().filter(is_its).chain(held));
        DispatchChanges { changed, is_held: held.is_some() }
    }

    pub(super) fn diff(&mut self, query: &DiffQuery) -> io::Result<DiffPage> {
        let (unlanded, in_place) = self.unlanded();
        let ledger = &self.ledger;
        let edits: Vec<&Edit> = match &query.thread {
            Some(thread) => {
                let landed = ledger.accepted().filter(|work| work.owner.thread == *thread && !query.only_unlanded);
                landed.chain(unlanded.get(thread).map(|work| &**work)).flat_map(|work| &work.edits).collect()
            }
            None => ledger
                .checkpoints
                .iter()
                .flat_map(|checkpoint| &checkpoint.edits)
                .chain(ledger.pending_edits())
                .collect(),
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
    pub(super) fn irreplaceable(&mut self) -> Option<String> {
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

    pub(super) fn describe(&mut self) -> Delivery {
        let origin = self.origin();
        let (uncommitted, digest) = origin.digest();
        let reversal = outside::reversal(&self.project, &self.ledger, &origin);
        Delivery {
            commit: origin.start.commit.clone(),
            uncommitted,
            digest,
            landings: self.ledger.accepted().filter(|work| work.owner.batch > 0).count(),
            outside: outside::described(&self.project, &origin, &reversal),
        }
    }

    pub(super) fn hidden(&mut self) -> io::Result<HiddenFiles> {
        let origin = self.origin();
        let hidden = &self.protection(&origin).hidden;
        let in_git = if hidden.is_empty() { vec![] } else { hidden::in_git(&self.project, &origin, hidden)? };
        Ok(HiddenFiles { count: hidden.len(), in_git: self.project.all_shown(in_git) })
    }
}
