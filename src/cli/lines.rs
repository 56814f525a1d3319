//! Events as lines of text: the progress of a run, and `nac log`.

use std::time::Duration;

use nac::outcome::{CheckResult, Status, Verdict};
use nac::session::{Chat, Event, Progress, Record, Voice};
use nac::text::{self, preview};
use nac::thread::{Ending, Entry};

use super::print::{BOLD, DIM, Look, PLAIN, WARN, indent, paint};

/// How much is worth a line.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Detail {
    /// What a live view does not show by itself.
    Lasting,
    /// Also starts and waits.
    Steps,
    /// Also every tool call, and all that was said.
    All,
}

/// What to print for `record`, if anything.
pub fn line(record: &Record, detail: Detail) -> Option<String> {
    let (needed, line) = match &record.event {
        Event::RunStarted { settings, .. } => {
            let mut models: Vec<_> = settings.models.values().collect();
            models.sort();
            models.dedup();
            let open = if settings.sandbox { String::new() } else { paint(WARN, ", with no sandbox") };
            (Detail::Lasting, format!("{}{open}", paint(DIM, format_args!("Model {}", text::list(&models, 4)))))
        }
        Event::BatchStarted { batch, dispatches, .. } => {
            let names: Vec<_> = dispatches.iter().map(|dispatch| &dispatch.name).collect();
            (
                Detail::Lasting,
                format!("{} {}", paint(BOLD, format_args!("Batch {batch}:")), paint(PLAIN, text::list(&names, 8))),
            )
        }
        Event::DispatchStarted { thread, replies, .. } => {
            let resumed = if *replies > 0 { format!(" goes on after turn {replies}") } else { String::new() };
            (Detail::Steps, format!("  {} {}{}", Progress::Running.sign(), paint(PLAIN, thread), paint(DIM, resumed)))
        }
        Event::CallEnded { error: Some(error), .. } => {
            (Detail::All, paint(WARN, format_args!("    A model call failed: {}", preview(error, 300))))
        }
        Event::Paused { millis, .. } => {
            let time = text::duration(Duration::from_millis(*millis));
            (Detail::Steps, paint(DIM, format_args!("nac could not run for {time}, which counts against no limit.")))
        }
        Event::Waiting { thread, reason: Some(reason), .. } => {
            let who = thread.as_deref().unwrap_or("the run");
            (
                Detail::Steps,
                format!("  {} {}", Progress::Waiting.sign(), paint(PLAIN, format_args!("{who} waits {reason}"))),
            )
        }
        Event::ToolStarted { speaker, tool, args, .. } => {
            (Detail::All, paint(DIM, format_args!("    {}: {tool} {args}", speaker.thread().unwrap_or("auditor"))))
        }
        Event::ToolEnded { speaker, failed: true, text, .. } => {
            (Detail::All, paint(WARN, format_args!("    {}: {text}", speaker.thread().unwrap_or("auditor"))))
        }
        Event::DispatchEnded { entry, .. } => (Detail::Lasting, format!("  {}", ended(entry))),
        Event::Checked { baseline: true, result, .. } => {
            (Detail::Lasting, format!("{} {}", paint(DIM, "Before:"), criterion(result)))
        }
        Event::Checked { result, .. } => {
            (Detail::Lasting, format!("{} {}", paint(DIM, "Check:"), explained(result, 3)))
        }
        Event::Planned { text, .. } => {
            (Detail::Lasting, format!("{}\n{}", paint(BOLD, "Plan:"), paint(PLAIN, indent(text, "  "))))
        }
        Event::RunEnded { outcome, .. } => (Detail::All, verdict(outcome.status, outcome.reason.as_deref())),
        Event::Said { .. } | Event::JobLoaded { .. } if detail < Detail::All => return None,
        _ => (Detail::Lasting, said(&Chat::of(record)?)),
    };
    (detail >= needed).then_some(line)
}

fn said(Chat { voice, thread, text, .. }: &Chat) -> String {
    let who = match (voice, thread) {
        (Voice::User, Some(thread)) => format!("You, to {thread}:"),
        (Voice::User, None) => "You:".into(),
        (Voice::Orchestrator, _) => "Orchestrator:".into(),
        (Voice::Runtime, thread) => format!("{}:", thread.as_deref().unwrap_or("nac")),
    };
    format!("{} {}", paint(BOLD, who), paint(PLAIN, indent(text, "  ").trim_start()))
}

/// How a run ended.
pub fn verdict(status: Status, reason: Option<&str>) -> String {
    let words = status.as_str();
    let words = paint(status.look().1.bold(), words[..1].to_uppercase() + &words[1..]);
    format!("{} {words}{}", status.sign(), paint(PLAIN, reason.map(|reason| format!(": {reason}")).unwrap_or_default()))
}

/// How a dispatch ended, in one line.
pub fn ended(entry: &Entry) -> String {
    let progress = Progress::Ended(entry.ending);
    let evidence = &entry.evidence;
    let why = entry.reason.as_ref().map(|reason| format!(": {}", preview(reason, 300))).unwrap_or_default();
    let files = match evidence.files.len() {
        0 => String::new(),
        1 => ", 1 file".into(),
        count => format!(", {count} files"),
    };
    let figures =
        format!(" ({}, {} tokens{files})", text::duration(evidence.time()), text::count(evidence.spent.usage.total()));
    let figures = paint(DIM, if entry.ending == Ending::Skipped { "" } else { &figures });
    format!(
        "{} {} {}{figures}",
        progress.sign(),
        paint(PLAIN, &entry.thread),
        progress.tint(format_args!("{}{why}", progress.as_str()))
    )
}

/// How a criterion turned out and, unless it passed, up to `lines` from the end of its output.
pub fn explained(result: &CheckResult, lines: usize) -> String {
    if !matches!(result.verdict, Verdict::Failed | Verdict::CouldNotRun) {
        return criterion(result);
    }
    let output: Vec<_> = result.output.lines().collect();
    let tail = output[output.len().saturating_sub(lines)..].join("\n");
    format!("{}\n{}", criterion(result), paint(DIM, indent(&text::shorten(&tail, lines * 160), "    ")))
}

/// How a criterion turned out, in one line.
fn criterion(result: &CheckResult) -> String {
    let CheckResult { name, verdict, millis, passed_before, .. } = result;
    let time = (*millis >= 1000).then(|| format!(" ({})", text::duration(Duration::from_millis(*millis))));
    let before = if *passed_before && *verdict == Verdict::Passed { ", as it did before any work" } else { "" };
    let name = paint(PLAIN, preview(name, 100));
    format!(
        "{} {name}: {}{}",
        verdict.sign(),
        verdict.tint(verdict.as_str()),
        paint(DIM, before.to_owned() + &time.unwrap_or_default())
    )
}
