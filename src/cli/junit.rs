//! `--junit`: an outcome as JUnit XML, with a case for each criterion.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use nac::outcome::{CheckResult, Verdict};
use nac::text::inert;
use nac::{Job, Outcome};
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

pub fn write(path: &Path, job: &Job, outcome: &Outcome) -> Result<()> {
    let name = job.name.as_deref().unwrap_or("job");
    let mut cases: Vec<_> = outcome.criteria.iter().map(case).collect();
    for criterion in &job.acceptance {
        let is_checked = outcome.criteria.iter().any(|result| result.name == criterion.name);
        if !is_checked {
            cases.push(TestCase::new(xml(&criterion.name), skipped("the run ended before this was checked")));
        }
    }
    // A run that ends badly with no failing criterion, as at a limit, must not look green.
    let has_failure =
        outcome.criteria.iter().any(|result| matches!(result.verdict, Verdict::Failed | Verdict::CouldNotRun));
    if outcome.status.exit_code() != 0 && !has_failure {
        let reason = outcome.reason.as_deref().unwrap_or_default();
        cases.push(TestCase::new("the run", failed(NonSuccessKind::Error, outcome.status.as_str(), reason)));
    }
    let mut suite = TestSuite::new(xml(name));
    for mut case in cases {
        case.set_classname(xml(name));
        suite.add_test_case(case);
    }
    if let Some(answer) = &outcome.answer {
        suite.set_system_out(xml(answer));
    }
    let text = Report::new("nac").add_test_suite(suite).to_string()?;
    let folder = path.parent().unwrap_or(path);
    let failure = || format!("cannot write {}", path.display());
    std::fs::create_dir_all(folder).with_context(failure)?;
    std::fs::write(path, text).with_context(failure)
}

fn case(result: &CheckResult) -> TestCase {
    let status = match result.verdict {
        Verdict::Passed => TestCaseStatus::success(),
        Verdict::Failed => failed(NonSuccessKind::Failure, result.verdict.as_str(), &result.output),
        Verdict::CouldNotRun => failed(NonSuccessKind::Error, result.verdict.as_str(), &result.output),
        Verdict::NotChecked => skipped("not checked until the other criteria pass"),
    };
    let mut case = TestCase::new(xml(&result.name), status);
    case.set_time(Duration::from_millis(result.millis));
    if result.flaky {
        case.add_property(("flaky", "true"));
    }
    if result.verdict == Verdict::Passed {
        let before = if result.passed_before { "It passed before any work was done.\n" } else { "" };
        case.set_system_out(xml(&format!("{before}{}", result.output)));
    }
    case
}

fn failed(kind: NonSuccessKind, message: &str, evidence: &str) -> TestCaseStatus {
    let mut status = TestCaseStatus::non_success(kind);
    status.set_message(message).set_description(xml(evidence));
    status
}

fn skipped(why: &str) -> TestCaseStatus {
    let mut status = TestCaseStatus::skipped();
    status.set_message(why);
    status
}

/// `text` without colours, or any character that XML cannot hold.
fn xml(text: &str) -> String {
    inert(&anstream::adapter::strip_str(text).to_string()).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}
