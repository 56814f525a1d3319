//! One run, from taking up where the session stands to its outcome, with one way out for every ending.

use std::convert::identity;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;

use super::acceptance;
use super::environment::Environment;
use super::monitor::Subject;
use super::orchestrator::{self, End, Report};
use super::{Engine, Halt, scheduler};
use crate::outcome::{Outcome, Status};
use crate::plugin::Host;
use crate::session::{self, Amount, Event};
use crate::text;
use crate::workspace::Fate;

/// How often the inbox is looked at, and the summary brought up to date.
const TICK: Duration = Duration::from_millis(50);
/// How long `finish` hooks may take together: ordinarily, and when the user is waiting for the run to stop.
const FINISHING: Duration = Duration::from_secs(120);
const FINISHING_IN_HASTE: Duration = Duration::from_secs(3);

impl Engine {
    /// Carries the job as far as it goes. No worker is left when this returns.
    pub async fn run(self: &Arc<Self>) -> Outcome {
        let mut report = Report::default();
        let work = async {
            scheduler::recover(self).await?;
            self.update_checkout().await?;
            orchestrator::run(self, &mut report).await
        };
        let end = self.supervise(work).await;
        self.outcome(end, report)
    }

    /// Checks the criteria, and does nothing else.
    pub async fn verify(self: &Arc<Self>) -> Outcome {
        let mut report = Report::default();
        let work = async {
            report.checked = acceptance::check(self, "").await?;
            let status = if report.checked.results.is_empty() { Status::Finished } else { Status::Accepted };
            Ok((if report.checked.has_passed() { status } else { Status::NotAccepted }, None))
        };
        let end = self.supervise(work).await;
        self.outcome(end, report)
    }

    /// Lends `work` the surroundings that a worker of `thread` would have.
    pub async fn hosting<T>(self: &Arc<Self>, thread: Option<&str>, work: impl AsyncFnOnce(&Host) -> T) -> T {
        let subject = Subject { thread: thread.map(str::to_owned), ..Subject::default() };
        let environment = Environment::of_run(self, subject, &self.setup().launcher);
        let result = work(&environment.host).await;
        if let Err(halt) = self.land_own(&environment).await {
            self.log(halt.to_string());
        }
        result
    }

    /// Tells the `finish` hooks of `outcome`, and adds their failures to its notes.
    pub async fn finish(self: &Arc<Self>, outcome: &mut Outcome) {
        let stopped = matches!(outcome.status, Status::Cancelled | Status::Interrupted);
        let deadline = tokio::time::Instant::now() + if stopped { FINISHING_IN_HASTE } else { FINISHING };
        let setup = self.setup();
        let mut notes = vec![];
        let environment = Environment::of_run(self, Subject::default(), &setup.launcher);
        for hook in &setup.plugins.hooks {
            let finished = AssertUnwindSafe(hook.finish(outcome, &environment.host)).catch_unwind();
            let fault = match tokio::time::timeout_at(deadline, finished).await {
                Ok(Ok(Ok(()))) => continue,
                Ok(Ok(Err(error))) => error.to_string(),
                Ok(Err(panic)) => Halt::panic(&*panic).to_string(),
                Err(_) => "it took too long".into(),
            };
            notes.push(Halt::hook("finish", self.secrets.redact(&fault)).to_string());
        }
        notes.extend(self.land_own(&environment).await.unwrap_or_else(|halt| vec![halt.to_string()]));
        outcome.notes.extend(notes);
        outcome.spent = self.owner.state().summary.spent;
    }

    /// The outcome of a run that broke down for `reason`.
    pub fn failure(&self, reason: String) -> Outcome {
        self.outcome(Err(Halt::Fatal(reason)), Report::default())
    }

    /// Gives the checkout all that has landed. It logs what the user and the orchestrator should know, and gives that.
    pub async fn update_checkout(&self) -> Result<Vec<String>, Halt> {
        let batch = self.owner.state().summary.batches;
        let notes = self.workspace.update(batch).await?;
        notes.iter().for_each(|note| self.log(note));
        Ok(notes)
    }

    /// Brings what was written outside any worker to the checkout.
    async fn land_own(&self, environment: &Environment) -> Result<Vec<String>, Halt> {
        if !environment.tree.exists().await {
            return Ok(vec![]);
        }
        let notes = environment.tree.end(Fate::Land).await?.notes;
        notes.iter().for_each(|note| self.log(note));
        Ok([notes, self.update_checkout().await?].concat())
    }

    /// Runs `work` until it ends or something stops it, then waits for all that it started.
    async fn supervise(&self, work: impl Future<Output = Result<End, Halt>>) -> Result<End, Halt> {
        let end = tokio::select! {
            biased;
            halt = self.stopped() => Err(halt),
            error = self.owner.failed() => Err(error.clone().into()),
            () = self.time_reaches(identity) => Err(Halt::Limit("time")),
            end = AssertUnwindSafe(work).catch_unwind() => end.unwrap_or_else(|panic| Err(Halt::panic(&*panic))),
            halt = self.serve_others() => Err(halt),
        };
        self.stop(end.clone().err().unwrap_or(Halt::Interrupted));
        self.tasks.close();
        self.tasks.wait().await;
        self.owner.publish().await;
        end
    }

    /// Serves other processes: takes their messages, and keeps the summary current.
    async fn serve_others(&self) -> Halt {
        loop {
            tokio::time::sleep(TICK).await;
            if let Err(error) = self.owner.take_messages().await {
                return error.into();
            }
            if self.owner.take_cancel() {
                return Halt::Cancelled;
            }
            if let Some(limit) = self.setup().job.limits.time {
                let silence =
                    (limit / 100).clamp(Duration::from_millis(500), Duration::from_secs(60)).as_millis() as u64;
                self.owner
                    .record_with(|state| (session::now() > state.summary.updated + silence).then_some(Event::Ticked));
            }
            self.owner.publish().await;
        }
    }

    fn outcome(&self, end: Result<End, Halt>, Report { answer, checked }: Report) -> Outcome {
        let (status, reason, limit) = match end {
            Ok((status, reason)) => (status, reason, None),
            Err(Halt::Limit(limit)) => (Status::Limit, Some(self.explain(limit)), Some(limit.into())),
            Err(Halt::Stuck(how)) => (Status::NotAccepted, Some(format!("the orchestrator was stopped: {how}")), None),
            Err(halt) => (halt.status(), Some(halt.to_string()), None),
        };
        let redact = |text: String| self.secrets.redact(&text).into_owned();
        let answer = answer.map(redact);
        let reason = reason.map(redact);
        let notes = Vec::from_iter(checked.note());
        let spent = self.owner.state().summary.spent;
        Outcome { status, answer, reason, limit, criteria: checked.results, checked: checked.files, notes, spent }
    }

    fn explain(&self, limit: &str) -> String {
        let setup = self.setup();
        let summary = self.owner.state().summary.clone();
        if limit == "time" {
            return format!(
                "the time limit of {} is reached",
                text::duration(setup.job.limits.time.unwrap_or_default())
            );
        }
        let show =
            |amount: Amount| if limit == "cost" { text::dollars(amount.dollars) } else { text::count(amount.tokens) };
        let allowed = show(setup.allowance());
        let used = show(summary.spent.into());
        let unsettled = summary.unsettled;
        let cut_off =
            (unsettled.tokens > 0).then(|| format!(", up to {} more went on calls that were cut off", show(unsettled)));
        format!(
            "the {limit} limit of {allowed} is reached: {used} is spent{}, and the next call might not fit",
            cut_off.unwrap_or_default()
        )
    }
}
