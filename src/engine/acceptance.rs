//! The acceptance gate: protected paths, then commands and checks, and only if all those pass, the auditors.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::{StreamExt, TryStreamExt};

use super::auditor::Audit;
use super::environment::Environment;
use super::{Engine, Halt, Setup, findings};
use crate::executor::{Command, Output};
use crate::job::{Criterion, Test};
use crate::outcome::{CheckResult, Verdict};
use crate::plugin::{Finding, Host};
use crate::session::Event;
use crate::text;

/// How much of a command's output `expect` sees, and how much of that is stored.
const SEEN: usize = 8 << 20;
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
    let mut stuck = engine.restore().await?.stuck;
    let answer = if let Round::Final(answer) = round { Some(answer) } else { None };
    let environment = Environment::of_run(engine, &setup.launcher);
    let mut results = vec![];
    for Criterion { name, test } in &setup.job.acceptance {
        let found = match (test, answer) {
            (Test::Command { baseline: false, .. } | Test::Check(_), None) | (Test::Prose(_), _) => continue,
            _ => decide(test, answer.unwrap_or_default(), &setup, &environment.host),
        };
        results.push(engine.checking(name, round == Round::Baseline, None, async { Ok(found.await) }).await?);
        // A criterion runs the workers' code, which must not get at what the next one relies on.
        let restored = engine.restore().await?;
        let tampered = restored.put_back.into_iter().filter(|_| answer.is_some() && !restored.only_by_products);
        stuck.extend(tampered.map(|note| format!("While `{name}` was checked: {note}")).chain(restored.stuck));
    }
    environment.host.executor().close().await;
    let Some(answer) = answer else { return Ok(results) };
    if !stuck.is_empty() {
        stuck.dedup();
        let found = async { Ok((Verdict::Failed, stuck.join("\n"))) };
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
            // A shell would report only the last line, whatever failed before it.
            let strictly = if run.trim().contains('\n') { "set -e; " } else { "" };
            let command = Command::shell(format!("{strictly}{run}"))
                .timeout(timeout)
                .file("NAC_ANSWER_FILE", answer)
                .merged()
                .keep(SEEN);
            let output = host.executor().exec(command).await.map_err(|error| error.to_string());
            output.and_then(|output| read_output(&output, expect.as_deref(), timeout))
        }
        Test::Check(name) | Test::Prose(name) => match setup.plugins.checks.get(name) {
            Some(check) => check.check(answer, host).await.map_err(|error| error.to_string()),
            None => Err(format!("no check `{name}` is registered")),
        },
    };
    findings::verdict(found)
}

fn read_output(output: &Output, expect: Option<&str>, timeout: Duration) -> Result<Finding, String> {
    let printed = String::from_utf8_lossy(&output.stdout);
    let with = |note: String| format!("{}\n[{note}]", printed.trim_end()).trim_start().to_owned();
    let fault = match (output.code, expect) {
        _ if output.timed_out => format!("timed out after {}", text::duration(timeout)),
        // How shells say that a program is missing or cannot be executed.
        (Some(code @ (126 | 127)), _) => return Err(with(format!("exit {code}"))),
        (Some(0), Some(pattern)) if !matches(pattern, &printed)? => format!("exit 0, but nothing matches `{pattern}`"),
        (Some(0), _) => return Ok(Finding { pass: true, message: printed.trim_end().into() }),
        (Some(code), _) => format!("exit {code}"),
        (None, _) => "killed by a signal".into(),
    };
    Ok(Finding { pass: false, message: with(fault) })
}

/// In `pattern`, `^` and `$` match at each line, as they do for grep.
fn matches(pattern: &str, printed: &str) -> Result<bool, String> {
    let regex = regex::RegexBuilder::new(pattern).multi_line(true).crlf(true).build();
    Ok(regex.map_err(|error| error.to_string())?.is_match(printed))
}
