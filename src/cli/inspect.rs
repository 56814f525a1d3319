//! `nac ls`, `status` and `episodes`. They only read, so they work on any session at any time.

use anyhow::Result;

use nac::outcome::{Status, Verdict};
use nac::session::{self, Summary};
use nac::text::{self, preview};
use nac::tools::{Kept, Processes};
use serde_json::json;

use super::appearance::Appearance;
use super::lines;
use super::print::{self, BOLD, DIM, PLAIN, WARN, indent, paint};
use super::{SessionArg, summary};
use crate::frontend::{AgentFilter, Folders};

#[derive(clap::Args)]
pub struct LsArgs {
    /// Those of every directory, not only this one's
    #[arg(long, short)]
    all: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub struct StatusArgs {
    #[command(flatten)]
    session_arg: SessionArg,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub struct EpisodesArgs {
    /// Only this thread's
    thread: Option<String>,
    #[command(flatten)]
    session_arg: SessionArg,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn ls(LsArgs { all, json }: LsArgs, folders: &Folders) -> Result<u8> {
    let (shown, elsewhere): (Vec<_>, Vec<_>) =
        folders.sessions().list()?.into_iter().partition(|summary| all || summary.belongs_to(&folders.workspace));
    if json {
        print::json(&shown);
        return Ok(0);
    }
    if shown.is_empty() {
        print::err("No sessions here.");
    } else {
        let heading =
            format!("{:8}  {:23}  {:8}  {:>8}  {:>8}  JOB", "SESSION", "STATUS", "CRITERIA", "COST", "UPDATED");
        let mut rows = vec![paint(DIM, heading)];
        for summary in &shown {
            rows.push(row(summary, all));
        }
        print::out(rows.join("\n"));
    }
    if !elsewhere.is_empty() {
        print::err(paint(DIM, format_args!("{} more in other directories: nac ls --all", elsewhere.len())));
    }
    Ok(0)
}

fn row(
    Summary { id, status, criteria, spent, updated, title, directory, .. }: &Summary,
    with_directory: bool,
) -> String {
    let passed = criteria.iter().filter(|(_, verdict)| *verdict == Verdict::Passed).count();
    let criteria = if criteria.is_empty() { "none".into() } else { format!("{passed}/{}", criteria.len()) };
    let cost = spent.cost().map_or("unknown".into(), text::dollars);
    let place = if with_directory { paint(DIM, format_args!("  {}", directory.display())) } else { String::new() };
    let state = status.paint(format_args!("{} {:21}", status.icon().symbol, status.as_str()));
    format!("{id}  {state}  {criteria:8}  {cost:>8}  {:>8}  {}{place}", ago(*updated), paint(PLAIN, preview(title, 60)))
}

fn ago(moment: u64) -> String {
    const MINUTE: u64 = 60;
    const HOUR: u64 = 60 * MINUTE;
    const DAY: u64 = 24 * HOUR;
    let seconds = session::now().saturating_sub(moment) / 1000;
    match seconds {
        ..MINUTE => format!("{seconds}s ago"),
        MINUTE..HOUR => format!("{}m ago", seconds / MINUTE),
        HOUR..DAY => format!("{}h ago", seconds / HOUR),
        DAY.. => format!("{}d ago", seconds / DAY),
    }
}

pub fn status(StatusArgs { session_arg, json }: StatusArgs, folders: &Folders) -> Result<u8> {
    let session = session_arg.find(folders)?;
    let summary = session.summary()?;
    let kept = Processes::kept(&session.processes());
    if json {
        let mut status = serde_json::to_value(&summary)?;
        let describe =
            |it: &Kept| json!({"name": it.name, "command": it.command, "state": it.state(), "log": it.log()});
        status["kept"] = kept.iter().map(describe).collect();
        print::json(&status);
        return Ok(0);
    }
    let Summary { title, status, reason, settings, .. } = &summary;
    let mut lines = vec![paint(BOLD, title), lines::verdict(*status, reason.as_deref())];
    if *status == Status::Running {
        let workers = text::list(&Vec::from_iter(&summary.workers), 10);
        let active = if workers.is_empty() { "the orchestrator" } else { &workers };
        lines.push(paint(PLAIN, format_args!("  Batch {}; at work: {active}", summary.batches)));
    }
    // An undo leaves such a message, and then the outcome no longer describes the workspace.
    let waiting_messages = session.waiting_messages()?;
    if *status != Status::Running {
        for message in waiting_messages {
            lines.push(paint(WARN, format_args!("  Since then, for the next run: {}", preview(&message, 200))));
        }
    }
    for (name, verdict) in &summary.criteria {
        let flaky = if summary.flaky.contains(name) { ", flaky" } else { "" };
        lines.push(format!(
            "  {} {}: {}{flaky}",
            verdict.sign(),
            paint(PLAIN, preview(name, 100)),
            verdict.paint(verdict.as_str())
        ));
    }
    lines.extend(kept.iter().map(kept_process));
    lines.push(paint(DIM, summary::figures(&summary)));
    let branch = settings.branch.as_ref().map(|branch| format!(" on the branch {branch}")).unwrap_or_default();
    lines.push(paint(
        DIM,
        format_args!("In {}{branch}; updated {}", settings.workspace.display(), ago(summary.updated)),
    ));
    if let Some(step) = summary::next_step(*status, summary.limit.as_deref(), &summary) {
        lines.push(step);
    }
    print::out(lines.join("\n"));
    Ok(0)
}

fn kept_process(kept: &Kept) -> String {
    let state = kept.state().map_or("on a remote target".into(), |state| state.to_string());
    let what = paint(PLAIN, format_args!("Kept process {} ({state}): {}", kept.name, preview(&kept.command, 80)));
    format!("  {what}\n    {}", paint(DIM, kept.log().display()))
}

pub fn episodes(EpisodesArgs { thread, session_arg, json }: EpisodesArgs, folders: &Folders) -> Result<u8> {
    let (view, _) = session_arg.find(folders)?.view()?;
    let threads = view.threads();
    let filter = AgentFilter { thread, auditor: None };
    filter.check(&view)?;
    let entries: Vec<_> = threads.into_values().flatten().filter(|entry| filter.covers_thread(&entry.thread)).collect();
    if json {
        print::json(&entries);
        return Ok(0);
    }
    for entry in entries {
        let action = paint(DIM, indent(&entry.action, "> "));
        let episode = entry.episode.as_ref().map(|text| paint(PLAIN, format_args!("{}\n\n", text.trim_end())));
        print::out(format_args!(
            "{}\n{action}\n\n{}{}\n",
            lines::ended(entry),
            episode.unwrap_or_default(),
            paint(DIM, &entry.evidence)
        ));
    }
    Ok(0)
}
