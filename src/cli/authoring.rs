//! `nac tool` and `nac test`.

use std::path::PathBuf;

use anyhow::Result;
use nac::Trial;

use super::print::{self, BAD, DIM, GOOD, PLAIN, paint};
use super::start::Source;
use crate::frontend::{Options, Places};

#[derive(clap::Args)]
pub struct ToolArgs {
    #[command(flatten)]
    source: Source,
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

pub async fn tool(ToolArgs { source, name, arguments, options }: ToolArgs, places: &Places) -> Result<u8> {
    let runtime = options.or_environment().runtime(places)?;
    let Trial { result, log, .. } = runtime.call_tool(source.load(places)?, &name, &arguments).await?;
    log.iter().for_each(|line| print::err(paint(DIM, line)));
    match &result {
        Ok(text) => print::out(paint(PLAIN, text.strip_suffix('\n').unwrap_or(text))),
        Err(error) => print::error(error),
    }
    Ok(result.is_err().into())
}

pub async fn test(TestArgs { path, no_sandbox }: TestArgs, places: &Places) -> Result<u8> {
    let runtime = places.builder().sandbox(!no_sandbox).build()?;
    let mut passed = 0;
    let mut failed = 0;
    let report = |file: &std::path::Path, name: &str, Trial { result, log, .. }| {
        let file = paint(DIM, file.strip_prefix(&places.current).unwrap_or(file).display());
        let sign = if result.is_ok() { paint(GOOD, "✓") } else { paint(BAD, "✗") };
        print::out(format_args!("{sign} {file}: {}", paint(PLAIN, name)));
        match result {
            Ok(_) => passed += 1,
            Err(error) => {
                failed += 1;
                log.iter().chain([&error]).for_each(|text| print::out(paint(PLAIN, print::indent(text, "    "))));
            }
        }
    };
    runtime.test(path.as_ref().unwrap_or(&places.workspace), report).await?;
    print::out(paint(if failed == 0 { GOOD } else { BAD }, format_args!("{passed} passed, {failed} failed")));
    Ok((failed > 0).into())
}
