//! Putting protected paths back as the user left them.

use std::collections::BTreeSet;

use super::history::{Author, Edit};
use super::store::Blobs;
use super::{Result, Workspace};
use crate::text;
use crate::thread::Change;

/// How many paths a sentence names.
const NAMED: usize = 20;

/// What [`Workspace::restore`] found, in sentences.
#[derive(Debug, Default)]
pub(crate) struct Restored {
    /// What was put back, and where the job's versions are saved.
    pub put_back: Vec<String>,
    /// What could not be put back.
    pub stuck: Vec<String>,
    /// Whether all that was put back is what test suites leave: bytecode, or new files that the user ignores.
    pub only_by_products: bool,
}

impl Workspace {
    /// Protects the paths that match `patterns`, as they are now.
    pub async fn protect(&self, patterns: &[Vec<String>]) -> Result<()> {
        let mut checkpointer = self.0.checkpointer.lock().await;
        // While the workspace is quiet, the checkpoint before the next effect is soon enough.
        let urgent = checkpointer.protect != patterns && !self.activity().is_quiet();
        if urgent {
            self.checkpoint(&mut checkpointer).await?;
        }
        checkpointer.protect = patterns.into();
        if urgent {
            self.checkpoint(&mut checkpointer).await?;
        }
        Ok(())
    }

    /// Puts back whatever the job has changed, deleted or added among the protected paths.
    pub async fn restore(&self) -> Result<Restored> {
        let mut checkpointer = self.0.checkpointer.lock().await;
        if checkpointer.protect.is_empty() {
            return Ok(Restored::default());
        }
        self.load(&mut checkpointer, &[]).await?;
        if !self.activity().is_quiet() || !checkpointer.history.owed.is_empty() {
            self.checkpoint(&mut checkpointer).await?;
        }
        let history = &checkpointer.history;
        if history.owed.is_empty() {
            return Ok(Restored::default());
        }
        let mut plan = history.owed.clone();
        // A file or a link may have taken the place of a folder.
        let folders = history.owed.keys().flat_map(|name| name.folders());
        for obstacle in folders.filter(|folder| history.head.contains_key(folder)) {
            plan.entry(obstacle).or_insert(None);
        }
        let tampered = plan.iter().map(|(name, owed)| Edit {
            name: name.clone(),
            before: owed.clone(),
            after: history.head.get(name).cloned(),
        });
        let tampered: Vec<_> = tampered.collect();

        let outcome = checkpointer.overwrite(&plan, Blobs::new()).await?;
        let nac = Author::Job { batch: self.activity().batch, threads: BTreeSet::new() };
        self.checkpoint_with(&mut checkpointer, |seen| plan.contains_key(&seen.name).then(|| nac.clone())).await?;

        let owed = &checkpointer.history.owed;
        let is_by_product = |edit: &Edit| {
            let is_bytecode = edit.name.path().parent().is_some_and(|folder| folder.ends_with("__pycache__"));
            is_bytecode || (edit.before.is_none() && checkpointer.ignored.contains(&edit.name))
        };
        let mut restored = Restored { only_by_products: tampered.iter().all(is_by_product), ..Restored::default() };
        for change in [Change::Modified, Change::Deleted, Change::Added] {
            let mended = tampered.iter().filter(|edit| edit.change() == change && !owed.contains_key(&edit.name));
            let names: Vec<_> = mended.map(|edit| &edit.name).collect();
            if !names.is_empty() {
                let cure = if change == Change::Added { "removed" } else { "put back" };
                let saved = outcome.saved.as_ref().filter(|_| change != Change::Deleted);
                let saved = saved.map(|folder| format!(" The job's versions are saved in {}.", folder.display()));
                let change = change.as_str();
                let names = text::list(&names, NAMED);
                let saved = saved.unwrap_or_default();
                restored
                    .put_back
                    .push(format!("A command {change} protected paths, which nac {cure}: {names}.{saved}"));
            }
        }
        for name in owed.keys().take(NAMED) {
            let why = outcome.failed.get(name).map_or("something that is still running changes it", String::as_str);
            restored.stuck.push(format!("The protected path {name} was changed and cannot be put back: {why}."));
        }
        Ok(restored)
    }
}
