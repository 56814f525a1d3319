//! The checkpoints of a session in order, and what follows from them: the files as last seen, and the protected ones
//! that are not as the user left them. Both are derived from the checkpoints alone, so a crash cannot lose them.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::executor::snapshot::{Name, Patterns, Protection, Version};
use crate::thread::{Change, FileChange};

/// How many other threads a file's evidence names.
const OTHERS: usize = 8;

/// Who made the changes in a checkpoint.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Author {
    /// Nothing of the job's was running.
    User,
    /// One of `threads`; with none, nac itself, putting protected paths back.
    Job { batch: u32, threads: BTreeSet<String> },
    /// An undo, known by the number of checkpoints before it.
    Undo(usize),
    /// The taking back of that undo.
    Redo(usize),
}

/// One file's change. `None` is no file.
#[derive(Debug, Clone)]
pub(super) struct Edit {
    pub name: Name,
    pub before: Option<Version>,
    pub after: Option<Version>,
}

impl Edit {
    pub fn change(&self) -> Change {
        match (&self.before, &self.after) {
            (None, _) => Change::Added,
            (_, None) => Change::Deleted,
            _ => Change::Modified,
        }
    }
}

/// One author's changes. The store keeps it as a commit, whose message is this as JSON.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Checkpoint {
    pub by: Author,
    /// What was protected at the time.
    #[serde(flatten)]
    pub protect: Protection,
    /// The added files that are older than the run: the user's, moved here or no longer ignored.
    #[serde(default)]
    pub unearthed: BTreeSet<Name>,
    /// Additions to [`History::veiled`].
    #[serde(default)]
    pub veiled: BTreeSet<Name>,
    /// Additions to [`History::withheld`].
    #[serde(default)]
    pub withheld: BTreeMap<Name, u32>,
    #[serde(skip)]
    pub edits: Vec<Edit>,
}

/// A session's checkpoints.
#[derive(Default)]
pub(super) struct History {
    pub checkpoints: Vec<Checkpoint>,
    /// The files as last seen.
    pub head: BTreeMap<Name, Version>,
    /// What was protected at the last checkpoint.
    pub protection: Protection,
    /// The same, ready for matching.
    pub protected: Patterns,
    /// The ignored files that are followed because a file tool named them. Their content is never shown.
    pub veiled: BTreeSet<Name>,
    /// The permissions that each private file has been seen to lack, and so lacks when it is put back.
    pub withheld: BTreeMap<Name, u32>,
    /// The protected paths that the job has changed, each with what belongs there.
    pub owed: BTreeMap<Name, Option<Version>>,
}

impl History {
    pub fn push(&mut self, checkpoint: Checkpoint) {
        if checkpoint.protect != self.protection {
            self.protected = checkpoint.protect.patterns();
            self.protection = checkpoint.protect.clone();
            self.owed.retain(|name, _| self.protected.cover(&name.path()));
        }
        for Edit { name, before, after } in &checkpoint.edits {
            match after {
                Some(version) => self.head.insert(name.clone(), version.clone()),
                None => self.head.remove(name),
            };
            let settled = checkpoint.by == Author::User
                || !self.protected.cover(&name.path())
                || self.owed.entry(name.clone()).or_insert_with(|| before.clone()) == after;
            if settled {
                self.owed.remove(name);
            }
        }
        self.veiled.extend(checkpoint.veiled.iter().cloned());
        for (name, permissions) in &checkpoint.withheld {
            *self.withheld.entry(name.clone()).or_default() |= permissions;
        }
        self.checkpoints.push(checkpoint);
    }

    pub fn withheld(&self, name: &Name) -> u32 {
        self.withheld.get(name).copied().unwrap_or_default()
    }

    /// The batch of the job's latest change.
    pub fn last_batch(&self) -> u32 {
        let batch = |checkpoint: &Checkpoint| match checkpoint.by {
            Author::Job { batch, .. } => Some(batch),
            _ => None,
        };
        self.checkpoints.iter().rev().find_map(batch).unwrap_or_default()
    }

    /// What `thread` may have changed in `batch`, from checkpoint `start` on.
    pub fn evidence(&self, start: usize, batch: Option<u32>, thread: &str) -> Vec<FileChange> {
        let mut net: BTreeMap<&Name, (Edit, BTreeSet<&str>)> = BTreeMap::new();
        for checkpoint in self.checkpoints.iter().skip(start) {
            let Author::Job { batch: then, threads } = &checkpoint.by else { continue };
            if !threads.contains(thread) || batch.is_some_and(|batch| batch != *then) {
                continue;
            }
            let others = threads.iter().filter(|other| *other != thread).take(OTHERS + 1);
            for edit in &checkpoint.edits {
                let (whole, or_by) = net.entry(&edit.name).or_insert_with(|| (edit.clone(), BTreeSet::new()));
                whole.after.clone_from(&edit.after);
                or_by.extend(others.clone().map(|other| if other.is_empty() { "the run itself" } else { other }));
            }
        }
        let changed = net.into_values().filter(|(edit, _)| edit.before != edit.after);
        changed
            .map(|(edit, others)| {
                let more = (others.len() > OTHERS).then_some("others");
                let or_by = others.into_iter().take(OTHERS).chain(more).map(String::from).collect();
                FileChange { path: edit.name.to_string(), change: edit.change(), or_by }
            })
            .collect()
    }
}
