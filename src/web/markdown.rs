//! A report for a pull request.
//!
//! All text that nac did not write stands in code spans and fences. There it can load no image, mention nobody, close
//! no issue, and cannot pass for a line of the report.

use std::time::Duration;

use nac::outcome::Verdict;
use nac::session::{Batch, Progress, View, Work};
use nac::text::{self, inert, preview, shorten};
use nac::thread::Ending;
use nac::workspace::Diff;

/// The bytes that each part may take. Together they fit the 65,536 characters of a description on GitHub.
const TEXT_ROOM: usize = 5_000;
const LIST_ROOM: usize = 3_000;
const CRITERIA_ROOM: usize = 12_000;
const WORK_ROOM: usize = 24_000;

pub fn report(view: &View, diff: &Diff) -> String {
    let View { summary, job, outcome, .. } = view;
    let time = text::duration(Duration::from_millis(summary.active));
    let mut parts = vec![
        format!("## {}: {}", span(&summary.title), summary.status.as_str()),
        format!("nac session {} · {} · {time} · {}", span(&summary.id), dispatches(view), summary.spent),
    ];
    parts.extend(summary.reason.as_deref().map(|reason| fence(reason, TEXT_ROOM / 2)));
    let mut section =
        |title: &str, body: String| parts.extend((!body.is_empty()).then(|| format!("### {title}\n\n{body}")));
    section("Objective", fence(&job.objective, TEXT_ROOM));
    section("Constraints", within(LIST_ROOM, job.constraints.iter().map(|text| format!("- {}\n", span(text)))));
    section("Criteria", within(CRITERIA_ROOM, criteria(view)));
    if let Some(outcome) = outcome {
        section(
            "Answer (model-written)",
            outcome.answer.as_deref().map(|text| fence(text, TEXT_ROOM)).unwrap_or_default(),
        );
        section("Notes", within(LIST_ROOM, outcome.notes.iter().map(|note| format!("- {}\n", span(note)))));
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
    latest.into_iter().map(|(name, checked)| {
        let verdict = checked.map_or(Verdict::NotChecked, |checked| checked.result.verdict);
        let sign = match verdict {
            Verdict::Passed => "✅",
            Verdict::Failed => "❌",
            Verdict::CouldNotRun => "⚠️",
            Verdict::NotChecked => "⬜",
        };
        let remark = match checked {
            Some(checked) if checked.baseline => " before any work, and was not checked since",
            Some(checked) if checked.result.passed_before && verdict == Verdict::Passed => {
                ", as it did before any work"
            }
            _ => "",
        };
        let output = checked.map(|checked| checked.result.output.trim()).filter(|output| !output.is_empty());
        let output = output.filter(|_| verdict != Verdict::Passed).map(|output| fence(output, 1500) + "\n\n");
        format!("{sign} {} {}{remark}\n\n{}", span(name), verdict.as_str(), output.unwrap_or_default())
    })
}

fn changes(diff: &Diff) -> String {
    let lines = diff.files.iter().map(|file| format!("- {} +{} −{}\n", span(&file.path), file.added, file.removed));
    within(LIST_ROOM, lines)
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
    let episodes = within(WORK_ROOM * 2 / 3, episodes);
    all.sort_by_key(|(work, _)| work.progress == Progress::Ended(Ending::Finished));
    let list = within(WORK_ROOM / 3, all.iter().map(|(work, batch)| line(work, batch)));
    match episodes.is_empty() {
        true => list,
        false => format!("{list}\n<details>\n<summary>Episodes (model-written)</summary>\n\n{episodes}\n</details>"),
    }
}

fn line(work: &Work, batch: &Batch) -> String {
    let mut line = format!("- {}, batch {}", span(&work.dispatch.name), batch.number);
    let after: Vec<_> = batch.dependencies(work).map(|source| span(&source.dispatch.name)).collect();
    if !after.is_empty() {
        line += &format!(", after {}", text::list(&after, 5));
    }
    let entry = work.entries.last().filter(|entry| work.progress == Progress::Ended(entry.ending));
    match entry.map(|entry| (entry.reason.as_ref(), entry.evidence.time())) {
        Some((None, time)) => format!("{line}: {} in {}\n", work.progress.as_str(), text::duration(time)),
        Some((Some(reason), _)) => format!("{line}: **{}**, {}\n", work.progress.as_str(), span(reason)),
        None => format!("{line}: **{}**\n", work.progress.as_str()),
    }
}

/// As many of `items` as fit in `room` bytes, and how many more there are.
fn within(room: usize, items: impl Iterator<Item = String>) -> String {
    let mut text = String::new();
    let mut left_out = 0;
    for item in items {
        if left_out == 0 && text.len() + item.len() <= room {
            text += &item;
        } else {
            left_out += 1;
        }
    }
    if left_out > 0 { format!("{text}\n… and {left_out} more, which the HTML report has.\n") } else { text }
}

/// The start of `text` as a code span.
fn span(text: &str) -> String {
    let text = preview(&tame(text), 300);
    let ticks = backticks(&text, 1);
    let space = if ticks.len() > 1 || text.is_empty() { " " } else { "" };
    format!("{ticks}{space}{text}{space}{ticks}")
}

fn fence(text: &str, room: usize) -> String {
    let text = tame(text);
    let text = shorten(text.trim_end(), room);
    let ticks = backticks(&text, 3);
    format!("{ticks}text\n{text}\n{ticks}")
}

/// Renderers count only so many backticks in a row, so longer runs are broken up: they could not be outnumbered.
fn tame(text: &str) -> String {
    let run = "`".repeat(16);
    inert(text).replace(&run, &format!("{run} "))
}

/// More backticks than stand together anywhere in `text`.
fn backticks(text: &str, least: usize) -> String {
    "`".repeat(text.split(|c| c != '`').map(|run| run.len() + 1).fold(least, usize::max))
}
