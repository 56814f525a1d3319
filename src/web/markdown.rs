//! A report for a pull request.
//!
//! All text that nac did not write stands in code spans and fences. There it can load no image, mention nobody, close
//! no issue, and cannot pass for a line of the report.

use std::time::Duration;

use nac::outcome::Verdict;
use nac::session::{Batch, Checked, Progress, View, Work};
use nac::text::{self, inert, preview, shorten};
use nac::thread::Ending;
use nac::workspace::Diff;

/// The bytes that each part may take. Together they fit the 65,536 characters of a description on GitHub.
const TEXT_BYTES: usize = 5_000;
const LIST_BYTES: usize = 3_000;
const CRITERIA_BYTES: usize = 12_000;
const WORK_BYTES: usize = 24_000;

pub fn report(view: &View, diff: &Diff) -> String {
    let View { summary, job, outcome, .. } = view;
    let time = text::duration(Duration::from_millis(summary.active));
    let mut parts = vec![
        format!("## {}: {}", span(&summary.title), summary.status.as_str()),
        format!("nac session {} · {} · {time} · {}", span(&summary.id), dispatches(view), summary.spent),
    ];
    if let Some(reason) = &summary.reason {
        parts.push(fence(reason, TEXT_BYTES / 2));
    }
    let mut section = |title: &str, body: String| {
        if !body.is_empty() {
            parts.push(format!("### {title}\n\n{body}"));
        }
    };
    section("Objective", fence(&job.objective, TEXT_BYTES));
    section("Constraints", join_within(LIST_BYTES, job.constraints.iter().map(|text| format!("- {}\n", span(text)))));
    let checked = outcome.iter().flat_map(|outcome| &outcome.checked).map(|files| format!("Checked on {files}.\n\n"));
    section("Criteria", join_within(CRITERIA_BYTES, checked.chain(criteria(view))));
    if let Some(outcome) = outcome {
        if let Some(answer) = &outcome.answer {
            section("Answer (model-written)", fence(answer, TEXT_BYTES));
        }
        section("Notes", join_within(LIST_BYTES, outcome.notes.iter().map(|note| format!("- {}\n", span(note)))));
    }
    section("Changes", changes(diff));
    section("Work", work(view));
    parts.iter().map(|part| part.trim_end()).collect::<Vec<_>>().join("\n\n")
}

/// How many dispatches came how far, such as `7 finished, 1 failed`.
fn dispatches(view: &View) -> String {
    let mut counts = indexmap::IndexMap::<_, usize>::new();
    for work in view.batches.iter().flat_map(|batch| batch.work.values()) {
        *counts.entry(work.progress.as_str()).or_default() += 1;
    }
    let counts: Vec<_> = counts.iter().map(|(word, count)| format!("{count} {word}")).collect();
    format!("dispatches: {}", if counts.is_empty() { "none".into() } else { counts.join(", ") })
}

/// Each criterion's latest result, those that did not pass first.
fn criteria(view: &View) -> impl Iterator<Item = String> {
    let mut names: indexmap::IndexSet<_> = view.job.acceptance.iter().map(|criterion| &criterion.name).collect();
    names.extend(view.outcome.iter().flat_map(|outcome| &outcome.criteria).map(|result| &result.name));
    let mut latest: Vec<_> =
        names.into_iter().map(|name| (name, view.checks.get(name).and_then(|all| all.last()))).collect();
    latest.sort_by_key(|(_, checked)| checked.is_some_and(|checked| checked.result.verdict == Verdict::Passed));
    latest.into_iter().map(|(name, checked)| criterion(name, checked))
}

fn criterion(name: &str, checked: Option<&Checked>) -> String {
    let verdict = checked.map_or(Verdict::NotChecked, |checked| checked.result.verdict);
    let sign = match verdict {
        Verdict::Passed => "✅",
        Verdict::Failed => "❌",
        Verdict::CouldNotRun => "⚠️",
        Verdict::NotChecked => "⬜",
    };
    let remark = match checked {
        Some(checked) if checked.baseline => " before any work, and was not checked since",
        Some(checked) if checked.result.passed_before && verdict == Verdict::Passed => ", as it did before any work",
        _ => "",
    };
    let flaky = if checked.is_some_and(|checked| checked.result.flaky) { ", flaky" } else { "" };
    let mut text = format!("{sign} {} {}{flaky}{remark}\n\n", span(name), verdict.as_str());
    let output = checked.map_or("", |checked| checked.result.output.trim());
    if verdict != Verdict::Passed && !output.is_empty() {
        text += &format!("{}\n\n", fence(output, 1500));
    }
    text
}

fn changes(diff: &Diff) -> String {
    let lines = diff.files.iter().map(|file| format!("- {} +{} −{}\n", span(&file.path), file.added, file.removed));
    join_within(LIST_BYTES, lines)
}

/// Each dispatch, those that did not finish first; then the episodes, latest first.
fn work(view: &View) -> String {
    let mut all: Vec<_> =
        view.batches.iter().flat_map(|batch| batch.work.values().map(move |work| (work, batch))).collect();
    let episodes = all.iter().rev().filter_map(|(work, batch)| {
        let entry = work.entries.last()?;
        let text = format!("{}\n\n{}", entry.episode.as_ref()?.trim_end(), entry.evidence);
        Some(format!("{}, batch {}\n\n{}\n\n", span(&entry.thread), batch.number, fence(&text, 2000)))
    });
    let episodes = join_within(WORK_BYTES * 2 / 3, episodes);
    all.sort_by_key(|(work, _)| work.progress == Progress::Ended(Ending::Finished));
    let list = join_within(WORK_BYTES / 3, all.iter().map(|(work, batch)| line(work, batch)));
    if episodes.is_empty() {
        return list;
    }
    format!("{list}\n<details>\n<summary>Episodes (model-written)</summary>\n\n{episodes}\n</details>")
}

fn line(work: &Work, batch: &Batch) -> String {
    let mut line = format!("- {}, batch {}", span(&work.dispatch.name), batch.number);
    let after: Vec<_> = batch.dependencies(work).map(|source| span(&source.dispatch.name)).collect();
    if !after.is_empty() {
        line += &format!(", after {}", text::list(&after, 5));
    }
    let entry = work.entries.last().filter(|entry| work.progress == Progress::Ended(entry.ending));
    let progress = work.progress.as_str();
    let Some(entry) = entry else {
        return format!("{line}: **{progress}**\n");
    };
    match &entry.reason {
        Some(reason) => format!("{line}: **{progress}**, {}\n", span(reason)),
        None => format!("{line}: {progress} in {}\n", text::duration(entry.evidence.time())),
    }
}

/// As many of `items` as fit in `most_bytes`, and how many more there are.
fn join_within(most_bytes: usize, items: impl Iterator<Item = String>) -> String {
    let mut text = String::new();
    let mut left_out = 0;
    for item in items {
        if left_out == 0 && text.len() + item.len() <= most_bytes {
            text += &item;
        } else {
            left_out += 1;
        }
    }
    if left_out > 0 { format!("{text}\n… and {left_out} more, which the HTML report has.\n") } else { text }
}

/// The start of `text` as a code span.
fn span(text: &str) -> String {
    let text = preview(&break_backtick_runs(text), 300);
    let ticks = backticks(&text, 1);
    let space = if ticks.len() > 1 || text.is_empty() { " " } else { "" };
    format!("{ticks}{space}{text}{space}{ticks}")
}

fn fence(text: &str, most_bytes: usize) -> String {
    let text = break_backtick_runs(text);
    let text = shorten(text.trim_end(), most_bytes);
    let ticks = backticks(&text, 3);
    format!("{ticks}text\n{text}\n{ticks}")
}

/// Renderers count only so many backticks in a row, so longer runs are broken up: they could not be outnumbered.
fn break_backtick_runs(text: &str) -> String {
    let run = "`".repeat(16);
    inert(text).replace(&run, &format!("{run} "))
}

/// More backticks than stand together anywhere in `text`.
fn backticks(text: &str, least: usize) -> String {
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(least.max(longest_run + 1))
}
