//! `nac tool` and `nac test`.

use std::path::PathBuf;

use anyhow::Result;
use nac::Trial;

use super::job_source::JobSource;
use super::print::{self, BAD, DIM, GOOD, PLAIN, paint};
use crate::frontend::{Folders, Options};

#[derive(clap::Args)]
pub struct ToolArgs {
    #[command(flatten)]
    source: JobSource,
    /// The tool's name
    name: String,
    /// Its arguments
    #[arg(value_name = "JSON", default_value = "{}")]
    arguments: String,
    #[command(flatten)]
    options: Options,
}

#[derive(clap::Args)]
pub struct TestArgs {
    /// A Lua file, or a folder to search for *_test.lua [default: the workspace]
    path: Option<PathBuf>,
    /// Run commands without the sandbox
    #[arg(long)]
    no_sandbox: bool,
}

pub async fn tool(ToolArgs { source, name, arguments, options }: ToolArgs, folders: &Folders) -> Result<u8> {
    let runtime = options.or_environment().runtime(folders)?;
    let Trial { result, log, .. } = runtime.call_tool(source.load(folders)?, &name, &arguments).await?;
    for line in &log {
        print::err(paint(DIM, line));
    }
    match &result {
        Ok(text) => print::out(paint(PLAIN, text.strip_suffix('\n').unwrap_or(text))),
        Err(error) => print::error(error),
    }
    Ok(if result.is_ok() { 0 } else { 1 })
}

pub async fn test(TestArgs { path, no_sandbox }: TestArgs, folders: &Folders) -> Result<u8> {
    let runtime = folders.builder().sandbox(!no_sandbox).build()?;
    let mut passed = 0;
    let mut failed = 0;
    let report = |file: &std::path::Path, name: &str, Trial { result, log, .. }| {
        let file = paint(DIM, file.strip_prefix(&folders.current).unwrap_or(file).display());
        let sign = if result.is_ok() { paint(GOOD, "✓") } else { paint(BAD, "✗") };
        print::out(format_args!("{sign} {file}: {}", paint(PLAIN, name)));
        match result {
            Ok(_) => passed += 1,
            Err(error) => {
                failed += 1;
                for text in &log {
                    print::out(paint(PLAIN, print::indent(text, "    ")));
                }
                print::out(paint(PLAIN, print::indent(&error, "    ")));
            }
        }
    };
    runtime.test(path.as_ref().unwrap_or(&folders.workspace), report).await?;
    print::out(paint(if failed == 0 { GOOD } else { BAD }, format_args!("{passed} passed, {failed} failed")));
    Ok(if failed == 0 { 0 } else { 1 })
}
