//! The acceptance gate: commands and checks in a tree of their own, and only if all those pass, the auditors.

use std::sync::Arc;
use std::time::Instant;

use futures::{StreamExt, TryStreamExt};

use super::auditor::Audit;
use super::check_command::run_command;
use super::environment::Environment;
use super::monitor::Subject;
use super::{Engine, Halt, Setup, findings};

use crate::job::{Criterion, Test};
use crate::outcome::{CheckResult, Verdict};
use crate::plugin::Host;
use crate::session::Event;
use crate::text;
use crate::workspace::Fate;

/// How much of a command's output is stored.
const STORED: usize = 16_000;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Round<'a> {
    /// The commands, before any work.
    Baseline,
    /// The same, after the job has changed.
    Reload,
    /// Everything, given the orchestrator's answer.
    Final(&'a str),
}

/// Checks the criteria that belong to `round`, and returns their results in the job's order.
pub(super) async fn check(engine: &Arc<Engine>, round: Round<'_>) -> Result<Vec<CheckResult>, Halt> {
    let setup = engine.setup();
    engine.update_checkout().await?;
    let mut tampered = None;
    let answer = if let Round::Final(answer) = round { Some(answer) } else { None };
    let environment = Environment::for_checks(engine, Subject::default(), &setup.launcher);
    let mut results = vec![];
    for Criterion { name, test } in &setup.job.acceptance {
        let found = match (test, answer) {
            (Test::Command { baseline: false, .. } | Test::Check(_), None) | (Test::Prose(_), _) => continue,
            _ => decide(test, answer.unwrap_or_default(), &setup, &environment.host),
        };
        results.push(engine.checking(name, round == Round::Baseline, None, async { Ok(found.await) }).await?);
        // A criterion runs the workers' code, which must not get at what the next one relies on.
        if answer.is_some() && tampered.is_none() && setup.job.protected().iter().any(|list| !list.is_empty()) {
            let protected = environment.tree.review().await?.protected;
            let note =
                || format!("While `{name}` was checked, protected paths changed: {}.", text::list(&protected, 20));
            tampered = (!protected.is_empty()).then(note);
        }
    }
    // Their build caches are kept, so that later builds are warm.
    environment.tree.end(Fate::KeepOutputs).await?;
    engine.update_checkout().await?;
    let Some(answer) = answer else { return Ok(results) };
    if let Some(note) = tampered {
        let found = async { Ok((Verdict::Failed, note)) };
        results.insert(0, engine.checking("protected paths", false, None, found).await?);
    }
    results.extend(audit(engine, &setup, answer, &results).await?);
    results.sort_by_cached_key(|result| setup.job.acceptance.iter().position(|c| c.name == result.name));
    Ok(results)
}

/// The results of the prose criteria.
async fn audit(
    engine: &Arc<Engine>,
    setup: &Setup,
    answer: &str,
    so_far: &[CheckResult],
) -> Result<Vec<CheckResult>, Halt> {
    let prose = setup.job.acceptance.iter().filter_map(|Criterion { name, test }| match test {
        Test::Prose(statement) => Some((name, statement)),
        _ => None,
    });
    let prose: Vec<_> = prose.collect();
    if prose.is_empty() || so_far.iter().any(|result| result.verdict != Verdict::Passed) {
        let waiting = |name: &String| {
            let result = CheckResult::new(name, Verdict::NotChecked, "It is audited once all else passes.");
            engine.owner.record(Event::Checked { baseline: false, result: result.clone(), basis: None });
            result
        };
        return Ok(prose.iter().map(|(name, _)| waiting(name)).collect());
    }
    let audit = Audit::new(engine, setup, answer, so_far).await?;
    let audits = prose.iter().map(|(name, statement)| {
        engine.checking(name, false, Some(audit.basis(statement)), audit.judge(name, statement))
    });
    futures::stream::iter(audits.collect::<Vec<_>>()).buffered(setup.parallel).try_collect().await
}

impl Engine {
    /// Records the check of one criterion.
    async fn checking(
        &self,
        name: &str,
        baseline: bool,
        basis: Option<String>,
        found: impl Future<Output = Result<(Verdict, String), Halt>>,
    ) -> Result<CheckResult, Halt> {
        self.owner.record(Event::CheckStarted { name: name.into() });
        let started = Instant::now();
        let (verdict, output) = found.await?;
        let result = CheckResult {
            millis: started.elapsed().as_millis() as u64,
            passed_before: self.owner.state().passed_before.contains(name),
            ..CheckResult::new(name, verdict, &text::shorten(&self.secrets.redact(&output), STORED))
        };
        self.owner.record(Event::Checked { baseline, result: result.clone(), basis });
        Ok(result)
    }
}

async fn decide(test: &Test, answer: &str, setup: &Setup, host: &Host) -> (Verdict, String) {
    let found = match test {
        Test::Command { run, expect, timeout, .. } => {
            let timeout = timeout.unwrap_or(setup.job.limits.worker_time);
            run_command(run, expect.as_deref(), timeout, answer, host).await
        }
        Test::Check(name) | Test::Prose(name) => match setup.plugins.checks.get(name) {
            Some(check) => check.check(answer, host).await.map_err(|error| error.to_string()),
            None => Err(format!("no check `{name}` is registered")),
        },
    };
    findings::verdict(found)
}
