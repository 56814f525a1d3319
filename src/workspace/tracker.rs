//! Following one thread's effects, so that checkpoints fall between the job's changes and the user's.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use async_trait::async_trait;
use tokio::sync::Notify;
use tokio::time::sleep;
use tokio_util::task::AbortOnDropHandle;

use super::activity::{Activity, PULSE};
use super::history::Author;
use super::{Result, Shared, Workspace};
use crate::executor::snapshot::{Name, Seen};
use crate::executor::{Effect, Observer};
use crate::thread::FileChange;

/// How long no effect must run before the workspace is the user's again. It is far less than a model takes to reply.
const PAUSE: Duration = Duration::from_millis(25);

/// Observes the executor of one worker, and tells which files it changed.
pub(crate) struct ChangeTracker {
    workspace: Workspace,
    thread: String,
    /// How many checkpoints there were at its first effect.
    start: OnceLock<usize>,
    /// Set if its worker began in an earlier run, in this batch.
    resumed_in: Option<u32>,
    /// Whether its commands have left processes running, which count as one more command.
    background: AtomicBool,
}

impl Workspace {
    /// A number that grows whenever a file has changed, by whoever's hand.
    pub async fn version(&self) -> Result<usize> {
        Ok(self.settle(|_| true).await?.history.checkpoints.len())
    }

    /// A tracker for a worker of `thread`. Thread `""` is the run itself: its criteria, hooks and processes.
    pub fn change_tracker(&self, thread: &str) -> Arc<ChangeTracker> {
        Arc::new(ChangeTracker::new(self, thread))
    }

    /// A tracker for a worker that goes on in the present batch, and whose earlier changes count too.
    pub fn resumed_change_tracker(&self, thread: &str) -> Arc<ChangeTracker> {
        let resumed_in = Some(self.activity().batch);
        Arc::new(ChangeTracker { start: 0.into(), resumed_in, ..ChangeTracker::new(self, thread) })
    }
}

impl ChangeTracker {
    fn new(workspace: &Workspace, thread: &str) -> Self {
        let workspace = workspace.clone();
        Self { workspace, thread: thread.into(), start: OnceLock::new(), resumed_in: None, background: false.into() }
    }

    /// The files that its effects may have changed so far.
    pub async fn files(&self) -> Result<Vec<FileChange>> {
        let Some(&start) = self.start.get() else { return Ok(vec![]) };
        let checkpointer = self.workspace.settle(|activity| activity.involves(&self.thread)).await?;
        Ok(checkpointer.history.evidence(start, self.resumed_in, &self.thread))
    }

    /// Lets `effect` begin at once if others have just run.
    fn join(&self, effect: &Effect) -> bool {
        let mut activity = self.workspace.activity();
        let open = activity.is_open();
        if open {
            self.begin(&mut activity, effect);
        }
        open
    }

    fn begin(&self, activity: &mut Activity, effect: &Effect) {
        self.start.get_or_init(|| activity.checkpoints);
        activity.begin(&self.thread, effect);
    }

    /// Lets `effect` begin once all that came before it is recorded, and so is any file that it is about to replace.
    async fn lead(&self, effect: &Effect) -> Result<()> {
        let shared = &self.workspace.0;
        let mut checkpointer = shared.checkpointer.lock().await;
        self.workspace.load(&mut checkpointer, &[]).await?;
        let mut unseen = None;
        if let Effect::Write(path) = effect {
            let name = Name::new(path.as_bytes());
            unseen = checkpointer.follow(&name).await.then_some(name);
        }
        if unseen.is_none() && self.join(effect) {
            return Ok(());
        }
        let found = |seen: &Seen| (seen.veiled && Some(&seen.name) == unseen.as_ref()).then_some(Author::User);
        self.workspace.checkpoint_with(&mut checkpointer, found).await?;
        let mut activity = self.workspace.activity();
        shared.marker.set(activity.batch, checkpointer.since).map_err(|error| checkpointer.store.failed(error))?;
        activity.began_in = activity.batch;
        self.begin(&mut activity, effect);
        let watch = || tokio::spawn(watch(Arc::downgrade(shared), shared.ended.clone()));
        shared.watch.get_or_init(|| AbortOnDropHandle::new(watch()));
        Ok(())
    }
}

#[async_trait]
impl Observer for ChangeTracker {
    async fn before(&self, effect: &Effect) -> std::result::Result<(), String> {
        if matches!(effect, Effect::Command(_)) && self.join(effect) {
            return Ok(());
        }
        self.lead(effect).await.map_err(|error| format!("nothing may change until a checkpoint is taken: {error}"))
    }

    fn after(&self, effect: &Effect, _: Option<i32>) {
        self.workspace.activity().end(&self.thread, effect);
        self.workspace.0.ended.notify_one();
    }

    fn background(&self, running: bool) {
        let effect = Effect::Command(String::new());
        match (self.background.swap(running, Ordering::Relaxed), running) {
            (false, true) => self.workspace.activity().begin(&self.thread, &effect),
            (true, false) => self.after(&effect, None),
            _ => {}
        }
    }
}

/// Takes a checkpoint whenever the effects pause, and keeps the marker fresh.
async fn watch(shared: Weak<Shared>, ended: Arc<Notify>) {
    let settle = async {
        loop {
            ended.notified().await;
            sleep(PAUSE).await;
            let Some(workspace) = shared.upgrade().map(Workspace) else { return };
            // The same failure awaits the next checkpoint, which has someone to tell.
            let _ = workspace.settle(|activity| !activity.is_quiet() && activity.has_rested(PAUSE)).await;
        }
    };
    let pulse = async {
        // There is no marker while the workspace is quiet.
        while shared.upgrade().map(|shared| shared.marker.pulse()).is_some() {
            sleep(PULSE).await;
        }
    };
    tokio::join!(settle, pulse);
}
