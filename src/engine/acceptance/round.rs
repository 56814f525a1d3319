//! One pass through the commands and the checks, in a tree that is then thrown away.
//!
//! They share the tree, so that one can use what another has built. But whatever one leaves running is ended, and once
//! one has changed a file that is delivered, the next gets a new tree.

use std::sync::Arc;
use std::time::Instant;

use serde_json::json;

use crate::engine::check_command::{ANSWER_FILE, CheckCommand};
use crate::engine::environment::Environment;

use crate::engine::{Engine, Halt, Setup, findings};
use crate::job::{Criterion, Test};
use crate::outcome::{CheckResult, Verdict};
use crate::plugin::Host;
use crate::session::Event;
use crate::text;
use crate::workspace::{Contents, Delivery, Fate, Way};

/// The names of the results that stand for a failed `setup`, and for a criterion that changed what it must not.
const SETUP: &str = "setup";
const PROTECTED: &str = "protected paths";
const DELIVERED: &str = "delivered files";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Stage<'a> {
    /// The commands, before any work.
    Baseline,
    /// The same, after the job has changed.
    Survey,
    /// The checks too, given the orchestrator's answer.
    Final(&'a str),
}

pub(super) struct Round<'a> {
    engine: &'a Arc<Engine>,
    setup: &'a Setup,
    delivery: &'a Delivery,
    stage: Stage<'a>,
    contents: Contents,
    /// `None` until a criterion needs it, and again once one has spoilt it.
    environment: Option<Environment>,
    /// A failure that is no criterion's own.
    fault: Option<CheckResult>,
}

impl<'a> Round<'a> {
    pub fn new(
        engine: &'a Arc<Engine>,
        setup: &'a Setup,
        delivery: &'a Delivery,
        stage: Stage<'a>,
        contents: Contents,
    ) -> Self {
        Self { engine, setup, delivery, stage, contents, environment: None, fault: None }
    }

    /// Checks them all, and records each result.
    pub async fn run(mut self) -> Result<Vec<CheckResult>, Halt> {
        let mut results = vec![];
        for criterion in self.criteria() {
            let result = self.check(criterion).await?;
            results.push(self.record(criterion, result));
        }
        self.end_tree().await?;
        let fault = self.fault.take().filter(|fault| matches!(self.stage, Stage::Final(_)) || fault.name == SETUP);
        results.splice(..0, fault.map(|fault| self.engine.record_result(false, None, fault)));
        Ok(results)
    }

    /// The same, unless one fails. That is only logged, since it is to be tried with other ignored files.
    pub async fn run_while_passing(mut self) -> Result<Option<Vec<CheckResult>>, Halt> {
        let mut results = vec![];
        for criterion in self.criteria() {
            let result = self.check(criterion).await?;
            if result.verdict != Verdict::Passed || self.fault.is_some() {
                let name = text::preview(self.fault.as_ref().map_or(&result.name, |fault| &fault.name), 100);
                self.engine
                    .log(format!("`{name}` fails without the ignored files that the job changed. Checking with them."));
                self.end_tree().await?;
                return Ok(None);
            }
            results.push(self.record(criterion, result));
        }
        self.end_tree().await?;
        Ok(Some(results))
    }

    fn criteria(&self) -> Vec<&'a Criterion> {
        let is_due = |criterion: &&Criterion| match criterion.test {
            Test::Prose(_) => false,
            Test::Command { baseline: true, .. } => true,
            _ => matches!(self.stage, Stage::Final(_)),
        };
        self.setup.job.acceptance.iter().filter(is_due).collect()
    }

    fn answer(&self) -> &'a str {
        if let Stage::Final(answer) = self.stage { answer } else { "" }
    }

    /// Tries `criterion` until it passes or has no retries left.
    async fn check(&mut self, criterion: &Criterion) -> Result<CheckResult, Halt> {
        let retries = if matches!(self.stage, Stage::Final(_)) { criterion.retries } else { 0 };
        let mut result = self.try_once(criterion).await?;
        for retry in 1..=retries {
            if result.verdict != Verdict::Failed {
                break;
            }
            let failed = result;
            self.start_again_before(criterion).await?;
            result = self.try_once(criterion).await?;
            result.millis += failed.millis;
            if result.verdict == Verdict::Passed {
                result.flaky = true;
                result.output +=
                    &format!("\n[passed at try {}; the one before printed:]\n{}", retry + 1, failed.output);
            }
        }
        Ok(result)
    }

    /// Drops what a failed try has left, such as a snapshot that the next would compare with, and has the criteria before
    /// it build their files again.
    async fn start_again_before(&mut self, criterion: &Criterion) -> Result<(), Halt> {
        self.end_tree().await?;
        for earlier in self.criteria().into_iter().take_while(|earlier| earlier.name != criterion.name) {
            self.try_once(earlier).await?;
        }
        Ok(())
    }

    async fn try_once(&mut self, criterion: &Criterion) -> Result<CheckResult, Halt> {
        let name = &criterion.name;
        let Some(host) = self.host().await? else {
            return Ok(CheckResult::new(name, Verdict::NotChecked, "It is checked once `setup` passes."));
        };
        self.engine.owner.record(Event::CheckStarted { name: name.clone() });
        let started = Instant::now();
        let found = match &criterion.test {
            Test::Command { run, expect, timeout, .. } => {
                let timeout = timeout.unwrap_or(self.setup.job.limits.worker_time);
                CheckCommand { script: run, expect: expect.as_deref(), timeout, answer: self.answer() }.run(&host).await
            }
            Test::Check(name) | Test::Prose(name) => match self.setup.plugins.checks.get(name) {
                Some(check) => check.check(self.answer(), &host).await.map_err(|error| error.to_string()),
                None => Err(format!("no check `{name}` is registered")),
            },
        };
        let mut result = findings::result(name, found, started);
        let rewritten = self.clean_up_after(&format!("`{name}` was checked")).await?;
        if !rewritten.is_empty() {
            result.output += &format!("\n[it changed {}, which is not delivered]", text::list(&rewritten, 10));
        }
        Ok(result)
    }

    /// The surroundings for the next criterion, unless `setup` fails.
    async fn host(&mut self) -> Result<Option<Host>, Halt> {
        let has_failed = |round: &Self| round.fault.as_ref().is_some_and(|fault| fault.name == SETUP);
        if self.environment.is_none() && !has_failed(self) {
            let environment = Environment::for_criteria(self.engine, self.contents, &self.setup.launcher);
            let environment = self.environment.insert(environment);
            // Before the work, the checkout has just been set up.
            if self.stage != Stage::Baseline && !self.setup.job.setup.is_empty() {
                let failure = run_setup(self.engine, self.setup, environment).await;
                let rewritten = self.clean_up_after("`setup` ran").await?;
                let changed = (self.environment.is_none()).then(|| {
                    let names = text::list(&rewritten, 10);
                    let why = format!(
                        "It changes files that are delivered: {names}. Run it, so that the work has what it writes."
                    );
                    CheckResult::new(SETUP, Verdict::Failed, &why)
                });
                self.fault = failure.or(changed).or(self.fault.take());
            }
        }
        Ok(self.environment.as_ref().filter(|_| !has_failed(self)).map(|environment| environment.host.clone()))
    }

    /// Keeps what has just run from reaching the next criterion, and gives the delivered files that it changed.
    async fn clean_up_after(&mut self, what: &str) -> Result<Vec<String>, Halt> {
        let Some(environment) = &self.environment else { return Ok(vec![]) };
        let is_lost = environment.host.executor().end_leftovers().await.is_err();
        let review = environment.tree.review().await?;
        let is_in_place = self.engine.workspace.way() == Way::Shared;
        let forbidden = [(PROTECTED, &review.protected, true), (DELIVERED, &review.rewritten, is_in_place)];
        if let Some((name, paths, _)) =
            forbidden.iter().find(|(_, paths, is_forbidden)| *is_forbidden && !paths.is_empty())
        {
            let why = format!("While {what}, {name} changed: {}.", text::list(paths, 20));
            self.fault.get_or_insert(CheckResult::new(name, Verdict::Failed, &why));
        }
        let changed = [review.protected, review.rewritten].concat();
        if is_lost || !changed.is_empty() {
            self.end_tree().await?;
        }
        Ok(changed)
    }

    async fn end_tree(&mut self) -> Result<(), Halt> {
        // What the user's own sources were built to keeps later builds warm, unless hidden ones were among them.
        let keeps_outputs = self.stage == Stage::Baseline && self.setup.job.hide.is_empty();
        if let Some(environment) = self.environment.take() {
            environment.tree.end(if keeps_outputs { Fate::KeepOutputs } else { Fate::Discard }).await?;
        }
        Ok(())
    }

    fn record(&self, criterion: &Criterion, result: CheckResult) -> CheckResult {
        self.engine.record_result(self.stage == Stage::Baseline, Some(self.basis(criterion)), result)
    }

    /// Equal for checks of one criterion between which nothing has changed that it is known to depend on.
    fn basis(&self, criterion: &Criterion) -> String {
        let job = &self.setup.job;
        let is_only_on_files = match &criterion.test {
            Test::Command { run, .. } => !run.contains(ANSWER_FILE) && !job.read_only && job.tree.is_private(),
            _ => false,
        };
        let summary = self.engine.owner.state().summary.clone();
        let rest = (!is_only_on_files).then(|| json!([self.answer(), summary.batches, summary.runs]));
        let Delivery { digest, landings, .. } = self.delivery;
        findings::digest(&json!([criterion.test, job.setup, digest, landings, self.contents, rest]))
    }
}

/// Runs the job's `setup` in `environment`, and gives the result if it fails.
pub(super) async fn run_setup(engine: &Engine, setup: &Setup, environment: &Environment) -> Option<CheckResult> {
    engine.owner.record(Event::CheckStarted { name: SETUP.into() });
    let started = Instant::now();
    for script in &setup.job.setup {
        let command = CheckCommand { script, expect: None, timeout: setup.job.limits.worker_time, answer: "" };
        let mut result = findings::result(SETUP, command.run(&environment.host).await, started);
        if result.verdict != Verdict::Passed {
            result.output = format!("$ {script}\n{}", result.output);
            return Some(result);
        }
    }
    None
}
