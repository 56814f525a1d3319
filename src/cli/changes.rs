//! `nac diff` and `undo`.

use std::io::{IsTerminal, Write};

use anyhow::Result;
use clap::builder::styling::Style;
use nac::workspace::{DiffOptions, FileDiff, Undo};

use super::SessionArg;
use super::print::{self, BAD, BOLD, BUSY, GOOD, PLAIN, WARN, paint};
use crate::frontend::Folders;

#[derive(clap::Args)]
pub struct DiffArgs {
    /// Only count the lines added and removed in each file
    #[arg(long)]
    stat: bool,
    /// Only this thread's changes, whether they have landed, are held, or are still being made
    #[arg(long, value_name = "NAME")]
    thread: Option<String>,
    #[command(flatten)]
    session_arg: SessionArg,
}

#[derive(clap::Args)]
pub struct UndoArgs {
    /// Keep what the batches up to this one changed
    #[arg(long, value_name = "BATCH")]
    to: Option<u32>,
    /// Take back the latest undo
    #[arg(long, conflicts_with = "to")]
    redo: bool,
    /// Print what was done as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    session_arg: SessionArg,
}

pub async fn diff(DiffArgs { stat, thread, session_arg }: DiffArgs, folders: &Folders) -> Result<u8> {
    let mut options = DiffOptions::default();
    options.thread = thread;
    options.without_patches = stat;
    let diff = folders.runtime()?.diff_with(&session_arg.find(folders)?, &options).await?;
    for (thread, files) in diff.not_landed.iter().filter(|_| options.thread.is_none()) {
        let files = nac::text::list(files, 10);
        print::err(paint(WARN, format_args!("Not landed: {files}. See that with: nac diff --thread '{thread}'")));
    }
    if diff.files.is_empty() {
        print::err(if options.thread.is_some() {
            "The thread has changed nothing."
        } else {
            "The job has changed nothing in the workspace."
        });
    } else if stat {
        for FileDiff { path, added, removed, .. } in &diff.files {
            let added = format!("{:>6}", format!("+{added}"));
            let removed = format!("{:>6}", format!("-{removed}"));
            print::out(format_args!("{} {}  {}", paint(GOOD, added), paint(BAD, removed), paint(PLAIN, path)));
        }
    } else if std::io::stdout().is_terminal() {
        for line in diff.to_string().lines() {
            print::out(paint(diff_style(line), line));
        }
    } else {
        // Byte for byte, so that `git apply` takes it.
        let _ = std::io::stdout().write_all(diff.to_string().as_bytes());
    }
    Ok(0)
}

fn diff_style(line: &str) -> Style {
    if line.starts_with("diff ") || line.starts_with("--- ") || line.starts_with("+++ ") {
        BOLD
    } else if line.starts_with("@@") {
        BUSY
    } else if line.starts_with('+') {
        GOOD
    } else if line.starts_with('-') {
        BAD
    } else {
        PLAIN
    }
}

pub async fn undo(UndoArgs { to, redo, json, session_arg }: UndoArgs, folders: &Folders) -> Result<u8> {
    let session = session_arg.find(folders)?;
    let what = match to {
        _ if redo => Undo::Redo,
        Some(batch) => Undo::After(batch),
        None => Undo::All,
    };
    let undone = folders.runtime()?.undo(&session, what).await?;
    let code = if undone.left.is_empty() { 0 } else { 1 };
    if json {
        print::json(&undone);
        return Ok(code);
    }
    for file in &undone.files {
        print::out(paint(PLAIN, format_args!("{:9}{}", file.change.as_str(), file.path)));
    }
    for branch in &undone.branches {
        print::out(paint(PLAIN, format_args!("{:9}the branch {branch}", "moved")));
    }
    for (path, why) in &undone.left {
        print::err(paint(WARN, format_args!("Left {path} as it is: {why}.")));
    }
    if let Some(folder) = &undone.saved {
        print::err(paint(PLAIN, format_args!("What was there is saved in {}.", folder.display())));
    }
    if undone.files.is_empty() && undone.branches.is_empty() {
        print::err("Nothing was taken back.");
    } else if !redo {
        print::err(format_args!("Take this back with: nac undo -s {} --redo", session.id()));
    }
    Ok(code)
}
