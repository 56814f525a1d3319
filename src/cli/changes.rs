//! `nac diff` and `undo`.

use std::io::{IsTerminal, Write};

use anyhow::Result;
use nac::workspace::{FileDiff, Undo};

use super::Which;
use super::print::{self, BAD, BOLD, BUSY, GOOD, PLAIN, WARN, paint};
use crate::frontend::Places;

#[derive(clap::Args)]
pub struct DiffArgs {
    /// Only count the lines added and removed in each file
    #[arg(long)]
    stat: bool,
    #[command(flatten)]
    which: Which,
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
    which: Which,
}

pub async fn diff(DiffArgs { stat, which }: DiffArgs, places: &Places) -> Result<u8> {
    let diff = places.runtime()?.diff(&which.find(places)?).await?;
    if diff.files.is_empty() {
        print::err("The job has changed nothing.");
    } else if stat {
        for FileDiff { path, added, removed, .. } in &diff.files {
            let [added, removed] = [format!("+{added}"), format!("-{removed}")].map(|count| format!("{count:>6}"));
            print::out(format_args!("{} {}  {}", paint(GOOD, added), paint(BAD, removed), paint(PLAIN, path)));
        }
    } else if std::io::stdout().is_terminal() {
        let style = |line: &str| {
            let styles = [("diff ", BOLD), ("--- ", BOLD), ("+++ ", BOLD), ("@@", BUSY), ("+", GOOD), ("-", BAD)];
            styles.into_iter().find(|(start, _)| line.starts_with(start)).map_or(PLAIN, |(_, style)| style)
        };
        diff.to_string().lines().for_each(|line| print::out(paint(style(line), line)));
    } else {
        // Byte for byte, so that `git apply` takes it.
        let _ = std::io::stdout().write_all(diff.to_string().as_bytes());
    }
    Ok(0)
}

pub async fn undo(UndoArgs { to, redo, json, which }: UndoArgs, places: &Places) -> Result<u8> {
    let session = which.find(places)?;
    let what = if redo { Undo::Redo } else { to.map_or(Undo::All, Undo::After) };
    let undone = places.runtime()?.undo(&session, what).await?;
    let code = u8::from(!undone.left.is_empty());
    if json {
        print::json(&undone);
        return Ok(code);
    }
    for file in &undone.files {
        print::out(paint(PLAIN, format_args!("{:9}{}", file.change.as_str(), file.path)));
    }
    for (path, why) in &undone.left {
        print::err(paint(WARN, format_args!("Left {path} as it is: {why}.")));
    }
    if let Some(folder) = &undone.saved {
        print::err(paint(PLAIN, format_args!("What was there is saved in {}.", folder.display())));
    }
    if undone.files.is_empty() {
        print::err("Nothing was taken back.");
    } else if !redo {
        print::err(format_args!("Take this back with: nac undo -s {} --redo", session.id()));
    }
    Ok(code)
}
