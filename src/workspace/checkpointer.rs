//! Moving files between the workspace and the store: taking checkpoints, and putting old versions back.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::take;
use std::path::PathBuf;
use std::time::SystemTime;

use super::Result;
use super::history::{Author, Checkpoint, Edit, History};
use super::store::{Blobs, CheckpointStore, Import};
use crate::executor::Executor;
use crate::executor::snapshot::{Kind, Name, Protection, Scan, Seen, Version};

/// About how many bytes one request fetches.
const LOAD: u64 = 4 << 20;

/// What should be at each of some paths.
pub(super) type Plan = BTreeMap<Name, Option<Version>>;

/// What came of carrying out a [`Plan`].
pub(super) struct Overwritten {
    /// The folder with a copy of all that was replaced or removed.
    pub saved: Option<PathBuf>,
    /// The paths that were left as they are, and why.
    pub failed: BTreeMap<Name, String>,
}

/// A workspace's history, kept in step with the store and with the executor's view of the files.
pub(super) struct Checkpointer {
    pub store: CheckpointStore,
    pub executor: Executor,
    pub history: History,
    /// The patterns to protect from the next checkpoint on.
    pub protect: Vec<Vec<String>>,
    /// What the protected links led to at the last scan.
    pub linked: Vec<String>,
    /// When the run's first scan began, by the workspace's clock.
    pub since: Option<SystemTime>,
    /// The paths that file tools have named, and that no checkpoint holds yet.
    named: BTreeSet<Name>,
    /// The folders that the last scan left out although no rule of the user's ignores them.
    pub left_out: Vec<Name>,
    /// The protected files that the user's rules ignore.
    pub ignored: BTreeSet<Name>,
    /// False until `history` is read, and from the start of a checkpoint to its end: after an error or a dropped
    /// future, all is read afresh.
    pub in_step: bool,
    /// Whether the executor has scanned since `history` was read.
    primed: bool,
}

impl Checkpointer {
    pub fn new(store: CheckpointStore, executor: Executor) -> Self {
        let (history, protect, linked, since, named, left_out, ignored) = Default::default();
        Self {
            store,
            executor,
            history,
            protect,
            linked,
            since,
            named,
            left_out,
            ignored,
            in_step: false,
            primed: false,
        }
    }

    /// Reads the history afresh, and replaces the executor if it was lost.
    pub async fn read(&mut self) -> Result<()> {
        if self.executor.lost().is_some() {
            self.executor = self.executor.launcher().executor("checkpoints", None);
        }
        self.history = self.store.history().await?;
        self.in_step = true;
        self.primed = false;
        Ok(())
    }

    /// Follows `name` from now on, ignored or not. Tells whether a file may be there that no checkpoint holds.
    pub async fn follow(&mut self, name: &Name) -> bool {
        let is_new = name.is_within() && !self.history.head.contains_key(name) && self.named.insert(name.clone());
        is_new && self.executor.has(name).await.unwrap_or(true)
    }

    /// The files that differ from the last checkpoint, with `protect` protected. [`Self::record`] must follow.
    pub async fn scan(&mut self, protect: &Protection) -> Result<Vec<Seen>> {
        self.in_step = false;
        let history @ History { head, veiled, .. } = &self.history;
        self.named.retain(|name| !head.contains_key(name));
        let known = (!self.primed).then(|| head.keys().filter(|name| !veiled.contains(name)).cloned().collect());
        let named = self.named.union(veiled).cloned().collect();
        let mut scanned = self.executor.scan(Scan { protect: protect.clone(), named, known }).await?;
        let is_stricter = |seen: &Seen| seen.withheld & !history.withheld(&seen.name) != 0;
        scanned.files.retain(|seen| head.get(&seen.name) != seen.version.as_ref() || is_stricter(seen));
        self.since.get_or_insert(scanned.began);
        self.ignored.extend(scanned.files.iter().filter(|seen| seen.ignored).map(|seen| seen.name.clone()));
        self.left_out = scanned.left_out;
        self.linked = scanned.linked;
        self.primed = true;
        Ok(scanned.files)
    }

    /// Stores what a scan found, as a checkpoint for each author.
    pub async fn record(&mut self, protect: &Protection, files: Vec<Seen>, by: impl Fn(&Seen) -> Author) -> Result<()> {
        let old = &self.history.protected;
        let new = (*protect != self.history.protection).then(|| protect.patterns());
        if !files.is_empty() || new.is_some() || self.history.checkpoints.is_empty() {
            // A file that is seen, or seen differently, only because of new patterns was not changed by anyone.
            let is_reclassed =
                |name: &Name| new.as_ref().is_some_and(|new| new.cover(&name.path()) != old.cover(&name.path()));
            let mut import = self.store.import()?;
            // Deletions sort first, so that a folder is gone before a file takes its name, and the reverse.
            let mut groups: BTreeMap<(bool, Author), Vec<Edit>> = BTreeMap::new();
            let mut older = BTreeSet::new();
            let mut veiled = BTreeSet::new();
            let mut withheld = BTreeMap::new();
            for seen in self.fetch(files, &mut import).await? {
                let author = if is_reclassed(&seen.name) { Author::User } else { by(&seen) };
                let before = self.history.head.get(&seen.name).cloned();
                if before.is_none() && author != Author::User && seen.born.is_some() && seen.born < self.since {
                    older.insert(seen.name.clone());
                }
                veiled.extend(seen.veiled.then(|| seen.name.clone()));
                withheld.extend((seen.withheld != 0).then(|| (seen.name.clone(), seen.withheld)));
                let edit = Edit { name: seen.name, before, after: seen.version };
                if edit.before != edit.after {
                    groups.entry((edit.after.is_some(), author)).or_default().push(edit);
                }
            }
            if groups.is_empty() {
                groups.insert((true, Author::User), vec![]);
            }
            let checkpoint = |((_, by), edits): (_, Vec<Edit>)| Checkpoint {
                by,
                protect: protect.clone(),
                unearthed: edits.iter().filter_map(|edit| older.take(&edit.name)).collect(),
                veiled: take(&mut veiled),
                withheld: take(&mut withheld),
                edits,
            };
            let checkpoints: Vec<_> = groups.into_iter().map(checkpoint).collect();
            import.finish(&checkpoints).await?;
            checkpoints.into_iter().for_each(|checkpoint| self.history.push(checkpoint));
        }
        self.in_step = true;
        Ok(())
    }

    /// Copies the content of `files` into the store. A file may have changed since the scan, so it is returned as it
    /// was fetched; if it has gone it is left to the next scan.
    async fn fetch(&self, files: Vec<Seen>, import: &mut Import) -> Result<Vec<Seen>> {
        let (mut wanted, mut done): (Vec<_>, Vec<_>) = files.into_iter().partition(Seen::has_content);
        while !wanted.is_empty() {
            let mut bytes = 0;
            let fits = |seen: &&Seen| {
                let room = bytes < LOAD;
                bytes += seen.size;
                room
            };
            let count = wanted.iter().rev().take_while(fits).count();
            let load = wanted.split_off(wanted.len() - count);
            let contents = self.executor.fetch(load.iter().map(|seen| seen.name.clone()).collect()).await?;
            import.blobs(contents.iter().flatten().map(|(_, content)| &content[..])).await;
            done.extend(load.into_iter().zip(contents).filter_map(|(seen, fetched)| {
                fetched.map(|(kind, content)| Seen { version: Some(Version::of(kind, &content)), ..seen })
            }));
        }
        Ok(done)
    }

    /// Makes the workspace follow `plan`, after saving what is there. A checkpoint must come just before and just
    /// after. `blobs` holds any contents that are not in the store.
    pub async fn overwrite(&self, plan: &Plan, mut blobs: Blobs) -> Result<Overwritten> {
        let head = &self.history.head;
        let versions = plan.iter().flat_map(|(name, version)| version.iter().chain(head.get(name)));
        let stored: Vec<_> = versions.filter(|version| !blobs.contains_key(&version.id)).collect();
        blobs.extend(self.store.blobs(stored).await?);

        let folder = self.store.saved().join(self.history.checkpoints.len().to_string());
        let mut outcome = Overwritten { saved: None, failed: BTreeMap::new() };
        let (removals, writes): (Vec<_>, Vec<_>) = plan.iter().partition(|(_, version)| version.is_none());
        for (name, version) in removals.into_iter().chain(writes) {
            if version.iter().chain(head.get(name)).any(|version| version.kind == Kind::Unkept) {
                outcome.failed.insert(name.clone(), "it is too large to keep a copy of, or unreadable".into());
                continue;
            }
            if let Some(current) = head.get(name) {
                let copy = folder.join(name.path());
                let save = async {
                    tokio::fs::create_dir_all(copy.parent().unwrap_or(&folder)).await?;
                    tokio::fs::write(&copy, &blobs[&current.id]).await
                };
                save.await.map_err(|error| self.store.failed(error))?;
                outcome.saved = Some(folder.clone());
            }
            let content = version.as_ref().map(|version| (version.kind, &blobs[&version.id][..]));
            match self.executor.put(name, content, self.history.withheld(name)).await {
                Err(error) if error.is_lost() => return Err(error.into()),
                Err(error) => drop(outcome.failed.insert(name.clone(), error.to_string())),
                Ok(()) => {}
            }
        }
        Ok(outcome)
    }
}
