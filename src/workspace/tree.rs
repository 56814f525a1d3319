//! One agent's tree. It is made when an executor first needs it, and again after each end.

use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use nac_executor::trees::{
    Contents, Ended, Fate, KeeperRequest, NewTree, Owner, Purpose, Review, TreeEntry, TreeSettings, Way,
};
use parking_lot::Mutex;

use super::error::{Error, Result};
use super::keeper::Workspace;
use crate::blocking;
use crate::executor::{self, Attachments, Executor, Launcher, Observer, TreeSource, WeakExecutor};

pub(crate) struct Tree {
    workspace: Workspace,
    owner: Owner,
    purpose: Purpose,
    contents: Contents,
    can_mount: bool,
    made: tokio::sync::Mutex<Option<Made>>,
    /// The one that mounts it.
    executor: OnceLock<WeakExecutor>,
    attachments: Mutex<Attachments>,
    /// What the orchestrator should know of its ends.
    notes: Mutex<Vec<String>>,
}

/// `None` if the checkout itself will do.
type Made = Option<Arc<NewTree>>;

impl Tree {
    /// A tree for `owner`, whose executors `launcher` starts.
    pub fn new(
        workspace: &Workspace,
        owner: Owner,
        purpose: Purpose,
        contents: Contents,
        launcher: &Launcher,
    ) -> Arc<Self> {
        // Without a sandbox, only a tree keeps a command from writing.
        let purpose = match purpose {
            _ if launcher.is_read_only() && launcher.is_confined() => Purpose::Reading,
            _ if launcher.is_read_only() => Purpose::Scratch,
            other => other,
        };
        Arc::new(Self {
            workspace: workspace.clone(),
            owner,
            purpose,
            contents,
            can_mount: launcher.can_mount(),
            made: tokio::sync::Mutex::default(),
            executor: OnceLock::new(),
            attachments: Mutex::default(),
            notes: Mutex::default(),
        })
    }

    /// Its one main executor, whose launcher starts others in it. Each end of the tree stops it until its next use.
    pub fn executor(
        self: &Arc<Self>,
        launcher: &Launcher,
        label: &str,
        observer: Option<Arc<dyn Observer>>,
    ) -> Executor {
        let executor = launcher.first_executor_in(self.clone(), label, observer);
        let _ = self.executor.set(executor.downgrade());
        executor
    }

    /// Whether its changes are meant to land.
    pub fn is_for_work(&self) -> bool {
        self.purpose == Purpose::Work
    }

    pub async fn exists(&self) -> bool {
        matches!(*self.made.lock().await, Some(Some(_)))
    }

    pub fn notes(&self) -> Vec<String> {
        self.notes.lock().clone()
    }

    /// Makes it now, and gives the files in which its thread's held work conflicts with what has landed.
    pub async fn make(self: &Arc<Self>) -> Result<Vec<String>> {
        let tree = self.clone();
        // In a task of its own, or a caller that is dropped would leave a tree that nobody knows of.
        let made = blocking::join(&mut tokio::spawn(async move { tree.get_or_make().await })).await?;
        Ok(made.map(|made| made.conflicts.clone()).unwrap_or_default())
    }

    /// What it has changed so far.
    pub async fn review(&self) -> Result<Review> {
        match &*self.made.lock().await {
            Some(Some(made)) => self.workspace.ask(|| KeeperRequest::Review(made.id)).await,
            _ => Ok(Review::default()),
        }
    }

    /// Stops all that runs in it but named processes, and gives its changes their `fate`.
    pub async fn end(self: &Arc<Self>, fate: Fate) -> Result<Ended> {
        if self.is_unused() {
            return Ok(Ended::default());
        }
        let tree = self.clone();
        blocking::join(&mut tokio::spawn(async move { tree.stop_and_end(fate).await })).await
    }

    /// Whether there is nothing to end.
    pub fn is_unused(&self) -> bool {
        let executor = self.executor.get().and_then(WeakExecutor::upgrade);
        self.made.try_lock().is_ok_and(|made| made.is_none())
            && self.attachments.lock().endings.is_empty()
            && !executor.is_some_and(|executor| executor.was_started())
    }

    async fn stop_and_end(&self, fate: Fate) -> Result<Ended> {
        let attachments = std::mem::take(&mut *self.attachments.lock());
        attachments.closing.cancel();
        attachments.endings.close();
        attachments.endings.wait().await;
        if let Some(executor) = self.executor.get().and_then(WeakExecutor::upgrade) {
            executor.stop().await;
        }
        let mut current = self.made.lock().await;
        let Some(Some(made)) = current.take() else { return Ok(Ended::default()) };
        let fate = if self.is_for_work() || fate == Fate::KeepOutputs { fate } else { Fate::Discard };
        let ended: Ended = self.workspace.ask(|| KeeperRequest::End(made.id, fate)).await?;
        let mut notes = self.notes.lock();
        for note in &ended.notes {
            if !notes.contains(note) {
                notes.push(note.clone());
            }
        }
        Ok(ended)
    }

    async fn get_or_make(&self) -> Result<Made> {
        let mut current = self.made.lock().await;
        if let Some(made) = &*current {
            return Ok(made.clone());
        }
        let way = match self.workspace.way() {
            Way::Overlay if !self.can_mount => Way::Copy,
            way => way,
        };
        if way == Way::Shared && self.purpose != Purpose::Reading {
            // Until the checkout is next brought up to date.
            self.workspace.begin_writing();
        }
        let request =
            || KeeperRequest::Make { owner: self.owner.clone(), way, purpose: self.purpose, contents: self.contents };
        let made: Option<NewTree> = self.workspace.ask(request).await?;
        Ok(current.insert(made.map(Arc::new)).clone())
    }

    async fn entry(&self) -> std::result::Result<Option<TreeSettings>, executor::Error> {
        let lost = |error: Error| executor::Error::Lost(error.to_string());
        loop {
            let Some(made) = self.get_or_make().await.map_err(lost)? else { return Ok(None) };
            match &made.obstacle {
                None => return Ok(Some(made.settings.clone())),
                Some(_) if self.replace_overlay().await => {}
                Some(cause) => return Err(executor::Error::NoOverlay(cause.clone())),
            }
        }
    }
}

#[async_trait]
impl TreeSource for Tree {
    async fn settings(&self, is_first: bool) -> std::result::Result<Option<TreeSettings>, executor::Error> {
        let is_mount = |settings: &Option<TreeSettings>| {
            matches!(settings, Some(TreeSettings { entry: TreeEntry::Mount { .. }, .. }))
        };
        let first = self.executor.get().and_then(WeakExecutor::upgrade);
        let settings = self.entry().await?;
        if is_first || !is_mount(&settings) {
            return Ok(settings);
        }
        let first = first.ok_or_else(|| executor::Error::Lost("the worker's tree is gone".into()))?;
        let holder = first.share_tree().await?;
        // The first may have found that it cannot mount.
        let settings = self.entry().await?;
        let is_joined = is_mount(&settings);
        Ok(settings.map(|it| if is_joined { TreeSettings { entry: TreeEntry::Join(holder), ..it } } else { it }))
    }

    async fn replace_overlay(&self) -> bool {
        if !self.workspace.use_copies() {
            return false;
        }
        let mut current = self.made.lock().await;
        let Some(Some(made)) = current.take() else { return true };
        self.workspace.ask::<Ended>(|| KeeperRequest::End(made.id, Fate::Discard)).await.is_ok()
    }

    fn is_private(&self) -> bool {
        self.purpose != Purpose::Reading && self.workspace.way() != Way::Shared
    }

    fn attachments(&self) -> Attachments {
        self.attachments.lock().clone()
    }
}

impl std::fmt::Debug for Tree {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.debug_struct("Tree").field("owner", &self.owner).finish_non_exhaustive()
    }
}
