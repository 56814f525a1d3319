//! `nac validate` and `nac schema`.

use std::collections::BTreeMap;

use anyhow::Result;
use nac::job::{Loaded, Origin, Part};
use serde_json::json;

use super::print::{self, BOLD, DIM, GOOD, PLAIN, WARN, paint};
use super::start::Source;
use crate::frontend::Places;

/// The widest value that has its origin on the same line.
const WIDTH: usize = 56;

#[derive(clap::Args)]
pub struct ValidateArgs {
    #[command(flatten)]
    source: Source,
    /// Also show the system prompt of each role, before any hook
    #[arg(long)]
    prompts: bool,
    /// Print the job and its parts as JSON
    #[arg(long)]
    json: bool,
}

pub fn validate(ValidateArgs { source, prompts: show_prompts, json }: ValidateArgs, places: &Places) -> Result<u8> {
    let Loaded { job, parts, unapproved } = source.resolve(places)?;
    // Checking a script means running its top level.
    let mut prompts = if unapproved.is_empty() { places.runtime()?.validate(job.clone())? } else { BTreeMap::new() };
    prompts.retain(|_, _| show_prompts);
    if json {
        print::json(&json!({"job": job, "parts": parts, "prompts": prompts}));
    } else {
        let mut keys: Vec<&str> = Vec::new();
        parts.iter().for_each(|part| keys.extend(Some(part.key.as_str()).filter(|key| !keys.contains(key))));
        for key in keys {
            print::out(paint(BOLD, key));
            parts.iter().filter(|part| part.key == key).for_each(|part| print::out(shown(part, places)));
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
fn shown(part: &Part, places: &Places) -> String {
    let file = part.file.as_deref().map(|file| file.strip_prefix(&places.current).unwrap_or(file));
    let origin = match (file, &part.origin) {
        (None, _) => "the command line".into(),
        (Some(file), Origin::Bundled | Origin::Source) => {
            format!("{}: {}", part.origin, file.file_name().unwrap_or_default().display())
        }
        (Some(file), _) => file.display().to_string(),
    };
    let value = print::indent(part.value.trim_end(), "  ");
    let gap = " ".repeat(WIDTH.saturating_sub(value.lines().last().unwrap_or_default().chars().count()));
    format!("{}{gap}  {}", paint(PLAIN, value), paint(DIM, format_args!("← {origin}")))
}
