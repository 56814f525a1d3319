//! Events as lines of text: the progress of a run, and `nac log`.

use std::time::Duration;

use nac::outcome::{CheckResult, Status, Verdict};
use nac::session::{Chat, Event, Progress, Record, Voice};
use nac::text::{self, preview};
use nac::thread::{Ending, Entry};

use super::appearance::Appearance;
use super::print::{BOLD, DIM, PLAIN, WARN, indent, paint};

/// How much is worth a line.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Detail {
    /// What a live view does not show by itself.
    Milestones,
    /// Also starts and waits.
    Steps,
    /// Also every tool call, and all that was said.
    All,
}

/// What to print for `record`, if anything.
pub fn line(record: &Record, detail: Detail) -> Option<String> {
    if detail < least_detail(&record.event) {
        return None;
    }
    let line = match &record.event {
        Event::RunStarted { settings, .. } => {
            let mut models: Vec<_> = settings.models.values().collect();
            models.sort();
            models.dedup();
            let warning = if settings.sandbox { String::new() } else { paint(WARN, ", with no sandbox") };
            format!("{}{warning}", paint(DIM, format_args!("Model {}", text::list(&models, 4))))
        }
        Event::BatchStarted { batch, dispatches, .. } => {
            let names: Vec<_> = dispatches.iter().map(|dispatch| &dispatch.name).collect();
            format!("{} {}", paint(BOLD, format_args!("Batch {batch}:")), paint(PLAIN, text::list(&names, 8)))
        }
        Event::DispatchStarted { thread, replies, .. } => {
            let resumed = if *replies > 0 { format!(" goes on after turn {replies}") } else { String::new() };
            format!("  {} {}{}", Progress::Running.sign(), paint(PLAIN, thread), paint(DIM, resumed))
        }
        Event::CallEnded { error: Some(error), .. } => {
            paint(WARN, format_args!("    A model call failed: {}", preview(error, 300)))
        }
        Event::Paused { millis, .. } => {
            let time = text::duration(Duration::from_millis(*millis));
            paint(DIM, format_args!("nac could not run for {time}, which counts against no limit."))
        }
        Event::Waiting { thread, reason: Some(reason), .. } => {
            let who = thread.as_deref().unwrap_or("the run");
            format!("  {} {}", Progress::Waiting.sign(), paint(PLAIN, format_args!("{who} waits {reason}")))
        }
        Event::ToolStarted { speaker, tool, args, .. } => {
            paint(DIM, format_args!("    {}: {tool} {args}", speaker.thread().unwrap_or("auditor")))
        }
        Event::ToolEnded { speaker, failed: true, text, .. } => {
            paint(WARN, format_args!("    {}: {text}", speaker.thread().unwrap_or("auditor")))
        }
        Event::DispatchEnded { entry, .. } => format!("  {}", ended(entry)),
        Event::Checked { baseline: true, result, .. } => format!("{} {}", paint(DIM, "Before:"), criterion(result)),
        Event::Checked { result, .. } => format!("{} {}", paint(DIM, "Check:"), explained(result, 3)),
        Event::Planned { text, .. } => format!("{}\n{}", paint(BOLD, "Plan:"), paint(PLAIN, indent(text, "  "))),
        Event::RunEnded { outcome, .. } => verdict(outcome.status, outcome.reason.as_deref()),
        _ => said(&Chat::of(record)?),
    };
    Some(line)
}

/// The least detail at which `event` is shown, if it has a line at all.
fn least_detail(event: &Event) -> Detail {
    match event {
        Event::DispatchStarted { .. } | Event::Paused { .. } | Event::Waiting { reason: Some(_), .. } => Detail::Steps,
        Event::CallEnded { error: Some(_), .. }
        | Event::ToolStarted { .. }
        | Event::ToolEnded { failed: true, .. }
        | Event::RunEnded { .. }
        | Event::Said { .. }
        | Event::JobLoaded { .. } => Detail::All,
        _ => Detail::Milestones,
    }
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
    let words = paint(status.icon().style.bold(), words[..1].to_uppercase() + &words[1..]);
    let reason = reason.map(|reason| format!(": {reason}")).unwrap_or_default();
    format!("{} {words}{}", status.sign(), paint(PLAIN, reason))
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
        progress.paint(format_args!("{}{why}", progress.as_str()))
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
    let CheckResult { name, verdict, millis, passed_before, flaky, .. } = result;
    let mut remarks = String::new();
    if *passed_before && *verdict == Verdict::Passed {
        remarks += ", as it did before any work";
    }
    if *millis >= 1000 {
        remarks += &format!(" ({})", text::duration(Duration::from_millis(*millis)));
    }
    let name = paint(PLAIN, preview(name, 100));
    let flaky = if *flaky { paint(WARN, ", flaky") } else { String::new() };
    format!("{} {name}: {}{flaky}{}", verdict.sign(), verdict.paint(verdict.as_str()), paint(DIM, remarks))
}

/// The time of `at`, without its date.
pub fn time_of_day(at: u64) -> String {
    const DATE: &str = "YYYY-MM-DD ";
    paint(DIM, &text::moment(at)[DATE.len()..])
}
