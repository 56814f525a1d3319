//! The engine: one agent loop, and the orchestrator, workers and auditors that run on it.
//!
//! Judgment stays with the model; what must always hold is kept here. The engine knows tools, hooks, checks and
//! models only by their traits, and everything it learns goes through the session's journal.

mod acceptance;
mod agent;
mod answers;
mod auditor;
mod batch;
mod budget;
mod check_command;
mod clock;
mod compaction;
mod conversation;
mod environment;
mod findings;
mod halt;
mod held;
mod landing;
mod monitor;
mod orchestrator;
mod packages;
mod planning;
mod recall;
mod repetition;
mod retry;
mod run;
mod scheduler;
mod setup;
mod signature;
mod spelling;
mod stored;
mod toolbox;
mod worker;

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use budget::Budget;
use clock::Clock;
pub(crate) use halt::Halt;
use retry::Pacing;
pub(crate) use setup::{RoleModels, Setup};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
pub(crate) use toolbox::Toolbox;

use crate::secrets::Secrets;
use crate::session::{Amount, Event, Owner};
use crate::workspace::Workspace;

/// What all parts of one run share.
pub(crate) struct Engine {
    pub owner: Arc<Owner>,
    pub workspace: Workspace,
    setup: watch::Sender<Arc<Setup>>,
    secrets: Secrets,
    budget: Budget,
    pacing: Pacing,
    /// The ids of the latest audit, model call and tool call.
    last_audit: AtomicU64,
    last_call: AtomicU64,
    last_tool_call: AtomicU64,
    /// The session's active time.
    clock: Clock,
    /// Workers and executors, which a run outlasts.
    tasks: TaskTracker,
    stopped: CancellationToken,
    stopped_by: OnceLock<Halt>,
}

impl Engine {
    pub fn new(owner: Arc<Owner>, workspace: Workspace, setup: Setup, secrets: Secrets) -> Arc<Self> {
        let summary = owner.state().summary.clone();
        let last_ids = owner.state().last_ids;
        let used = Amount::from(summary.spent) + summary.unsettled;
        Arc::new(Self {
            clock: Clock::new(&owner.clock, Duration::from_millis(summary.active)),
            owner,
            workspace,
            budget: Budget::new(setup.allowance(), used),
            setup: watch::Sender::new(Arc::new(setup)),
            secrets,
            pacing: Pacing::default(),
            last_audit: last_ids.audit.into(),
            last_call: last_ids.call.into(),
            last_tool_call: last_ids.tool_call.into(),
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
    pub fn log(&self, text: impl Into<String>) {
        self.owner.record(Event::Logged { thread: None, text: text.into() });
    }

    fn next_audit(&self) -> u64 {
        self.last_audit.fetch_add(1, Ordering::Relaxed) + 1
    }

    fn next_call(&self) -> u64 {
        self.last_call.fetch_add(1, Ordering::Relaxed) + 1
    }

    fn next_tool_call(&self) -> u64 {
        self.last_tool_call.fetch_add(1, Ordering::Relaxed) + 1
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
