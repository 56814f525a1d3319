//! The summary at the end of a run: each criterion, the outcome, and what to do next.

use std::time::Duration;

use nac::outcome::CheckResult;
use nac::session::Summary;
use nac::{Outcome, Status, text};

use super::lines;
use super::print::{BOLD, DIM, PLAIN, WARN, paint};

/// How many lines of a failing criterion's output are shown.
const OUTPUT_LINES: usize = 12;

pub fn of_run(outcome: &Outcome, session: &Summary) -> String {
    let mut lines = vec![String::new()];
    lines.extend(criteria(outcome));
    for note in &outcome.notes {
        lines.push(format!("{} {}", paint(WARN, "Note:"), paint(PLAIN, note)));
    }
    lines.push(lines::verdict(outcome.status, outcome.reason.as_deref()));
    lines.push(paint(DIM, figures(session)));
    if let Some(step) = next_step(outcome.status, outcome.limit.as_deref(), session) {
        lines.push(step);
    }
    lines.join("\n")
}

/// Each criterion's result, and what they were checked on.
pub fn criteria(outcome: &Outcome) -> impl Iterator<Item = String> {
    let checked = outcome.checked.iter().map(|files| paint(DIM, format_args!("Checked on {files}")));
    outcome.criteria.iter().map(criterion).chain(checked)
}

/// A criterion's result, with the end of its output unless it passed.
pub fn criterion(result: &CheckResult) -> String {
    lines::explained(result, OUTPUT_LINES)
}

/// What a session has taken.
pub fn figures(session: &Summary) -> String {
    let time = text::duration(Duration::from_millis(session.active));
    let dispatches = session.dispatches;
    format!(
        "Session {}: {dispatches} dispatch{}, {time}, {}",
        session.id,
        if dispatches == 1 { "" } else { "es" },
        session.spent
    )
}

/// The command that goes on from `status`.
pub fn next_step(status: Status, limit: Option<&str>, session: &Summary) -> Option<String> {
    let resume = |arguments: &str| paint(BOLD, format_args!("nac resume -s {}{arguments}", session.id));
    match status {
        Status::Running | Status::Accepted | Status::Finished => None,
        Status::Waiting => Some(format!("Answer with: {}", resume(" \"YOUR ANSWER\""))),
        Status::NotAccepted => Some(format!("Try again with: {}", resume(" \"WHAT TO DO DIFFERENTLY\""))),
        Status::Limit => {
            let flag = format!(" --limit {}", raised_limit(limit?, session));
            Some(format!("Continue with: {}", resume(&flag)))
        }
        Status::Failed | Status::Cancelled | Status::Interrupted => Some(format!("Continue with: {}", resume(""))),
    }
}

/// A value for `limit` that leaves about as much room again.
fn raised_limit(limit: &str, Summary { settings, active, .. }: &Summary) -> String {
    match limit {
        "cost" => format!("cost={}", (settings.cost_limit.unwrap_or_default() * 2.0).ceil().max(1.0)),
        "tokens" => format!("tokens={}", settings.token_limit.unwrap_or_default().saturating_mul(2).max(100_000)),
        _ => format!("time={}m", (active * 2).div_ceil(60_000)),
    }
}
