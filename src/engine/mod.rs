//! The engine: one agent loop, and the orchestrator, workers and auditors that run on it.
//!
//! Judgment stays with the model; what must always hold is kept here. The engine knows tools, hooks, checks and
//! models only by their traits, and everything it learns goes through the session's journal.

mod acceptance;
mod agent;
mod auditor;
mod batch;
mod budget;
mod circle;
mod clock;
mod compaction;
mod conversation;
mod desk;
mod halt;
mod orchestrator;
mod planning;
mod recall;
mod retry;
mod run;
mod scheduler;
mod setup;
mod signature;
mod toolbox;
mod worker;

use std::sync::atomic::AtomicU64;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use budget::Budget;
use clock::Clock;
pub(crate) use halt::Halt;
use retry::Pacing;
pub(crate) use setup::{Cast, Setup};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
pub(crate) use toolbox::Toolbox;

use crate::secrets::Secrets;
use crate::session::{Amount, Event, Owner};
use crate::workspace::Workspace;

/// What all parts of one run share.
pub(crate) struct Engine {
    pub owner: Owner,
    pub workspace: Workspace,
    setup: watch::Sender<Arc<Setup>>,
    secrets: Secrets,
    budget: Budget,
    pacing: Pacing,
    calls: AtomicU64,
    /// The session's active time.
    clock: Clock,
    /// Workers and executors, which a run outlasts.
    tasks: TaskTracker,
    stopped: CancellationToken,
    stopped_by: OnceLock<Halt>,
}

impl Engine {
    pub fn new(owner: Owner, workspace: Workspace, setup: Setup, secrets: Secrets) -> Arc<Self> {
        let (used, active, calls) = {
            let state = owner.state();
            (Amount::from(state.summary.spent) + state.summary.unsettled, state.summary.active, state.calls)
        };
        Arc::new(Self {
            owner,
            workspace,
            budget: Budget::new(setup.allowance(), used),
            setup: watch::Sender::new(Arc::new(setup)),
            secrets,
            pacing: Pacing::default(),
            calls: calls.into(),
            clock: Clock::starting_at(Duration::from_millis(active)),
            tasks: TaskTracker::new(),
            stopped: CancellationToken::new(),
            stopped_by: OnceLock::new(),
        })
    }

    /// The job in force, and all that was built from it.
    pub fn setup(&self) -> Arc<Setup> {
        self.setup.borrow().clone()
    }

    /// Puts another job in force. Workers that have begun keep their tools and hooks.
    pub fn reload(&self, setup: Setup) {
        self.budget.set_limit(setup.allowance());
        self.setup.send_replace(Arc::new(setup));
    }

    /// Ends the run at once. The first reason given stands.
    pub fn stop(&self, halt: Halt) {
        let _ = self.stopped_by.set(halt);
        self.stopped.cancel();
    }

    /// Whether the run has ended or is ending.
    pub fn is_stopped(&self) -> bool {
        self.stopped.is_cancelled()
    }

    /// Adds a line to the session's log.
    pub fn log(&self, thread: Option<&str>, text: impl Into<String>) {
        self.owner.record(Event::Logged { thread: thread.map(str::to_owned), text: text.into() });
    }

    async fn stopped(&self) -> Halt {
        self.stopped.cancelled().await;
        self.stopped_by.wait().clone()
    }

    /// Waits until the session's active time reaches `share` of its limit, following changes to that limit.
    async fn time_reaches(&self, share: fn(Duration) -> Duration) {
        let mut setups = self.setup.subscribe();
        loop {
            let limit = setups.borrow_and_update().job.limits.time;
            tokio::select! {
                biased;
                () = self.clock.reaches(limit.map(share).unwrap_or_default()), if limit.is_some() => return,
                _ = setups.changed() => {}
            }
        }
    }
}
