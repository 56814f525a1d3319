//! What a check found, as a verdict and in words for a model.

use std::time::Instant;

use sha2::{Digest, Sha256};

use super::Engine;
use crate::job::{Job, Test};
use crate::outcome::{CheckResult, Verdict};
use crate::plugin::Finding;
use crate::session::Event;
use crate::text;

/// How much of a command's output is stored.
const STORED: usize = 16_000;

/// The result of a check that `started` then. An error means that nothing is known, which is not the same as a failure.
pub(super) fn result(name: &str, found: Result<Finding, String>, started: Instant) -> CheckResult {
    let (verdict, output) = match found {
        Ok(Finding { pass: true, message }) => (Verdict::Passed, message),
        Ok(Finding { pass: false, message }) => (Verdict::Failed, message),
        Err(error) => (Verdict::CouldNotRun, error),
    };
    CheckResult { millis: started.elapsed().as_millis() as u64, ..CheckResult::new(name, verdict, &output) }
}

/// The basis of a result: a digest of all that it `depends` on.
pub(super) fn digest(depends: &serde_json::Value) -> String {
    format!("{:x}", Sha256::digest(depends.to_string()))
}

impl Engine {
    /// Records `result`, with what earlier ones say of it, and gives it as it was recorded.
    pub(super) fn record_result(&self, baseline: bool, basis: Option<String>, mut result: CheckResult) -> CheckResult {
        result.output = text::shorten(&self.secrets.redact(&result.output), STORED).into();
        let opposite = match result.verdict {
            Verdict::Passed => Some(Verdict::Failed),
            Verdict::Failed => Some(Verdict::Passed),
            Verdict::CouldNotRun | Verdict::NotChecked => None,
        };
        {
            let state = self.owner.state();
            result.passed_before = state.baseline.get(&result.name).is_some_and(|it| it.verdict == Verdict::Passed);
            result.flaky |= basis.clone().zip(opposite).is_some_and(|earlier| state.verdicts.contains(&earlier));
        }
        self.owner.record(Event::Checked { baseline, result: result.clone(), basis });
        result
    }
}

/// `results` of the criteria of `job` under `heading` for a model, in about `room` bytes; nothing if there are none.
pub(super) fn describe(job: &Job, heading: &str, results: &[CheckResult], room: usize) -> String {
    // A failing test prints its own source. What a script or an auditor says is chosen, and is shown.
    let is_withheld = |result: &CheckResult| {
        let mut criteria = job.acceptance.iter().filter(|criterion| criterion.name == result.name);
        !job.hide.is_empty() && criteria.all(|criterion| matches!(criterion.test, Test::Command { .. }))
    };
    let output = |result: &CheckResult| match result.verdict {
        _ if is_withheld(result) => "Its output is withheld, since it could show hidden files.".into(),
        Verdict::Passed => text::shorten(&result.output, 300).into_owned(),
        _ => result.output.clone(),
    };
    let mut outputs: Vec<_> = results.iter().map(output).collect();
    text::share(outputs.iter_mut().collect(), room, "");
    let shown = results.iter().zip(outputs).map(|(CheckResult { name, verdict, flaky, .. }, output)| {
        let verdict = format!("{}{}", verdict.as_str(), if *flaky { ", flaky" } else { "" });
        format!("\n<criterion name={name:?} result=\"{verdict}\">\n{}\n</criterion>", output.trim_end())
    });
    if results.is_empty() { String::new() } else { heading.to_owned() + &shown.collect::<String>() }
}
