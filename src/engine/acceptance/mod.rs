//! The acceptance gate: commands and checks on exactly what is delivered, and only if all those pass, the auditors.
//!
//! The change must stand by itself, so it is first checked with the ignored files as they were before the work. Only if
//! that fails do the job's own count, and the auditors and the user are then told.

mod before;
mod outside;
mod round;

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt};

pub(super) use self::before::prepare;
use self::round::{Round, Stage};
use super::auditor::{Audit, Material};
use super::{Engine, Halt, Setup};
use crate::job::{Criterion, Test};
use crate::outcome::{CheckResult, CheckedFiles, Verdict};
use crate::session::Event;
use crate::text;
use crate::workspace::{Contents, Delivery};

/// The name of the result that stands for a process which could not be kept out of a check.
const PROCESSES: &str = "processes";

/// What came of checking all criteria.
#[derive(Default)]
pub(super) struct Checked {
    /// In the job's order.
    pub results: Vec<CheckResult>,
    pub files: Option<CheckedFiles>,
    /// What the orchestrator should know if they did not all pass.
    pub remarks: Vec<String>,
}

impl Checked {
    pub fn has_passed(&self) -> bool {
        self.results.iter().all(|result| result.verdict == Verdict::Passed)
    }

    /// What the user should know.
    pub fn note(&self) -> Option<String> {
        let needed = &self.files.as_ref()?.needed_ignored;
        (!needed.is_empty()).then(|| {
            format!(
                "The criteria pass only with ignored files that the job changed, which the diff does not show: {}.",
                text::list(needed, 10)
            )
        })
    }
}

/// Runs the command criteria after the job has changed, for the orchestrator to see where things stand.
pub(super) async fn survey(engine: &Arc<Engine>) -> Result<Vec<CheckResult>, Halt> {
    let setup = engine.setup();
    // The round reports a failure.
    before::make_environment(engine, &setup).await?;
    engine.update_checkout().await?;
    let delivery = engine.workspace.delivery().await?;
    Round::new(engine, &setup, &delivery, Stage::Survey, Contents::All).run().await
}

/// Checks all criteria, given the orchestrator's `answer`.
pub(super) async fn check(engine: &Arc<Engine>, answer: &str) -> Result<Checked, Halt> {
    let setup = engine.setup();
    if setup.job.acceptance.is_empty() {
        return Ok(Checked::default());
    }
    let silenced = setup.processes.silence(&setup.launcher).await.map_err(|error| Halt::Fatal(error.to_string()))?;
    engine.update_checkout().await?;
    let delivery = engine.workspace.delivery().await?;
    let mut checked = run_commands(engine, &setup, &delivery, answer).await?;
    silenced.resume().await;

    if !silenced.running.is_empty() {
        let names = text::list(&silenced.running, 10);
        let why = format!("These kept processes cannot be paused, and could answer for the files: {names}. Stop them.");
        checked
            .results
            .insert(0, engine.record_result(false, None, CheckResult::new(PROCESSES, Verdict::Failed, &why)));
    }
    for (names, fate) in
        [(&silenced.stopped, "stopped before"), (&silenced.paused, "paused, with their ports held, during")]
    {
        if !names.is_empty() {
            checked.remarks.push(format!("These processes were {fate} the check: {}.", text::list(names, 10)));
        }
    }
    let audits = audit(engine, &setup, &delivery, answer, &checked).await?;
    checked.results.extend(audits);
    checked.results.sort_by_cached_key(|result| setup.job.acceptance.iter().position(|c| c.name == result.name));
    Ok(checked)
}

/// Runs the commands and the checks without the ignored files that the job changed, and if need be with them.
async fn run_commands(engine: &Arc<Engine>, setup: &Setup, delivery: &Delivery, answer: &str) -> Result<Checked, Halt> {
    let round = |contents| Round::new(engine, setup, delivery, Stage::Final(answer), contents);
    // A branch holds no ignored file, though its user can install the same packages.
    let is_on_branch = engine.owner.state().summary.settings.branch.is_some();
    let (helping, barred): (Vec<_>, Vec<_>) =
        delivery.outside.iter().cloned().partition(|change| change.goes_with_branch || !is_on_branch);
    let alone = if delivery.outside.is_empty() { Contents::All } else { Contents::UsersIgnored };
    let helped = if barred.is_empty() { Contents::All } else { Contents::Branch };

    let mut checked = Checked::default();
    let mut needed_ignored = vec![];
    if helping.is_empty() {
        checked.results = round(alone).run().await?;
    } else if let Some(results) = round(alone).run_while_passing().await? {
        checked.results = results;
    } else {
        checked.results = round(helped).run().await?;
        if checked.has_passed() {
            needed_ignored = outside::paths(&helping);
        }
    }
    if !barred.is_empty() {
        checked.remarks.push(format!(
            "The check lacked these ignored files, since the branch will: {}. Have what is needed committed, \
             un-ignored, or made by the criterion's own command.",
            text::list(&outside::paths(&barred), 20)
        ));
    }
    let Delivery { commit, uncommitted, digest, .. } = delivery;
    checked.files = Some(CheckedFiles {
        commit: commit.clone(),
        uncommitted: *uncommitted,
        digest: digest.clone(),
        needed_ignored,
    });
    Ok(checked)
}

/// The results of the prose criteria.
async fn audit(
    engine: &Arc<Engine>,
    setup: &Setup,
    delivery: &Delivery,
    answer: &str,
    so_far: &Checked,
) -> Result<Vec<CheckResult>, Halt> {
    let is_prose = |criterion: &&Criterion| matches!(criterion.test, Test::Prose(_));
    let prose: Vec<_> = setup.job.acceptance.iter().filter(is_prose).collect();
    if prose.is_empty() || !so_far.has_passed() {
        let waiting = |criterion: &&Criterion| {
            let result = CheckResult::new(&criterion.name, Verdict::NotChecked, "It is audited once all else passes.");
            engine.record_result(false, None, result)
        };
        return Ok(prose.iter().map(waiting).collect());
    }
    let material = Material {
        answer,
        checks: &so_far.results,
        delivery,
        outside: outside::listing(&delivery.outside),
        is_outside_needed: so_far.note().is_some(),
    };
    let audit = &Audit::new(engine, setup, material).await?;
    let judge = async |criterion: &Criterion| {
        engine.owner.record(Event::CheckStarted { name: criterion.name.clone() });
        let result = audit.judge(criterion).await?;
        Ok(engine.record_result(false, Some(audit.basis(criterion)), result))
    };
    let audits: Vec<_> = prose.into_iter().map(judge).collect();
    futures::stream::iter(audits).buffered(setup.parallel).try_collect().await
}
