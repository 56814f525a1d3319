//! The owner's handle to the keeper of a session's trees.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use nac_executor::trees::{
    self, Delivery, DiffPage, DiffQuery, DispatchChanges, Guarded, HiddenFiles, KeeperRequest, KeeperSettings, Undo,
    Updated, Way,
};
use parking_lot::Mutex;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::changes::{Diff, DiffOptions, Undone, file_changes};
use super::error::{Error, Result};
use super::migration;
use crate::executor::{self, Executor, Launcher};
use crate::job::Job;

/// The keeper's folder in a session's, and in the home folder of a target that has its own workspace.
const FOLDER: &str = "trees";
const REMOTE_FOLDER: &str = ".local/state/nac/trees";

/// How workers' trees are made.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Trees {
    /// As overlays, which take no time to make.
    Overlay,
    /// As copies, which need no namespaces.
    Copy,
}

/// A session's view of its workspace. Cloning is cheap.
#[derive(Clone)]
pub(crate) struct Workspace(Arc<Shared>);

struct Shared {
    launcher: Launcher,
    session: PathBuf,
    keeper: tokio::sync::Mutex<Option<Executor>>,
    /// Held from the merge of a piece of work until it has landed.
    landing: tokio::sync::Mutex<()>,
    may_change_way: bool,
    state: Mutex<State>,
}

struct State {
    guarded: Guarded,
    way: Way,
    /// Whether the session has a keeper's files, once that is known.
    is_used: Option<bool>,
    /// When the job last wrote to the checkout, and whether it may be doing so now.
    written_at: SystemTime,
    is_writing: bool,
    /// Whether what processes write waits for the next run.
    is_sealed: bool,
    /// What the user should know at the end of the run.
    notes: Vec<String>,
    has_left_out: bool,
}

impl Workspace {
    /// The workspace of `launcher`, for the session `id` with the folder `session`. Without a `way`, trees are
    /// overlays where they can be. Nothing is read or started yet.
    pub fn open(session: &Path, id: &str, launcher: &Launcher, way: Option<Way>) -> Self {
        let is_remote = launcher.target().workspace().is_some();
        let state = if is_remote { Path::new(REMOTE_FOLDER).join(id) } else { session.join(FOLDER) };
        let settings = KeeperSettings { workspace: launcher.workspace().into(), state, session: id.into() };
        Self(Arc::new(Shared {
            launcher: launcher.keeper(settings),
            session: session.into(),
            keeper: tokio::sync::Mutex::default(),
            landing: tokio::sync::Mutex::default(),
            may_change_way: way.is_none(),
            state: Mutex::new(State {
                guarded: Guarded::default(),
                way: way.unwrap_or(Way::Overlay),
                is_used: None,
                written_at: SystemTime::UNIX_EPOCH,
                is_writing: false,
                is_sealed: false,
                notes: vec![],
                has_left_out: false,
            }),
        }))
    }

    /// Whether the session with this folder keeps its trees on this machine.
    pub fn has_local_trees(session: &Path) -> bool {
        session.join(FOLDER).exists()
    }

    /// How trees are made.
    pub fn way(&self) -> Way {
        self.0.state.lock().way
    }

    /// Makes trees as copies from now on, unless overlays were asked for, and says whether it does.
    pub(super) fn use_copies(&self) -> bool {
        if self.0.may_change_way {
            self.0.state.lock().way = Way::Copy;
        }
        self.0.may_change_way
    }

    /// The last moment at which the job may have written to the checkout.
    pub fn written_at(&self) -> SystemTime {
        let state = self.0.state.lock();
        if state.is_writing { SystemTime::now() } else { state.written_at }
    }

    /// Notes that the job may write to the checkout from now until the end of the next update, and says whether it
    /// already might.
    pub(super) fn begin_writing(&self) -> bool {
        std::mem::replace(&mut self.0.state.lock().is_writing, true)
    }

    /// Waits until no other work is landing, and keeps it so.
    pub async fn landing_turn(&self) -> tokio::sync::MutexGuard<'_, ()> {
        self.0.landing.lock().await
    }

    /// Keeps from workers what `job` protects or hides.
    pub async fn protect(&self, job: &Job) -> Result<()> {
        self.guard(job);
        let guarded = self.0.state.lock().guarded.clone();
        self.ask_if_used(|| KeeperRequest::Protect(guarded.clone())).await
    }

    /// The same, before its keeper has started.
    pub fn guard(&self, job: &Job) {
        let existing = job.protect_existing.clone();
        self.0.state.lock().guarded = Guarded { protected: job.protected(), existing, hidden: job.hide.clone() };
    }

    pub async fn hidden_files(&self) -> Result<HiddenFiles> {
        self.ask(|| KeeperRequest::Hidden).await
    }

    /// Lets nothing more that a process writes land in this run, since what was accepted must be what is delivered.
    pub fn seal(&self) {
        self.0.state.lock().is_sealed = true;
    }

    /// Holds the work of workers that are gone. None may be at work.
    pub async fn recover(&self) -> Result<()> {
        self.ask_if_used(|| KeeperRequest::Recover).await
    }

    /// Brings the checkout up to date after `batch`, and gives what the orchestrator should know of that.
    pub async fn update(&self, batch: u32) -> Result<Vec<String>> {
        let was_writing = self.begin_writing();
        let with_processes = !self.0.state.lock().is_sealed;
        let updated: Result<Updated> = self.ask_if_used(|| KeeperRequest::Update { batch, with_processes }).await;
        let mut state = self.0.state.lock();
        state.is_writing = false;
        if was_writing || !matches!(updated, Ok(Updated { has_written: false, .. })) {
            state.written_at = SystemTime::now();
        }
        let Updated { notes, has_left_out, .. } = updated?;
        state.notes.extend(notes.iter().cloned());
        state.has_left_out |= has_left_out;
        Ok(notes)
    }

    /// What the user should know of this run's updates.
    pub fn notes(&self) -> Vec<String> {
        self.0.state.lock().notes.clone()
    }

    /// Whether some of this run's work landed but did not reach the checkout.
    pub fn has_left_out(&self) -> bool {
        self.0.state.lock().has_left_out
    }

    /// For whom work is held.
    pub async fn held(&self) -> Result<Vec<trees::Owner>> {
        self.ask_if_used(|| KeeperRequest::Held).await
    }

    /// Forgets the held work of `thread`.
    pub async fn drop_held(&self, thread: &str) -> Result<()> {
        self.ask_if_used(|| KeeperRequest::Drop(thread.into())).await
    }

    /// What `dispatch` has landed or left held.
    pub async fn changes_of(&self, dispatch: u64) -> Result<DispatchChanges> {
        self.ask_if_used(|| KeeperRequest::ChangesOf(dispatch)).await
    }

    /// What the checkout holds, which must have been brought up to date just now.
    pub async fn delivery(&self) -> Result<Delivery> {
        self.ask(|| KeeperRequest::Describe).await
    }

    /// What the job has changed. It writes nothing that matters, so the session may be running.
    pub async fn diff(&self, options: &DiffOptions) -> Result<Diff> {
        let mut diff = Diff::default();
        let mut next = Some(0);
        while let Some(from) = next {
            let DiffOptions { thread, without_patches, only_unlanded } = options.clone();
            let query = DiffQuery { thread, only_unlanded, from, with_patches: !without_patches };
            let page: DiffPage = self.ask_if_used(|| KeeperRequest::Diff(query.clone())).await?;
            diff.files.extend(page.files);
            diff.not_landed = page.not_landed;
            next = page.next;
        }
        Ok(diff)
    }

    /// Takes changes back. The user's own stay, and so does any file in which the two overlap. Nothing is said if the
    /// session's `own_branch` cannot be moved back, since nac's commits move it too.
    pub async fn undo(&self, what: Undo, own_branch: Option<&str>) -> Result<Undone> {
        let undone: Option<trees::Undone> = self.ask(|| KeeperRequest::Undo(what)).await?;
        let trees::Undone { changed, branches, mut left, left_branches, saved } = undone.ok_or(Error::NothingToRedo)?;
        let left_branches = left_branches.into_iter().filter(|(branch, _)| Some(branch.as_str()) != own_branch);
        left.extend(left_branches.map(|(branch, why)| (format!("the branch {branch}"), why)));
        Ok(Undone { files: file_changes(changed), branches, left, saved })
    }

    /// Refuses if the session has anything that exists nowhere else.
    pub async fn has_nothing_irreplaceable(&self) -> Result<()> {
        let what: Option<String> = self.ask_if_used(|| KeeperRequest::Irreplaceable).await?;
        what.or_else(|| migration::saved(&self.0.session)).map_or(Ok(()), |what| Err(Error::Irreplaceable(what)))
    }

    /// Removes all of the keeper's files.
    pub async fn erase(&self) -> Result<()> {
        self.ask_if_used(|| KeeperRequest::Erase).await
    }

    /// Gives a new worktree the ignored files of the checkout at `from`, and says which it only links to.
    pub async fn copy_ignored(&self, from: &Path) -> Result<Vec<PathBuf>> {
        self.ask(|| KeeperRequest::CopyIgnored(from.into())).await
    }

    /// Removes what is kept only for speed. Only the session's owner may.
    pub async fn tidy(&self) {
        // The next run tries again.
        let _: Result<()> = self.ask_if_used(|| KeeperRequest::Tidy).await;
    }

    /// Ends the keeper.
    pub async fn close(&self) {
        if let Some(keeper) = self.0.keeper.lock().await.take() {
            keeper.close().await;
        }
    }

    /// Spares a session that has made no tree the start of a keeper.
    async fn ask_if_used<T: DeserializeOwned + Default>(&self, request: impl Fn() -> KeeperRequest) -> Result<T> {
        let session = &self.0.session;
        let has_files =
            || !self.0.launcher.target().is_local() || Self::has_local_trees(session) || migration::is_needed(session);
        let is_used = *self.0.state.lock().is_used.get_or_insert_with(has_files);
        if is_used { self.ask(request).await } else { Ok(T::default()) }
    }

    pub(super) async fn ask<T: DeserializeOwned>(&self, request: impl Fn() -> KeeperRequest) -> Result<T> {
        let mut answer = self.keeper().await?.ask_keeper(request(), &[]).await;
        // A connection may have dropped at any time since the last request.
        let is_repeatable = !matches!(request(), KeeperRequest::Undo(_));
        if is_repeatable && answer.as_ref().is_err_and(executor::Error::is_lost) {
            answer = self.keeper().await?.ask_keeper(request(), &[]).await;
        }
        answer.map_err(|error| match error {
            executor::Error::Failed(cause) => Error::Keeper(cause),
            other => other.into(),
        })
    }

    async fn keeper(&self) -> Result<Executor> {
        let mut current = self.0.keeper.lock().await;
        if let Some(keeper) = current.as_ref().filter(|keeper| keeper.lost().is_none()) {
            return Ok(keeper.clone());
        }
        self.0.state.lock().is_used = Some(true);
        let keeper = self.0.launcher.executor("trees", None);
        let guarded = self.0.state.lock().guarded.clone();
        keeper.ask_keeper::<()>(KeeperRequest::Protect(guarded), &[]).await?;
        migration::import(&self.0.session, &keeper).await?;
        Ok(current.insert(keeper).clone())
    }
}
