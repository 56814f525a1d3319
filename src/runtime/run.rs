//! The handle to a run, and what happens at every run's end.

use std::sync::Arc;

use futures::future::{BoxFuture, Shared};
use futures::stream::BoxStream;
use futures::{FutureExt, StreamExt};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::changes::commit_result;
use super::parts::{RunParts, note_job};
use super::repository::Repository;
use super::{Error, Runtime};
use crate::engine::{Engine, Halt};
use crate::executor::ProcessState;
use crate::job::Job;
use crate::outcome::{Outcome, Status};
use crate::session::{self, Event, Record, Session, View};
use crate::text;
use crate::tools::Processes;
use crate::workspace::Way;

/// One stretch of activity in a session. It goes on by itself on the tokio runtime that started it.
///
/// Dropping the handle interrupts the run, as Ctrl-C would: workers and their commands end, and the session can be
/// resumed.
#[must_use = "dropping a run interrupts it"]
pub struct Run {
    runtime: Runtime,
    parts: Arc<RunParts>,
    outcome: Shared<BoxFuture<'static, Outcome>>,
    ended: CancellationToken,
}

impl Run {
    pub(super) fn spawn(runtime: Runtime, parts: RunParts) -> Self {
        let parts = Arc::new(parts);
        let ended = CancellationToken::new();
        let task = tokio::spawn(run_to_end(runtime.clone(), parts.clone(), ended.clone().drop_guard()));
        let engine = parts.engine.clone();
        let outcome = task.map(move |joined| joined.unwrap_or_else(|error| engine.failure(error.to_string())));
        Self { runtime, parts, outcome: outcome.boxed().shared(), ended }
    }

    /// Its session.
    pub fn session(&self) -> &Session {
        &self.parts.engine.owner.session
    }

    /// Every event of this run from its start, however late this is called. The stream ends with the run, and a slow
    /// reader holds nothing up.
    pub fn events(&self) -> BoxStream<'static, Result<Record, session::Error>> {
        let ended = self.ended.clone();
        let start = self.parts.engine.owner.opened_at();
        let hurry = ended.clone().cancelled_owned();
        match self.session().reader() {
            Ok(reader) => reader.skip_to(start).follow(move || !ended.is_cancelled(), hurry).boxed(),
            Err(error) => futures::stream::iter([Err(error)]).boxed(),
        }
    }

    /// The session as it stood before this run, which [`Run::events`] carry on from.
    pub fn view_before(&self) -> Result<View, session::Error> {
        let mut view = View::default();
        let mut left = self.parts.engine.owner.opened_at().records;
        if left > 0 {
            self.session().reader()?.read(|record| {
                if left > 0 {
                    left -= 1;
                    view.apply(&record);
                }
            })?;
        }
        Ok(view)
    }

    /// Stores a message for the orchestrator's next model call, or for that of `thread`.
    pub fn steer(&self, text: &str, thread: Option<&str>) -> Result<(), session::Error> {
        self.session().steer_own_run(text, thread)
    }

    /// Ends the run and the session's kept processes. The session can be resumed.
    pub fn cancel(&self) {
        self.parts.engine.stop(Halt::Cancelled);
    }

    /// Ends the run, and leaves kept processes running.
    pub fn interrupt(&self) {
        self.parts.engine.stop(Halt::Interrupted);
    }

    /// Puts `job` in force. Running workers finish, and hear of it at their next call; new ones get its scripts; the
    /// orchestrator is told what changed. After an error the old job stays in force.
    pub async fn reload(&self, job: Job) -> Result<(), Error> {
        let RunParts { engine, resources, recorder } = &*self.parts;
        let ready = self.runtime.ready(job, recorder.clone()).await?;
        let setup = self
            .runtime
            .set_up(ready.prepared, ready.models, resources, &engine.workspace, Some(&engine.setup()))
            .await?;
        if engine.is_stopped() {
            return Err(Error::Ended);
        }
        engine.workspace.protect(&setup.job).await?;
        // The job is in force before the orchestrator can hear that it changed.
        engine.reload(setup);
        note_job(&engine.owner, &engine.setup().job);
        engine.owner.sync().await.map_err(|error| if engine.is_stopped() { Error::Ended } else { error.into() })
    }

    /// Whether it has ended, or is about to.
    pub(super) fn is_over(&self) -> bool {
        self.parts.engine.is_stopped() || self.ended.is_cancelled()
    }

    /// The last moment at which it may have written to the workspace.
    pub(super) fn busy_until(&self) -> std::time::SystemTime {
        self.parts.engine.workspace.written_at()
    }

    /// Waits for the run to end. By then its processes are gone, and the session can be resumed.
    pub fn outcome(&self) -> impl Future<Output = Outcome> + Send + use<'_> {
        self.outcome.clone()
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        self.interrupt();
    }
}

/// `_ended` is dropped however this ends.
async fn run_to_end(runtime: Runtime, parts: Arc<RunParts>, _ended: DropGuard) -> Outcome {
    let is_in_place = parts.engine.workspace.way() == Way::Shared;
    let repository = is_in_place.then(|| Repository::of(&parts.resources.workspace));
    let mut outcome = parts.engine.run().await;
    outcome.notes.extend(repository.and_then(|repository| repository.note()));
    conclude(&runtime, &parts, outcome).await
}

/// Cleans up after the engine, and commits the outcome.
async fn conclude(runtime: &Runtime, RunParts { engine, resources, .. }: &RunParts, mut outcome: Outcome) -> Outcome {
    let owner = &engine.owner;
    if outcome.status == Status::Accepted {
        engine.workspace.seal();
    }
    resources.close().await;
    if outcome.status == Status::Cancelled {
        outcome.notes.extend(runtime.stop_kept(&owner.session).await.err().map(|error| error.to_string()));
    }
    match land_the_rest(engine).await {
        Ok(notes) => outcome.notes.extend(notes),
        Err(halt) => {
            outcome.status = Status::Failed;
            outcome.reason = Some(halt.to_string());
        }
    }
    outcome.notes.extend(still_running(&owner.session));
    outcome.notes.extend(changed_inputs(&engine.setup().job));
    engine.finish(&mut outcome).await;
    engine.workspace.tidy().await;
    engine.workspace.close().await;
    let is_done = matches!(outcome.status, Status::Accepted | Status::Finished);
    resources.namespaces.close(!is_done || still_running(&owner.session).is_some()).await;
    if let Some(worktree) = &resources.worktree {
        let summary = owner.state().summary.clone();
        let mut committed = commit_result(worktree, &summary, outcome.status.as_str()).await;
        if engine.workspace.has_left_out() {
            committed = committed.and(Err(format!("some of the work did not reach the branch {}", worktree.branch)));
        }
        match committed {
            Ok(note) => outcome.notes.push(note),
            Err(lack) if matches!(outcome.status, Status::Accepted | Status::Finished) => {
                outcome.status = Status::NotAccepted;
                outcome.reason = Some(lack);
            }
            Err(lack) => outcome.notes.push(format!("Also, {lack}.")),
        }
    }

    let _ = owner.take_messages().await;
    if !owner.state().new_messages().is_empty() {
        outcome.notes.push("Your last message came too late for this run. `nac resume` delivers it.".into());
    }
    let unread: Vec<_> = owner.state().unread().map(|(thread, ..)| format!("`{thread}`")).collect();
    if !unread.is_empty() {
        outcome.notes.push(format!("No worker has read your message to {}.", text::list(&unread, 10)));
    }
    owner.record(Event::RunEnded { outcome: outcome.clone() });
    if let Err(error) = owner.sync().await {
        outcome.status = Status::Failed;
        outcome.reason = Some(error.to_string());
    }
    owner.release().await;
    outcome
}

/// Brings the checkout up to date once no worker is left, and gives what the user should know of the run's work.
async fn land_the_rest(engine: &Engine) -> Result<Vec<String>, Halt> {
    engine.workspace.recover().await?;
    engine.update_checkout().await?;
    let mut notes = engine.workspace.notes();
    let held: Vec<_> = engine.workspace.held().await?.into_iter().map(|owner| owner.thread).collect();
    if let Some(first) = held.first() {
        let threads = text::list(&held, 10);
        notes.push(format!(
            "Work is held, and not in the workspace: {threads}. See it with: nac diff --thread '{first}'"
        ));
    }
    Ok(notes)
}

fn still_running(session: &Session) -> Option<String> {
    let kept = Processes::kept(&session.processes()).into_iter();
    let running = kept.filter(|kept| kept.state().is_none_or(|state| state == ProcessState::Running));
    let names: Vec<_> = running.map(|kept| kept.name).collect();
    let note = || format!("Kept running: {}. Stop with `nac cancel -s {}`.", text::list(&names, 10), session.id());
    (!names.is_empty()).then(note)
}

fn changed_inputs(job: &Job) -> Option<String> {
    let changed: Vec<_> = job.changed_inputs().iter().map(|path| path.display().to_string()).collect();
    let note = || {
        format!("The job's own files have changed since it was loaded: {}. It ran as loaded.", text::list(&changed, 10))
    };
    (!changed.is_empty()).then(note)
}
