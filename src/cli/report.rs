//! `nac report`.

use std::io::IsTerminal;
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::SessionArg;
use super::print::{self, PLAIN, paint};
use crate::frontend::Folders;
use crate::web::Report;

#[derive(clap::Args)]
pub struct ReportArgs {
    #[command(flatten)]
    session_arg: SessionArg,
    /// Write Markdown, as a FILE ending in .md also asks for
    #[arg(long)]
    markdown: bool,
    /// Write to FILE [default: standard output; for HTML at a terminal, nac-ID.html]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
}

pub async fn report(ReportArgs { session_arg, markdown, mut output }: ReportArgs, folders: &Folders) -> Result<u8> {
    let session = session_arg.find(folders)?;
    let ending = output.as_ref().and_then(|file| file.extension());
    let markdown = markdown || ending.is_some_and(|ending| ending.eq_ignore_ascii_case("md"));
    let report = Report::of(&folders.runtime()?, &session).await?;
    let text = if markdown { report.markdown() } else { report.html() };
    if output.is_none() && !markdown && std::io::stdout().is_terminal() {
        output = Some(format!("nac-{}.html", session.id()).into());
    }
    match output {
        None => print::out(text),
        Some(file) => {
            std::fs::write(&file, text + "\n").with_context(|| format!("cannot write {}", file.display()))?;
            print::err(paint(PLAIN, format_args!("Wrote {}", file.display())));
        }
    }
    Ok(0)
}
