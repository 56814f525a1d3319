//! `nac validate` and `nac schema`.

use std::collections::BTreeMap;

use anyhow::Result;
use indexmap::IndexSet;
use nac::job::{Loaded, Origin, Part};
use serde_json::json;

use super::job_source::JobSource;
use super::print::{self, BOLD, DIM, GOOD, PLAIN, WARN, paint};
use crate::frontend::Folders;

/// The widest value that has its origin on the same line.
const WIDTH: usize = 56;

#[derive(clap::Args)]
pub struct ValidateArgs {
    #[command(flatten)]
    source: JobSource,
    /// Also show the system prompt of each role, before any hook
    #[arg(long)]
    prompts: bool,
    /// Print the job and its parts as JSON
    #[arg(long)]
    json: bool,
}

pub fn validate(ValidateArgs { source, prompts: show_prompts, json }: ValidateArgs, folders: &Folders) -> Result<u8> {
    let Loaded { job, parts, unapproved, .. } = source.resolve(folders)?;
    // Checking a script means running its top level.
    let mut prompts = if unapproved.is_empty() { folders.runtime()?.validate(job.clone())? } else { BTreeMap::new() };
    if !show_prompts {
        prompts.clear();
    }
    if json {
        print::json(&json!({"job": job, "parts": parts, "prompts": prompts}));
    } else {
        let keys: IndexSet<&str> = parts.iter().map(|part| part.key.as_str()).collect();
        for key in keys {
            print::out(paint(BOLD, key));
            for part in parts.iter().filter(|part| part.key == key) {
                print::out(part_with_origin(part, folders));
            }
        }
        for (role, prompt) in prompts {
            print::out(format_args!(
                "\n{}\n{}",
                paint(BOLD, format_args!("── The {role}'s prompt ──")),
                paint(PLAIN, prompt)
            ));
        }
    }
    if let Some(review) = unapproved.first() {
        return Err(review.refusal().into());
    }
    print::err(paint(GOOD, "The job is valid."));
    if job.acceptance.is_empty() {
        print::err(paint(WARN, "It has no `acceptance` criteria, so nothing will check the result."));
    }
    Ok(0)
}

pub fn schema() -> Result<u8> {
    print::out(serde_json::to_string_pretty(&nac::job::schema())?);
    Ok(0)
}

/// A part's value, and beside its last line where it came from.
fn part_with_origin(part: &Part, folders: &Folders) -> String {
    let file = part.file.as_deref().map(|file| file.strip_prefix(&folders.current).unwrap_or(file));
    let origin = match (file, &part.origin) {
        (None, _) => "the command line".into(),
        (Some(file), Origin::Bundled | Origin::Source) => {
            format!("{}: {}", part.origin, file.file_name().unwrap_or_default().display())
        }
        (Some(file), _) => file.display().to_string(),
    };
    let value = print::indent(part.value.trim_end(), "  ");
    let last_line = value.lines().last().unwrap_or_default();
    let gap = " ".repeat(WIDTH.saturating_sub(last_line.chars().count()));
    format!("{}{gap}  {}", paint(PLAIN, value), paint(DIM, format_args!("← {origin}")))
}
