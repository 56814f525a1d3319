//! The workspace over time: checkpoints, and the evidence, protection, diff and undo that rest on them.
//!
//! An executor scans the files; the store is a git repository in the session's folder. Every change in it is recorded
//! as the user's or the job's. To tell them apart, a checkpoint is taken before the first effect after a quiet spell,
//! and once the job's effects have paused. Effects in quick succession share one.

mod absence;
mod activity;
mod checkpointer;
mod diff;
mod history;
mod protect;
mod store;
mod tracker;
mod undo;
mod worktree;

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::{Instant, SystemTime};

use parking_lot::{Mutex, MutexGuard};
use tokio::sync::Notify;
use tokio_util::task::AbortOnDropHandle;

use self::activity::{Activity, Marker};
use self::checkpointer::Checkpointer;
pub(crate) use self::diff::diff;
pub use self::diff::{Diff, FileDiff};
use self::history::Author;
pub(crate) use self::protect::Restored;
use self::store::CheckpointStore;
pub(crate) use self::store::git_version;
pub(crate) use self::tracker::ChangeTracker;
pub use self::undo::{Undo, Undone};
pub(crate) use self::worktree::{WorkFolder, Worktree};
use crate::executor::snapshot::{Kind, LARGEST, Name, Protection, Seen};
use crate::executor::{self, Executor};
use crate::text;
use crate::thread::FileChange;

/// Why the workspace could not be recorded or changed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The executor could not read or write it.
    #[error(transparent)]
    Executor(#[from] executor::Error),
    /// Git could not be started.
    #[error("cannot run git, which nac needs to keep checkpoints: {0}; install git")]
    NoGit(io::Error),
    /// Git failed, with this message.
    #[error("git failed: {0}")]
    Git(String),
    /// The store or a worktree could not be written.
    #[error("cannot write in {}: {source}; make room or fix its permissions", folder.display())]
    Store {
        /// Where.
        folder: PathBuf,
        /// The cause.
        source: io::Error,
    },
    /// The store holds something that nac did not write.
    #[error("the checkpoints in {} are damaged; remove that folder to go on without them", .0.display())]
    Damaged(PathBuf),
    /// There is no undo to take back.
    #[error("there is nothing to redo: `nac undo --redo` takes back an earlier `nac undo`")]
    NothingToRedo,
    /// There is no repository to make a worktree of.
    #[error("cannot make a worktree of {}: {why}; commit the project to git, or work without one", directory.display())]
    NoWorktree {
        /// Where the session began.
        directory: PathBuf,
        /// The cause.
        why: String,
    },
    /// Removing a worktree would lose work.
    #[error("the branch {branch}, in {}, has {what}; merge or copy what you need, or drop it with `nac rm --force`", folder.display())]
    Unmerged {
        /// What would be lost.
        what: String,
        /// The session's branch.
        branch: String,
        /// Its worktree.
        folder: PathBuf,
    },
    /// Removing a session would lose the copies in this folder.
    #[error(
        "{} has the only copies of files that nac overwrote, which may hold edits of yours; take what you need, then \
         use `nac rm --force`",
        .0.display()
    )]
    Saved(PathBuf),
}

impl Error {
    /// Whether the caller asked for something that cannot be done, as against a failure.
    pub fn is_refusal(&self) -> bool {
        matches!(self, Self::NothingToRedo | Self::NoWorktree { .. } | Self::Unmerged { .. } | Self::Saved(_))
    }
}

type Result<T> = std::result::Result<T, Error>;

/// How many links, each in a folder that only the one before it brings into view, a checkpoint follows.
const HOPS: usize = 8;

fn is_usual_cache(folder: &Path) -> bool {
    let usual = ["target", ".venv", "node_modules", ".pytest_cache", ".mypy_cache", ".ruff_cache", "__pycache__"];
    usual.iter().any(|name| folder.ends_with(name))
}

/// Refuses if `store` has copies of files that nac overwrote.
pub(crate) fn has_nothing_saved(store: &Path) -> Result<()> {
    let saved = CheckpointStore { folder: store.into() }.saved();
    if saved.exists() { Err(Error::Saved(saved)) } else { Ok(()) }
}

/// A session's view of its workspace. Cloning is cheap.
#[derive(Clone)]
pub(crate) struct Workspace(Arc<Shared>);

struct Shared {
    /// Held for the whole of a checkpoint, so that those who wait may find that it served them too.
    checkpointer: tokio::sync::Mutex<Checkpointer>,
    activity: Mutex<Activity>,
    marker: Marker,
    kept_alive: Box<dyn Fn() -> Option<SystemTime> + Send + Sync>,
    /// Told whenever an effect ends.
    ended: Arc<Notify>,
    watch: OnceLock<AbortOnDropHandle<()>>,
}

impl Workspace {
    /// The workspace that `executor` sees, with its checkpoints in the folder `store`. `kept_alive` tells when a
    /// kept process was last running. Nothing is read or started yet.
    pub fn open(
        store: PathBuf,
        executor: Executor,
        kept_alive: impl Fn() -> Option<SystemTime> + Send + Sync + 'static,
    ) -> Self {
        Self(Arc::new(Shared {
            marker: Marker(store.join("active")),
            kept_alive: Box::new(kept_alive),
            checkpointer: Checkpointer::new(CheckpointStore { folder: store }, executor).into(),
            activity: Mutex::default(),
            ended: Arc::default(),
            watch: OnceLock::new(),
        }))
    }

    /// The last moment at which any effect was under way.
    pub fn busy_until(&self) -> SystemTime {
        self.activity().busy_until()
    }

    /// Counts the effects that begin from now on as part of `batch`.
    pub fn begin_batch(&self, batch: u32) {
        self.activity().batch = batch;
    }

    /// What the workers of `threads` left behind in `batch`, when the run died under them. That is the session's last
    /// batch, and effects count as part of it until the next begins.
    pub async fn recover(&self, batch: u32, threads: &[String]) -> Result<BTreeMap<String, Vec<FileChange>>> {
        self.begin_batch(batch);
        let mut checkpointer = self.0.checkpointer.lock().await;
        self.load(&mut checkpointer, threads).await?;
        Ok(threads
            .iter()
            .map(|thread| (thread.clone(), checkpointer.history.evidence(0, Some(batch), thread)))
            .collect())
    }

    /// What the user should know about the limits of diff and undo in this workspace.
    pub async fn notes(&self) -> Vec<String> {
        let checkpointer = self.0.checkpointer.lock().await;
        let unkept = checkpointer.history.head.iter().filter(|(_, version)| version.kind == Kind::Unkept);
        let unkept: Vec<_> = unkept.map(|(name, _)| name).collect();
        let files = format!("files that are unreadable or too large (over {} MiB, or too many)", LARGEST >> 20);
        let folders = "folders that are marked as caches, or ignored by rules from this run".to_owned();
        let is_unusual = |folder: &&Name| !is_usual_cache(&folder.path());
        let kinds = [(files, unkept), (folders, checkpointer.left_out.iter().filter(is_unusual).collect())];
        let found = kinds.into_iter().filter(|(_, names)| !names.is_empty());
        found.map(|(what, names)| format!("Diff and undo leave out {what}: {}.", text::list(&names, 10))).collect()
    }

    /// Records what the job has changed, and ends the executor.
    pub async fn close(&self) {
        // If this fails the marker stays, and the next run records the changes as it would after a crash.
        let _ = self.settle(|activity| !activity.is_quiet()).await;
        let checkpointer = self.0.checkpointer.lock().await;
        absence::begin(&checkpointer);
        checkpointer.executor.close().await;
    }

    fn activity(&self) -> MutexGuard<'_, Activity> {
        self.0.activity.lock()
    }

    /// Takes a checkpoint if one is still `needed` when its turn comes.
    async fn settle(&self, needed: impl Fn(&Activity) -> bool) -> Result<tokio::sync::MutexGuard<'_, Checkpointer>> {
        let mut checkpointer = self.0.checkpointer.lock().await;
        if needed(&self.activity()) {
            self.checkpoint(&mut checkpointer).await?;
        }
        Ok(checkpointer)
    }

    async fn checkpoint(&self, checkpointer: &mut Checkpointer) -> Result<()> {
        self.checkpoint_with(checkpointer, |_| None).await
    }

    /// Takes a checkpoint, in which a file's author is the `known` one or else whoever was active.
    async fn checkpoint_with(
        &self,
        checkpointer: &mut Checkpointer,
        known: impl Fn(&Seen) -> Option<Author>,
    ) -> Result<()> {
        match self.try_checkpoint(checkpointer, &known).await {
            // A connection may have dropped at any time since the last one.
            Err(Error::Executor(error)) if error.is_lost() => self.try_checkpoint(checkpointer, known).await,
            taken => taken,
        }
    }

    async fn try_checkpoint(
        &self,
        checkpointer: &mut Checkpointer,
        known: impl Fn(&Seen) -> Option<Author>,
    ) -> Result<()> {
        self.load(checkpointer, &[]).await?;
        let start = Instant::now();
        let mut protect =
            Protection { stated: checkpointer.protect.clone(), ..checkpointer.history.protection.clone() };
        for _ in 0..HOPS {
            let files = checkpointer.scan(&protect).await?;
            // Asked after the scan, which may have seen the work of effects that began during it.
            let suspects = self.activity().suspects();
            checkpointer.record(&protect, files, |seen| known(seen).unwrap_or_else(|| suspects(&seen.name))).await?;
            // While anything is owed, a link may lead where the job has pointed it.
            if protect.linked == checkpointer.linked || !checkpointer.history.owed.is_empty() {
                break;
            }
            protect.linked.clone_from(&checkpointer.linked);
        }
        let mut activity = self.activity();
        activity.covered(start);
        activity.checkpoints = checkpointer.history.checkpoints.len();
        if activity.is_quiet() {
            self.0.marker.clear().map_err(|error| checkpointer.store.failed(error))?;
        }
        Ok(())
    }
}
